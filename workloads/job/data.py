"""The dataset, its loader, and the endless stream of batches on the device."""

from __future__ import annotations

import itertools
import time
from typing import Iterator

import torch
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from workloads.job.conditions import compute_for
from workloads.job.models import memory_format
from workloads.job.options import Options
from workloads.job.samples import DISTINCT_SAMPLES, Sample, generate_samples
from workloads.job.world import World

BATCHES_OF_ONE_LENGTH = 5


class GeneratedDataset(Dataset[Sample]):
    def __init__(self, options: Options, length: int) -> None:
        self.options, self.length = options, length
        self.inputs, self.targets = generate_samples(options)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Sample:
        return self.inputs[index % DISTINCT_SAMPLES], self.targets[index % DISTINCT_SAMPLES]

    def __getitems__(self, indices: list[int]) -> list[Sample]:
        time.sleep(self.options.load_ms / 1e3)
        compute_for(self.options.load_cpu_ms)
        return [self[index] for index in indices]

    def start_worker(self, _worker_id: int) -> None:
        time.sleep(self.options.worker_start_ms / 1e3)


def make_loader(options: Options, world: World) -> DataLoader[Sample]:
    samples_per_step = options.batch_size * options.accumulate * world.size
    dataset = GeneratedDataset(options, options.epoch_steps * samples_per_step)
    sampler: DistributedSampler[Sample] | None = None
    if not options.has_fault("distributed-sampler"):
        sampler = DistributedSampler(dataset, world.size, world.rank, seed=options.seed)
    return DataLoader(
        dataset,
        batch_size=options.batch_size,
        sampler=sampler,
        shuffle=sampler is None,
        num_workers=options.workers,
        persistent_workers=options.workers > 0 and not options.has_fault("dataloader-restart"),
        pin_memory=options.pin_memory and world.device.type == "cuda",
        worker_init_fn=dataset.start_worker,
    )


def _all_epochs(loader: DataLoader[Sample]) -> Iterator[Sample]:
    for epoch in itertools.count():
        if isinstance(loader.sampler, DistributedSampler):
            loader.sampler.set_epoch(epoch)  # or every epoch has the same order
        yield from loader


def stream_batches(loader: DataLoader[Sample], options: Options, world: World) -> Iterator[Sample]:
    layout = memory_format(options) if options.model == "cnn" else torch.preserve_format
    for count, (inputs, targets) in enumerate(_all_epochs(loader)):
        if options.has_fault("recompilation") and options.model == "transformer":
            # Sequences of uneven length. The fix pads them all to one, as they are by default.
            length = options.sequence - count // BATCHES_OF_ONE_LENGTH % (options.sequence // 4)
            inputs, targets = inputs[:, :length], targets[:, :length]
        inputs = inputs.to(world.device, non_blocking=options.pin_memory)
        targets = targets.to(world.device, non_blocking=options.pin_memory)
        yield inputs.to(memory_format=layout), targets
