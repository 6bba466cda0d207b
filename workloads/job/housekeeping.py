"""What a job does between steps besides training: checkpoints and memory management."""

from __future__ import annotations

import gc
import io
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import torch
from torch import Tensor, nn

from workloads.job.options import Options
from workloads.job.scratch import scratch_folder
from workloads.job.world import World


class RemoteFile(io.FileIO):
    """A file whose first write waits, as on network storage."""

    def __init__(self, path: Path, wait_ms: float) -> None:
        super().__init__(path, "w")
        self.wait_ms = wait_ms

    def write(self, content: bytes) -> int:  # type: ignore[override]
        if self.tell() == 0:
            time.sleep(self.wait_ms / 1e3)
        return super().write(content)


class Checkpoints:
    def __init__(self, model: nn.Module, options: Options) -> None:
        self.model, self.options = model, options
        self.path = scratch_folder() / "checkpoint.pt"
        self.writer = ThreadPoolExecutor(max_workers=1)
        self.pending: Future[None] | None = None

    def _write(self, state: dict[str, Tensor]) -> None:
        with RemoteFile(self.path, self.options.write_ms) as file:
            torch.save(state, file)

    def save(self) -> None:
        state = self.model.state_dict()
        if self.options.has_fault("blocking-checkpoint"):
            self._write(state)
            return
        self.wait()
        snapshot = {name: tensor.to("cpu", copy=True) for name, tensor in state.items()}
        self.pending = self.writer.submit(self._write, snapshot)

    def wait(self) -> None:
        if self.pending:
            self.pending.result()


class Housekeeping:
    """Make it last before the loop, since it freezes the objects that exist by then."""

    def __init__(self, model: nn.Module, options: Options, world: World) -> None:
        self.options, self.world = options, world
        saves = options.checkpoint_every and world.rank == 0
        self.checkpoints = Checkpoints(model, options) if saves else None
        if not options.has_fault("gc-pauses"):
            gc.freeze()  # later collections skip all that imports and set-up have made

    def after_step(self, step: int) -> None:
        options = self.options
        if self.checkpoints and step % options.checkpoint_every == 0:
            self.checkpoints.save()
        if options.has_fault("allocator-churn"):
            torch.cuda.empty_cache()  # the fix is not to: the next step needs that memory again
        if options.collect_every:
            # A long job's full collections strike each rank at its own time. These stand for them.
            turn = self.world.rank * options.collect_every // self.world.size
            if step % options.collect_every == turn:
                gc.collect()

    def finish(self) -> None:
        if self.checkpoints:
            self.checkpoints.wait()
