"""Usage: family.py PROCESSES THREADS. Forks into that many processes, whose threads all wait. It says when they do."""

import os
import sys
import threading

processes, threads = map(int, sys.argv[1:])
arrivals, arrive = os.pipe()


def wait():
    os.write(arrive, b".")
    os.read(0, 1)


def work():
    for _ in range(threads - 1):
        threading.Thread(target=wait, daemon=True).start()


for _ in range(processes - 1):
    if os.fork() == 0:
        work()
        wait()
        os._exit(0)
work()
for _ in range(processes * threads - 1):
    os.read(arrivals, 1)
os.write(1, b"READY\n")
os.read(0, 1)
