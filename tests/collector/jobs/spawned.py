"""Two ranks from mp.spawn, which train until a file named "enough" appears."""

import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist


def train(rank, scratch):
    dist.init_process_group("gloo", f"file://{scratch}/store", rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    enough = torch.zeros(1)
    while not enough:
        model(torch.ones(4)).sum().backward()
        optimizer.step()
        time.sleep(0.02)
        (scratch / "training").touch()
        enough += (scratch / "enough").exists()
        dist.all_reduce(enough)
    dist.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.spawn(train, args=(Path(sys.argv[1]),), nprocs=2)
