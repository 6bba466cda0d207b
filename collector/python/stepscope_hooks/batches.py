"""What can be told of a batch without running any of the job's code."""

from __future__ import annotations

from collections import UserDict
from itertools import islice
from typing import Any

import torch

_MAX_DEPTH = 3
_MAX_PARTS = 8


def shapes_of(batch: Any, depth: int = 0) -> list[tuple[int, ...]]:
    """Those of the batch's first few tensors."""
    if type(batch) is torch.Tensor:
        return [] if batch.is_nested or batch.dim() == 0 else [tuple(batch.shape)]
    if isinstance(batch, UserDict):  # a tokenizer's output
        batch = batch.data
    if depth == _MAX_DEPTH or not isinstance(batch, (dict, list, tuple)):
        return []
    parts = islice(dict.values(batch) if isinstance(batch, dict) else batch, _MAX_PARTS)
    return [shape for part in parts for shape in shapes_of(part, depth + 1)]


def samples_in(shapes: list[tuple[int, ...]], batch_size: int | None) -> int:
    """-1 if unknown. A first dimension that exceeds the batch size counts something else."""
    leading = [shape[0] for shape in shapes]
    if batch_size is None:
        return leading[0] if leading else -1
    if (
        leading
        and len(set(leading)) == 1
        and leading[0] < batch_size
        and batch_size not in (size for shape in shapes for size in shape[1:2])
    ):
        return leading[0]
    return batch_size
