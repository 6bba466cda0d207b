"""Asks for the opposite of each setting, trains a little, and prints what was in force."""

import gc
import json
import os

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, TensorDataset

torch.set_num_threads(4)
torch.set_float32_matmul_precision("highest")
torch.backends.cudnn.benchmark = False
torch.autograd.set_detect_anomaly(True)
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)

torch.manual_seed(0)
inputs = torch.randn(160, 8)
loader = DataLoader(TensorDataset(inputs, inputs.sum(1, keepdim=True)), 4)
validation = DataLoader(list(inputs), 4)
layer = torch.nn.Linear(8, 1)
inner_dtypes = set()
layer.register_forward_hook(lambda _layer, _inputs, output: inner_dtypes.add(str(output.dtype)))
model = torch.nn.parallel.DistributedDataParallel(layer, find_unused_parameters=True)
optimizer = torch.optim.AdamW(model.parameters(), 0.1, foreach=True)
saved = optimizer.state_dict()
saved["param_groups"][0].update(fused=None, foreach=True)
optimizer.load_state_dict(saved)

losses = []
for batch, targets in loader:
    outputs = model(batch)
    loss = (outputs - targets).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    losses.append(loss.item())

seen = {
    "loader": [loader.num_workers, loader.persistent_workers, loader.prefetch_factor, len(batch)],
    "validation": [validation.num_workers, validation.batch_size],
    "ddp": [model.bucket_bytes_cap, model.find_unused_parameters],
    "comm_hook": model._get_ddp_logging_data().get("comm_hook"),
    "fused": optimizer.param_groups[0]["fused"],
    "dtypes": [*inner_dtypes, str(outputs.dtype)],
    "learns": losses[-1] < losses[0] / 4,
    "threads": torch.get_num_threads(),
    "precision": torch.get_float32_matmul_precision(),
    "cudnn_benchmark": torch.backends.cudnn.benchmark,
    "anomaly_detection": torch.is_anomaly_enabled(),
    "frozen": gc.get_freeze_count() > 10_000,
    "variables": [os.environ.get("NCCL_ALGO"), os.environ.get("NCCL_SOCKET_NTHREADS")],
}
print(json.dumps(seen))
dist.destroy_process_group()
