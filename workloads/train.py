"""Trains a CNN or a transformer on generated data, with DDP and mixed precision.

    torchrun --standalone --nproc-per-node 2 workloads/train.py [--fault RULE]

With no flags it follows best practice. Each fault is a flag's value or a `has_fault` branch in
job/, with its fix beside it.
"""

from __future__ import annotations

import sys
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from workloads.job.conditions import plant_conditions
from workloads.job.data import make_loader, stream_batches
from workloads.job.housekeeping import Housekeeping
from workloads.job.models import make_model
from workloads.job.optimization import autocast_dtype, make_optimizer
from workloads.job.options import Options, UsageError, parse_options
from workloads.job.parallel import gradient_sync, parallelize
from workloads.job.results import Progress, reserve_weights_file, save_weights
from workloads.job.world import World, join_world


def train(model: nn.Module, options: Options, world: World) -> None:
    batches = stream_batches(make_loader(options, world), options, world)
    optimizer = make_optimizer(model, options)
    dtype = autocast_dtype(options)
    scaler = torch.amp.GradScaler(world.device.type, enabled=dtype == torch.float16)
    progress = Progress(options, world)
    housekeeping = Housekeeping(model, options, world)

    for step in range(1, options.steps + 1):
        step_loss = torch.zeros((), device=world.device)
        for micro_batch in range(options.accumulate):
            inputs, targets = next(batches)
            with gradient_sync(model, micro_batch, options):
                with torch.amp.autocast(world.device.type, dtype, enabled=dtype is not None):
                    logits = model(inputs).flatten(0, -2)
                    loss = functional.cross_entropy(logits, targets.flatten()) / options.accumulate
                scaler.scale(loss).backward()
            step_loss += loss.detach()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad(set_to_none=True)
        progress.after_step(step, step_loss)
        housekeeping.after_step(step)

    progress.finish(step_loss)
    housekeeping.finish()


def main() -> int:
    options = parse_options(sys.argv[1:], torch.cuda.is_available())
    try:
        with join_world(options) as world:
            weights_file = reserve_weights_file(options, world)
            model = make_model(options, world.device)
            plant_conditions(model, options, world)
            train(parallelize(model, options, world), options, world)
            if weights_file:
                save_weights(model, weights_file)
    except UsageError as error:
        print(f"train.py: error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
