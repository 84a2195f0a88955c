"""Usage: train.py ENGINE [FAULT]. One rank of a job whose rank 1 goes astray. It makes a file as it hangs."""

import os
import sys
import time

engine, fault = (sys.argv[1:] + [""])[:2]
names = ("RANK", "PMI_RANK", "SLURM_PROCID")
rank = int(next(os.environ[name] for name in names if name in os.environ))


def arrive():
    open(f"ready-{rank}", "w").close()


def save_checkpoint():
    arrive()
    time.sleep(9999)


class Samples:
    def __len__(self):
        return 1

    def __getitem__(self, index):
        if rank == 1 and fault == "loader":
            save_checkpoint()
        return index


if engine == "torch":
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    loader = torch.utils.data.DataLoader(Samples(), num_workers=1, persistent_workers=True)
    for _ in loader:
        pass
    if rank == 1:
        save_checkpoint()
    arrive()
    dist.all_reduce(torch.ones(1))
elif engine == "mpi":
    from mpi4py import MPI

    if rank == 1:
        save_checkpoint()
    arrive()
    MPI.COMM_WORLD.allreduce(1)
else:

    def all_reduce():
        arrive()
        time.sleep(9999)

    save_checkpoint() if rank == 1 else all_reduce()
