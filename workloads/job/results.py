"""What the job tells its user: the loss as it goes, the throughput, and the final weights."""

from __future__ import annotations

import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch import Tensor, nn

from workloads.job.options import Options, UsageError
from workloads.job.world import World

WARM_UP_STEPS = 3


class Progress:
    """Reading a loss makes the host wait for the device, so it is read only now and then."""

    def __init__(self, options: Options, world: World) -> None:
        self.options, self.world = options, world
        self.loss_sum = torch.zeros((), device=world.device)
        self.untimed_steps = WARM_UP_STEPS if options.steps > WARM_UP_STEPS else 0
        self.start_s = time.perf_counter()

    def _say(self, line: str) -> None:
        if self.world.rank == 0:
            print(line, flush=True)

    def after_step(self, step: int, loss: Tensor) -> None:
        self.loss_sum += loss
        every = self.options.sync_every
        if every and step % every == 0:
            self._say(f"step {step}: loss {self.loss_sum.item() / every:.4f}")
            self.loss_sum.zero_()
        if step == self.untimed_steps:
            loss.item()  # the clock starts when the device has finished warming up
            self.start_s = time.perf_counter()

    def finish(self, loss: Tensor) -> None:
        options = self.options
        if dist.is_initialized():
            dist.all_reduce(loss)
        final_loss = loss.item() / self.world.size
        step_s = (time.perf_counter() - self.start_s) / (options.steps - self.untimed_steps)
        samples = options.batch_size * options.accumulate * self.world.size
        self._say(
            f"{samples / step_s:.1f} samples/s, {step_s * 1e3:.2f} ms a step, "
            f"final loss {final_loss:.6f}"
        )


def reserve_weights_file(options: Options, world: World) -> Path | None:
    """Called before training, so that a path that cannot be used costs no time."""
    if options.save_weights is None:
        return None
    path = options.save_weights / f"rank{world.rank}.f32"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)
    except OSError as error:
        raise UsageError(
            f"--save-weights: cannot create {path}: {error.strerror}. Choose another folder."
        ) from error
    return path


def save_weights(model: nn.Module, path: Path) -> None:
    """All parameters in their order, as raw float32."""
    weights = torch.cat([parameter.detach().flatten() for parameter in model.parameters()])
    weights.cpu().numpy().tofile(path)
