"""The preparation of batches: in the training process, in loader workers and in the pin thread."""

from __future__ import annotations

import functools
import threading
from typing import Any, Callable

from torch.utils.data._utils import fetch, pin_memory, worker

from . import native, state
from .batches import samples_in, shapes_of
from .native import Mark
from .patching import RAISED, Arguments, Keywords, Switchable, observe

_torch_worker_loop: Callable[..., None] = worker._worker_loop


class _ThreadState(threading.local):
    loader = 0  # the settings' id of the loader that this thread works for
    fetching = False
    pinning = False


this_thread = _ThreadState()
_in_worker = False
_fetch_hooks: list[Switchable] = []


def _run_worker(owner_file: bytes, loader: int, *args: Any, **kwargs: Any) -> None:
    global _in_worker
    _in_worker = state.busy = True
    this_thread.loader = loader
    native.serve_rank(owner_file)
    for hook in _fetch_hooks:
        hook.switch(True)
    _torch_worker_loop(*args, **kwargs)


def send_workers_to(loader: int | None) -> None:
    """Workers that start from now on know their rank and loader, whether forked or spawned."""
    if loader is None:
        worker._worker_loop = _torch_worker_loop
    else:
        worker._worker_loop = functools.partial(_run_worker, native.file(), loader)


def _is_recording() -> bool:
    return bool(native.owner_is_recording()) if _in_worker else state.recording


def _before_fetch(args: Arguments, _kwargs: Keywords) -> tuple[Mark, bool, Any] | None:
    # A worker's fetch may begin long before the window in which it ends.
    if this_thread.fetching or not (_in_worker or state.recording):
        return None
    this_thread.fetching = True
    return native.mark(True, with_reads=True), _is_recording(), args[-1]


def _after_fetch(token: tuple[Mark, bool, Any], batch: Any) -> None:
    start, was_recording, indices = token
    this_thread.fetching = False
    if batch is not RAISED and (was_recording or _is_recording()):
        end = native.mark(True, with_reads=True)
        samples = samples_in(shapes_of(batch), len(indices) if type(indices) is list else None)
        native.write_range(
            native.LOADER_FETCH,
            "fetch batch",
            start,
            end,
            native.NO_SITE,
            this_thread.loader,
            samples,
        )


def _before_pin(_args: Arguments, _kwargs: Keywords) -> Mark | None:
    # The function calls itself for each part of a batch.
    if not state.recording or this_thread.pinning:
        return None
    this_thread.pinning = True
    return native.mark(True)


def _after_pin(start: Mark, _result: Any) -> None:
    this_thread.pinning = False
    native.write_range(native.PIN_MEMORY, "pin_memory", start, native.mark(True))


def install() -> None:
    for fetcher in (fetch._MapDatasetFetcher, fetch._IterableDatasetFetcher):
        _fetch_hooks.append(Switchable(fetcher, "fetch", _before_fetch, _after_fetch))
        state.recording_listeners.append(_fetch_hooks[-1].switch)
    observe(pin_memory, "pin_memory", _before_pin, _after_pin)
