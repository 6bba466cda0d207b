"""This process's place in the job: its rank, its device, and PyTorch's process-wide settings."""

from __future__ import annotations

import os
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Iterator

import torch
import torch.distributed as dist

from workloads.job.options import Options, UsageError


@dataclass(frozen=True)
class World:
    rank: int
    size: int
    device: torch.device


def _choose_device(options: Options) -> torch.device:
    if options.device == "cpu":
        return torch.device("cpu")
    gpus = torch.cuda.device_count()
    local_ranks = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if local_ranks > gpus and not options.has_fault("gloo-on-gpu"):
        raise UsageError(
            f"NCCL needs a GPU for each of the {local_ranks} ranks, and there are {gpus}. "
            f"Use --nproc-per-node {gpus}, or --device cpu."
        )
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % gpus)
    torch.cuda.set_device(device)
    return device


def _configure_torch(options: Options) -> None:
    if options.has_fault("dataloader-oversubscribed"):
        torch.set_num_threads(len(os.sched_getaffinity(0)))
    else:
        torch.set_num_threads(options.threads)  # the node's ranks and workers share its cores
    torch.autograd.set_detect_anomaly(options.has_fault("debug-mode"))
    if options.device == "cuda":
        torch.set_float32_matmul_precision("highest" if options.has_fault("tf32") else "high")
        torch.backends.cudnn.benchmark = not options.has_fault("cudnn-benchmark")
    torch.manual_seed(options.seed)


def _init_process_group(options: Options, device: torch.device) -> None:
    # The fix for both is to leave NCCL's variables alone.
    if options.has_fault("nccl-p2p"):
        os.environ["NCCL_P2P_DISABLE"] = "1"
    if options.has_fault("nccl-debug-settings"):
        os.environ.update(NCCL_ALGO="Ring", NCCL_PROTO="LL")

    if device.type == "cpu" or options.has_fault("gloo-on-gpu"):
        dist.init_process_group("gloo")
    else:
        dist.init_process_group("nccl", device_id=device)


@contextmanager
def join_world(options: Options) -> Iterator[World]:
    """Without a launcher, the world is this one process and has no process group."""
    device = _choose_device(options)
    _configure_torch(options)
    if "RANK" not in os.environ:
        if options.fsdp:
            raise UsageError("--fsdp needs a process group: start the job with torchrun.")
        yield World(0, 1, device)
        return
    if options.has_fault("data-parallel"):
        raise UsageError("--fault data-parallel is one process: start it with python alone.")
    _init_process_group(options, device)
    yield World(dist.get_rank(), dist.get_world_size(), device)
    dist.destroy_process_group()
