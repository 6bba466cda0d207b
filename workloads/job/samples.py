"""Generated samples, and the three ways to store them."""

from __future__ import annotations

import time
from functools import cached_property
from pathlib import Path
from typing import Protocol, Tuple

import torch
from torch import Tensor

from workloads.job.models import CLASSES, VOCABULARY
from workloads.job.options import Options
from workloads.job.scratch import scratch_folder

DISTINCT_SAMPLES = 1024

Sample = Tuple[Tensor, Tensor]  # input and target


def _generate_images(side: int, random: torch.Generator) -> Sample:
    """Each class is a 2 x 2 texture, tiled over the image and buried in noise."""
    textures = torch.randn(CLASSES, 3, 2, 2, generator=random)
    labels = torch.randint(CLASSES, (DISTINCT_SAMPLES,), generator=random)
    patterns = textures.repeat(1, 1, side, side)[..., :side, :side]
    noise = torch.randn(DISTINCT_SAMPLES, 3, side, side, generator=random)
    return noise.add_(patterns[labels], alpha=0.5), labels


def _generate_sequences(length: int, random: torch.Generator) -> Sample:
    """Each token has a fixed successor, which follows it nine times in ten."""
    successor = torch.randperm(VOCABULARY, generator=random)
    tokens = torch.randint(VOCABULARY, (length + 1, DISTINCT_SAMPLES), generator=random)
    follows = torch.rand(tokens.shape, generator=random) < 0.9
    for at in range(1, length + 1):
        tokens[at] = torch.where(follows[at], successor[tokens[at - 1]], tokens[at])
    return tokens[:-1].T.contiguous(), tokens[1:].T.contiguous()


class Store(Protocol):
    def __getitem__(self, index: int) -> Tensor: ...


class SmallFiles:
    """A file for each sample: every read pays the storage's latency."""

    def __init__(self, inputs: Tensor, folder: Path, open_ms: float) -> None:
        self.folder, self.open_ms = folder, open_ms
        self.dtype, self.shape = inputs.dtype, inputs.shape[1:]
        for index, sample in enumerate(inputs):
            (folder / str(index)).write_bytes(sample.numpy().tobytes())

    def __getitem__(self, index: int) -> Tensor:
        time.sleep(self.open_ms / 1e3)
        content = bytearray((self.folder / str(index)).read_bytes())
        return torch.frombuffer(content, dtype=self.dtype).view(self.shape)


class Shard:
    """One file for all samples, which each worker opens once and maps."""

    def __init__(self, inputs: Tensor, folder: Path, open_ms: float) -> None:
        self.path, self.open_ms = folder / "shard", open_ms
        self.dtype, self.shape = inputs.dtype, inputs.shape
        inputs.numpy().tofile(self.path)

    @cached_property
    def inputs(self) -> Tensor:
        time.sleep(self.open_ms / 1e3)
        mapped = torch.from_file(str(self.path), size=self.shape.numel(), dtype=self.dtype)
        return mapped.view(self.shape)

    def __getitem__(self, index: int) -> Tensor:
        return self.inputs[index]


def generate_samples(options: Options) -> tuple[Store, Tensor]:
    """Inputs and targets, the same on every rank."""
    random = torch.Generator().manual_seed(options.seed)
    if options.model == "cnn":
        inputs, targets = _generate_images(options.image, random)
    else:
        inputs, targets = _generate_sequences(options.sequence, random)
    if options.storage == "memory":
        return inputs, targets
    store = SmallFiles if options.storage == "files" else Shard
    return store(inputs, scratch_folder(), options.open_ms), targets
