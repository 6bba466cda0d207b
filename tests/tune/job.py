"""A tiny job that waits for its loader. Its argument says what goes wrong in a worker."""

import os
import subprocess
import sys
import time

import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset, get_worker_info

FLAW = sys.argv[1]
BATCH = 4


def load(index):
    time.sleep(0.025)
    if get_worker_info() and FLAW == "crash":
        # Out of reach of the job's process group, and soon without a parent.
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        raise RuntimeError("the connection cannot be shared")
    if get_worker_info() and FLAW == "hang" and index >= 3 * BATCH:
        time.sleep(600)
    return torch.randn(8, generator=torch.Generator().manual_seed(index))


class Rows(Dataset):
    def __len__(self):
        return 10_000

    def __getitem__(self, index):
        return load(index)


class Stream(IterableDataset):
    def __iter__(self):
        return map(load, range(10_000))


model = torch.nn.Linear(8, 1)
for batch in DataLoader(Stream() if FLAW == "unsharded" else Rows(), BATCH):
    model(batch).square().mean().backward()
    time.sleep(0.04)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter -= 0.05 * parameter.grad
    model.zero_grad()
    os.write(1, b"step\n")
