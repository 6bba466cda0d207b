"""Planted stand-ins for what a larger job meets: a slow node, and a model that fills the GPU."""

from __future__ import annotations

import time

import torch
from torch import nn

from workloads.job.options import Options
from workloads.job.world import World

_ballast: list[torch.Tensor] = []


def plant_conditions(model: nn.Module, options: Options, world: World) -> None:
    if options.late_ms and world.rank == world.size - 1:
        model.register_forward_pre_hook(lambda *_: time.sleep(options.late_ms / 1e3))
    if options.occupy_memory:
        free_bytes, _ = torch.cuda.mem_get_info(world.device)
        size = int(free_bytes * options.occupy_memory)
        _ballast.append(torch.empty(size, dtype=torch.uint8, device=world.device))
