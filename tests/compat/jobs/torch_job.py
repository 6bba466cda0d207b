"""A plain loop with accumulation, around the model that the argument names."""

import sys

import torch
import torch.distributed as dist
from slow_data import SlowDataset
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler


def small_model():
    return torch.nn.Sequential(torch.nn.Linear(32, 8), torch.nn.ReLU(), torch.nn.Linear(8, 1))


def ddp():
    return DistributedDataParallel(small_model())


def compiled():
    return torch.compile(ddp())


def fsdp():
    from torch.distributed.fsdp import fully_shard

    model = small_model()
    mesh = dist.init_device_mesh("cpu", (dist.get_world_size(),))
    for unit in (model[0], model[2], model):
        fully_shard(unit, mesh=mesh)
    return model


def timm_resnet():
    import timm

    return DistributedDataParallel(timm.create_model("test_resnet", pretrained=False))


dist.init_process_group("gloo")
torch.manual_seed(0)
model = globals()[sys.argv[1]]()
optimizer = torch.optim.AdamW(model.parameters())
dataset = SlowDataset(torch.randn(32, 3, 32, 32))
sampler = DistributedSampler(dataset)
loader = DataLoader(dataset, batch_size=2, sampler=sampler)  # the user's line
for epoch in range(3):
    sampler.set_epoch(epoch)
    for index, batch in enumerate(loader):
        loss = model(batch).square().mean()
        loss.backward()
        if index % 2 == 1:
            optimizer.step()
            optimizer.zero_grad()
print(f"final loss {loss.item()!r};")
dist.destroy_process_group()
