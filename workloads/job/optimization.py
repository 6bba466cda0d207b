"""The optimizer, and the precision in which the model runs."""

from __future__ import annotations

import torch
from torch import nn

from workloads.job.options import Options


def make_optimizer(model: nn.Module, options: Options) -> torch.optim.Optimizer:
    learning_rate = min(3e-3, 0.2 / options.width)  # wider layers need smaller updates
    if options.has_fault("fused-optimizer"):
        return torch.optim.AdamW(model.parameters(), learning_rate, foreach=False)
    return torch.optim.AdamW(model.parameters(), learning_rate, fused=True)


def autocast_dtype(options: Options) -> torch.dtype | None:
    """None for fp32. Only fp16, with its narrow range, needs the loss scaled."""
    if options.amp == "off":
        return None
    before_ampere = options.device == "cuda" and torch.cuda.get_device_capability() < (8, 0)
    if options.amp == "fp16" or (options.amp == "on" and before_ampere):
        return torch.float16
    return torch.bfloat16
