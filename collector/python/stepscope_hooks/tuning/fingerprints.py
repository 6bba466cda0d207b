"""Tells samples apart by their content. Taking excerpts is cheap; hashing waits until later."""

from __future__ import annotations

import hashlib
from collections import UserDict
from itertools import islice
from typing import Any

import torch

_MAX_DEPTH = 3
_MAX_PARTS = 8
_VALUES_PER_SAMPLE = 256
_PLAIN = (str, bytes, int, float)


def excerpt(batch: Any, depth: int = 0) -> list[Any]:
    """Columns with an entry for each sample, copied so that the job can change the batch."""
    if type(batch) is torch.Tensor:
        if batch.is_nested or batch.layout != torch.strided or not (batch.dim() and batch.numel()):
            return []
        rows = batch.detach().reshape(len(batch), -1)
        # An odd stride does not stay on the edge of an image.
        return [rows[:, :: rows.shape[1] // _VALUES_PER_SAMPLE | 1].clone()]
    if isinstance(batch, UserDict):  # a tokenizer's output
        batch = batch.data
    if depth == _MAX_DEPTH or not isinstance(batch, (dict, list, tuple)):
        return []
    if not isinstance(batch, dict) and batch and all(type(item) in _PLAIN for item in batch):
        return [list(batch)]
    parts = islice(dict.values(batch) if isinstance(batch, dict) else batch, _MAX_PARTS)
    return [column for part in parts for column in excerpt(part, depth + 1)]


def identities(columns: list[Any], epoch: int) -> list[int]:
    """One for each sample. A sample that comes again in another epoch has another identity."""
    alike = [column for column in columns if len(column) == len(columns[0])]
    listed = [column if isinstance(column, list) else column.tolist() for column in alike]
    texts = (repr((epoch, sample)).encode() for sample in zip(*listed))
    return [int(hashlib.blake2b(text, digest_size=8).hexdigest(), 16) for text in texts]
