"""A deadlock to look at: python3 bank.py & pystackx --locals $!"""

import threading
import time


class Account:
    def __init__(self, owner: str) -> None:
        self.owner, self.lock = owner, threading.Lock()


def transfer(source: Account, target: Account) -> None:
    with source.lock:
        time.sleep(0.1)
        with target.lock:
            print("moved from", source.owner, "to", target.owner)


savings, checking = Account("savings"), Account("checking")
threading.Thread(target=transfer, args=(savings, checking), name="teller", daemon=True).start()
transfer(checking, savings)
