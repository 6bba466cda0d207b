"""A loop that misuses its loader in the way that its argument names."""

import queue
import sys
import threading
import time

import torch
from torch.utils.data import DataLoader, Dataset


class Slow(Dataset):
    def __len__(self):
        return 12

    def __getitem__(self, index):
        time.sleep(0.1 if sys.argv[1] == "prefetched" else 0)
        return torch.ones(4)


def from_new_iterators():
    loader = DataLoader(Slow(), num_workers=2, worker_init_fn=lambda _: time.sleep(0.1))
    return (next(iter(loader)) for _ in range(12))


def prefetched():
    ready = queue.Queue(2)
    threading.Thread(target=lambda: [ready.put(batch) for batch in DataLoader(Slow())]).start()
    return (ready.get() for _ in range(12))


model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for batch in globals()[sys.argv[1]]():
    model(batch).sum().backward()
    optimizer.step()
