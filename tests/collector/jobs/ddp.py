"""Two gloo ranks whose loader takes a known time. Prints a digest of every loss."""

import gc
import sys
import time

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, Dataset, DistributedSampler

BATCH = 4
SAMPLE_S = 0.005


class SlowFiles(Dataset):
    def __len__(self):
        return 64

    def __getitem__(self, index):
        time.sleep(SAMPLE_S)
        with open(__file__, "rb", buffering=0) as file:
            file.read(100)
        return torch.randn(8), torch.tensor([index / 64])


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.used = torch.nn.Sequential(
            torch.nn.Linear(8, 16), torch.nn.Dropout(), torch.nn.Linear(16, 1)
        )
        self.spare = torch.nn.Linear(1, 1)

    def forward(self, x):
        return self.used(x)


def main(scratch):
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    torch.manual_seed(rank)
    side_group = dist.new_group([0, 1])
    sampler = DistributedSampler(SlowFiles())
    loader = DataLoader(SlowFiles(), BATCH, sampler=sampler, num_workers=rank)
    model = torch.nn.parallel.DistributedDataParallel(Model(), find_unused_parameters=True)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    losses = []
    for epoch in range(4):
        sampler.set_epoch(epoch)
        for x, y in loader:
            with torch.autocast("cpu", dtype=torch.bfloat16):
                loss = (model(x) - y).square().mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            dist.all_reduce(torch.zeros(5, dtype=torch.int64), group=side_group)
            losses.append(loss.item().hex())
        torch.save(model.state_dict(), f"{scratch}/{rank}.pt")
        gc.collect()
    if rank == 0:
        print(losses)
    dist.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1])
