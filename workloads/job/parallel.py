"""How the ranks share their gradients."""

from __future__ import annotations

from contextlib import nullcontext
from typing import ContextManager

import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.nn.parallel import DistributedDataParallel

from workloads.job.models import ConvBlock, TransformerBlock
from workloads.job.options import Options
from workloads.job.world import World


def _all_reduce_each_gradient(model: nn.Module, world: World) -> None:
    """Data parallelism by hand. The fix is DDP, which sends gradients in a few large buckets."""

    def average(parameter: Tensor) -> None:
        assert parameter.grad is not None
        dist.all_reduce(parameter.grad.div_(world.size))

    for parameter in model.parameters():
        parameter.register_post_accumulate_grad_hook(average)


def _shard(model: nn.Module, options: Options) -> nn.Module:
    from torch.distributed import fsdp  # slow to import
    from torch.distributed.fsdp.wrap import ModuleWrapPolicy

    prefetch = not options.has_fault("fsdp-prefetch")
    return fsdp.FullyShardedDataParallel(
        model,
        auto_wrap_policy=ModuleWrapPolicy({ConvBlock, TransformerBlock}),
        forward_prefetch=prefetch,
        backward_prefetch=fsdp.BackwardPrefetch.BACKWARD_PRE if prefetch else None,
        use_orig_params=True,
    )


def _replicate(model: nn.Module, options: Options, world: World) -> nn.Module:
    replica = DistributedDataParallel(
        model,
        device_ids=[world.device] if world.device.type == "cuda" else None,
        bucket_cap_mb=options.bucket_mb,
        gradient_as_bucket_view=True,
        find_unused_parameters=options.has_fault("find-unused-parameters"),
    )
    if options.compress_gradients:
        # Autocast leaves gradients in fp32: only a hook halves the traffic.
        replica.register_comm_hook(None, default_hooks.fp16_compress_hook)
    return replica


def parallelize(model: nn.Module, options: Options, world: World) -> nn.Module:
    if options.has_fault("data-parallel"):
        return nn.DataParallel(model)  # the fix is DDP, with a process for each GPU
    if not dist.is_initialized():
        return model
    if options.has_fault("small-collectives"):
        _all_reduce_each_gradient(model, world)
        return model
    return _shard(model, options) if options.fsdp else _replicate(model, options, world)


def gradient_sync(model: nn.Module, micro_batch: int, options: Options) -> ContextManager[None]:
    """Around forward and backward: only a step's last micro-batch needs to be all-reduced."""
    is_last = micro_batch == options.accumulate - 1
    if options.no_sync and not is_last and isinstance(model, DistributedDataParallel):
        return model.no_sync()
    return nullcontext()
