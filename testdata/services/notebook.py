"""Runs a cell in a real kernel, which it waits for."""

import subprocess
import sys

from jupyter_client import BlockingKernelClient, write_connection_file

name, _ = write_connection_file("kernel.json", ip="127.0.0.1")
kernel = subprocess.Popen([sys.executable, "-m", "ipykernel_launcher", "-f", name])
client = BlockingKernelClient(connection_file=name)
client.load_connection_file()
client.start_channels()
client.kernel_info(reply=True)
client.execute("import time\ndef train():\n    time.sleep(9999)  # an epoch\ntrain()")
kernel.wait()
