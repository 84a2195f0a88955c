import os

import requests
from celery import Celery

app = Celery(broker=os.environ["BROKER"], backend=os.environ["BROKER"])


@app.task
def ping():
    return 1


@app.task
def sync_prices():
    return requests.get(os.environ["PRICES"]).json()
