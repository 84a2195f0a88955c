"""A gRPC server whose handlers call it again, and its clients. When hung, no worker is left for the inner calls."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc

mode = sys.argv[1]
all_in = threading.Barrier(3)


def place_order(request, context):
    if mode == "hung":
        all_in.wait()
    return channel.unary_unary("/shop/reserve")(request)


def client():
    while mode != "idle":
        channel.unary_unary("/shop/order")(b"1")


handlers = {"order": place_order, "reserve": lambda request, context: request}
server = grpc.server(ThreadPoolExecutor(3 if mode == "hung" else 8))
server.add_generic_rpc_handlers(
    [
        grpc.method_handlers_generic_handler(
            "shop", {name: grpc.unary_unary_rpc_method_handler(h) for name, h in handlers.items()}
        )
    ]
)
channel = grpc.insecure_channel(f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
server.start()
if sys.argv[2:] == ["fork"]:
    channel.unary_unary("/shop/reserve")(b"1")
    if os.fork() == 0:
        channel.unary_unary("/shop/reserve")(b"1")
    os.wait()
for _ in range(3):
    threading.Thread(target=client).start()
time.sleep(9999)
