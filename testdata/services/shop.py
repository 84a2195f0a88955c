import os

import httpx
import requests
import sqlalchemy
import sqlalchemy.orm
from fastapi import FastAPI

PRICES = os.environ["PRICES"]
api, client = FastAPI(), httpx.AsyncClient(timeout=None, trust_env=False)
if url := os.environ.get("DATABASE"):
    engine = sqlalchemy.create_engine(
        url.replace("postgresql", "postgresql+psycopg"), pool_size=2, max_overflow=0, pool_timeout=9999
    )


@api.get("/health")
async def health():
    return {}


@api.get("/blocking")
async def checkout():
    price = requests.get(PRICES).json()
    return price


@api.get("/awaiting")
async def quote():
    reply = await client.get(PRICES)
    return reply.json()


@api.get("/stock")
def load_stock():
    with sqlalchemy.orm.Session(engine) as session:
        return session.scalar(sqlalchemy.text("select count(*) from stock"))
