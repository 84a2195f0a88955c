"""Two tasks of trio, or two greenlets, that take two locks: in opposite orders if the mode is "hung"."""

import sys

mode, library = sys.argv[1:]


def orders(a, b):
    return [(a, b), (b, a) if mode == "hung" else (a, b)]


if library == "trio":
    import trio

    async def transfer(source, target):
        while True:
            async with source:
                await trio.sleep(0.001)
                async with target:
                    pass

    async def main():
        async with trio.open_nursery() as nursery:
            for pair in orders(trio.Lock(), trio.Lock()):
                nursery.start_soon(transfer, *pair)

    trio.run(main)
else:
    from gevent import monkey

    monkey.patch_all()
    import threading

    import gevent.lock

    def transfer(source, target):
        while True:
            with source:
                gevent.sleep(0.001)
                with target:
                    pass

    make = {"gevent": gevent.lock.Semaphore, "patched": threading.Lock, "rlock": gevent.lock.RLock}[library]
    greenlets = [gevent.spawn(transfer, *pair) for pair in orders(make(), make())]
    gevent.sleep(9999)
