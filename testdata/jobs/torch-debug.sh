# PyTorch's debug server, which runs py-spy by name in each rank.
. "$(dirname "$0")/common.sh"
link_as_py_spy
cat >rank.py <<'END'
import os, time
import torch.distributed as dist
from torch.distributed.debug import start_debug_server

def save_checkpoint():
    open("ready-" + os.environ["RANK"], "w")
    time.sleep(9999)

dist.init_process_group("gloo")
start_debug_server(port=8300)
save_checkpoint()
END
for rank in 0 1; do
    RANK=$rank WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 MASTER_PORT=29500 "$PYTHON" rank.py &
done
await_ranks 0 1
await curl --fail --silent --output plain.html http://127.0.0.1:8300/pyspy_dump
await curl --fail --silent --output native.html "http://127.0.0.1:8300/pyspy_dump?native=1&subprocesses=1"
