"""The settings of DataLoaders."""

from __future__ import annotations

import sys
from typing import Any

from torch.utils.data import BatchSampler, DataLoader

from .wrapping import amend_constructor, before_first_backward, typed

_DEFAULT_PREFETCH = 2


def _resize_batches(loader: Any, size: int) -> None:
    # Any other batch sampler has its own idea of a batch.
    if type(loader.batch_sampler) is BatchSampler:
        loader.batch_sampler.batch_size = size
        if loader.batch_size is not None:
            vars(loader)["batch_size"] = size


def _change(loader: Any, values: dict[str, Any]) -> None:
    # DataLoader refuses some assignments once it is made, but reads them only as an epoch starts.
    state = vars(loader)
    state.update({name: value for name, value in values.items() if name != "batch_size"})
    if "batch_size" in values:
        _resize_batches(loader, values["batch_size"])
    if loader.num_workers == 0:
        state.update(prefetch_factor=None, persistent_workers=False, timeout=0)
        loader.multiprocessing_context = None
    elif loader.prefetch_factor is None:
        loader.prefetch_factor = _DEFAULT_PREFETCH


def override_loaders(settings: dict[str, str]) -> None:
    """Only those over the named datasets change: no trial has shown that others can bear it."""
    datasets = settings.get("dataset")
    values = {name: typed(text) for name, text in settings.items() if name != "dataset"}
    changed = False

    def on_made(loader: Any) -> None:
        nonlocal changed
        if datasets is None or type(loader.dataset).__name__ in datasets.split(","):
            _change(loader, values)
            changed = True

    def warn_if_unused() -> None:
        if not changed:
            print(
                f"stepscope: no DataLoader reads {datasets or 'a dataset'}, so the loader's "
                "settings are not applied. Run stepscope tune again.",
                file=sys.stderr,
            )

    amend_constructor(DataLoader, {}, on_made)
    before_first_backward(warn_if_unused)
