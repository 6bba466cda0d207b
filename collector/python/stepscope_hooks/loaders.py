"""Each DataLoader's settings, its epochs, and the waits for its batches."""

from __future__ import annotations

import contextlib
import weakref
import zlib
from typing import Any, Tuple

from torch.utils.data import DataLoader, DistributedSampler, IterableDataset, RandomSampler
from torch.utils.data import dataloader as torch_loaders

from . import fetching, native, optimizers, state, torch_settings, training
from .batches import samples_in, shapes_of
from .native import Mark, Site
from .patching import RAISED, Arguments, Keywords, Switchable, observe
from .settings import Settings, Values, settings_for
from .sites import caller, user_site

_Call = Tuple[Settings, Mark, bool]

_PLAIN_KEYS = ("num_workers", "pin_memory", "persistent_workers", "prefetch_factor")
# What frameworks wrap around the user's sampler, by attribute.
_SAMPLER_LINKS = ("batch_sampler", "sampler", "_sampler", "_batch_sampler")

# Loaders and iterators are keyed by id, and leave these tables as they die.
_origins: dict[int, tuple[Site, str | None]] = {}
_settings_by_iterator: dict[int, Settings] = {}
_origins_by_dataset: dict[int, tuple[Site, str | None]] = {}
_iterated: dict[int, bool] = {}
_set_epoch_calls: dict[int, int] = {}
_watched_classes: set[type] = set()
_awaiting_indices: Settings | None = None
_starting = False


def _remember(table: dict[int, Any], owner: Any, value: Any) -> None:
    with contextlib.suppress(TypeError):  # a list can be a dataset, and has no weak references
        if id(owner) not in table:
            weakref.finalize(owner, table.pop, id(owner), None)
        table[id(owner)] = value


def _samplers_of(loader: Any) -> list[Any]:
    """From the outermost batch sampler to the one that draws the indices."""
    chain = [loader]
    while len(chain) < 8:
        links = (getattr(chain[-1], "__dict__", {}).get(name) for name in _SAMPLER_LINKS)
        inner = next((link for link in links if link is not None), None)
        if inner is None:
            break
        chain.append(inner)
    return chain[1:]


def _read_loader(loader: Any) -> Values:
    samplers = _samplers_of(loader)
    values = {key: getattr(loader, key) for key in _PLAIN_KEYS}
    for key in ("batch_size", "drop_last"):
        found = (getattr(part, key, None) for part in (loader, *samplers))
        values[key] = next((value for value in found if value), getattr(loader, key))
    values["iterable"] = isinstance(loader.dataset, IterableDataset)
    values["dataset"] = type(loader.dataset).__name__
    if values["iterable"] or not samplers:
        return values
    inner = samplers[-1]
    values["sampler"] = type(inner).__name__
    values["shuffle"] = isinstance(inner, RandomSampler) or getattr(inner, "shuffle", 0) is True
    values["distributed_sampler"] = any(
        isinstance(part, DistributedSampler) or type(part).__name__ == "BatchSamplerShard"
        for part in samplers
    )
    with contextlib.suppress(Exception):
        values["length"] = len(loader)
    return values


def _read_set_epoch_calls(loader: Any) -> Values:
    counts = [_set_epoch_calls.get(id(part)) for part in _samplers_of(loader)]
    known = [count for count in counts if count is not None]
    return {"set_epoch_calls": max(known)} if known else {}


def _on_loader_made(args: Arguments, _result: Any) -> None:
    loader = args[0]
    site, framework = caller()
    dataset = getattr(loader, "dataset", None)
    if framework is None or id(dataset) not in _origins_by_dataset:
        _remember(_origins_by_dataset, dataset, (site, framework))
    else:
        # Accelerate and Lightning rebuild a loader, with the settings of whoever made it first.
        site, framework = _origins_by_dataset[id(dataset)]
    _remember(_origins, loader, (site, framework))
    if type(loader)._get_iterator is not DataLoader._get_iterator:
        _watch_class(type(loader), "__iter__", _before_epoch, _after_epoch)


def _settings_of(loader: Any) -> Settings:
    site, framework = _origins.get(id(loader), (native.NO_SITE, None))
    values: Values = {}
    with contextlib.suppress(Exception):
        values = _read_loader(loader)
    # A loader that is made anew for each epoch is the same loader.
    entry = settings_for("dataloader", site, repr(values))
    entry.values.update(values)
    entry.follow(loader, _read_set_epoch_calls)
    if framework is not None:
        entry.values["framework"] = framework
    return entry


def _enter(entry: Settings) -> _Call:
    in_loop = state.is_in_loop()
    if in_loop:
        training.begin()
        optimizers.notice_compiled_update()
        state.busy = True
    return entry, native.mark(state.recording), in_loop


def _before_epoch(args: Arguments, _kwargs: Keywords) -> _Call | None:
    global _awaiting_indices, _starting
    if _starting or fetching.this_thread.fetching:
        return None
    entry = _settings_of(args[0])
    entry.count("epochs")
    if id(args[0]) not in _iterated:
        _remember(_iterated, args[0], True)
        entry.count("objects")
    _starting, _awaiting_indices = True, None if "sample_digest" in entry.values else entry
    _index_hook.switch(_awaiting_indices is not None)
    if entry.values.get("num_workers"):
        fetching.send_workers_to(entry.id)
    return _enter(entry)


def _after_epoch(call: _Call, iterator: Any) -> None:
    global _starting
    entry, start, in_loop = call
    end = native.mark(state.recording)
    _starting = False
    fetching.send_workers_to(None)
    if iterator is not RAISED:
        _remember(_settings_by_iterator, iterator, entry)
        _watch_class(type(iterator), "_next_data", _before_wait, _after_wait)
    if state.recording:
        native.write_range(native.LOADER_START, "start epoch", start, end, user_site(), entry.id)
    if in_loop:
        state.busy = False
        training.finder.epoch_started(start, entry.id)
        native.log(native.LOADER_START, start[0], end[0])


def _before_wait(args: Arguments, _kwargs: Keywords) -> _Call | None:
    entry = _settings_by_iterator.get(id(args[0]))
    if entry is None:
        return None
    if state.recording:
        if fetching.this_thread.fetching:
            return None
        fetching.this_thread.loader = entry.id
    return _enter(entry)


def _after_wait(call: _Call, batch: Any) -> None:
    entry, start, in_loop = call
    # Where a loader ends, the next step may begin.
    end = native.mark(state.recording) if batch is RAISED else native.cpu_mark(state.recording)
    if state.recording:
        _write_wait(entry, start, end, batch)
    if not in_loop:
        return
    state.busy = False
    if batch is RAISED:
        training.finder.loader_ended(end, end[0] - start[0])
    else:
        training.finder.batch_arrived(start, end[0] - start[0], entry.id)


def _write_wait(entry: Settings, start: Mark, end: Mark, batch: Any) -> None:
    samples = 0
    if batch is not RAISED:
        shapes = shapes_of(batch)
        samples = samples_in(shapes, entry.values.get("batch_size"))
        torch_settings.note_input_shapes(entry.id, shapes)
    name = "wait for batch"
    native.write_range(native.LOADER_WAIT, name, start, end, user_site(), entry.id, samples)


def _before_shutdown(args: Arguments, _kwargs: Keywords) -> tuple[Settings, Mark] | None:
    """Only for an iterator that is dropped part-way. At an epoch's end it is part of the wait."""
    entry = _settings_by_iterator.get(id(args[0]))
    if entry is None or not (state.recording and state.is_in_loop()) or args[0]._shutdown:
        return None
    return entry, native.mark(False)


def _after_shutdown(call: tuple[Settings, Mark], _result: Any) -> None:
    entry, start = call
    end = native.mark(False)
    native.write_range(native.LOADER_START, "stop workers", start, end, user_site(), entry.id)


def _before_indices(_args: Arguments, _kwargs: Keywords) -> Settings | None:
    return _awaiting_indices


def _after_indices(entry: Settings, indices: Any) -> None:
    global _awaiting_indices
    _awaiting_indices = None
    _index_hook.switch(False)
    drawn = indices if type(indices) is list else [indices]
    if all(hasattr(index, "__index__") for index in drawn):
        entry.values["sample_digest"] = f"{zlib.crc32(repr(drawn).encode()):08x}"


_index_hook = Switchable(
    torch_loaders._BaseDataLoaderIter, "_next_index", _before_indices, _after_indices
)


def _on_sampler_made(args: Arguments, _result: Any) -> None:
    _remember(_set_epoch_calls, args[0], 0)


def _on_set_epoch(args: Arguments, _result: Any) -> None:
    _remember(_set_epoch_calls, args[0], _set_epoch_calls.get(id(args[0]), 0) + 1)


def _watch_class(owner: type, name: str, before: Any, after: Any) -> None:
    """Wraps a method once, in the class that defines it."""
    definer = next((base for base in owner.__mro__ if name in vars(base)), None)
    if definer is not None and definer not in _watched_classes:
        _watched_classes.add(definer)
        observe(definer, name, before, after)


def install() -> None:
    observe(DataLoader, "__init__", after=_on_loader_made)
    _watch_class(DataLoader, "__iter__", _before_epoch, _after_epoch)
    with_workers = torch_loaders._MultiProcessingDataLoaderIter
    observe(with_workers, "_shutdown_workers", _before_shutdown, _after_shutdown)
    observe(DistributedSampler, "__init__", after=_on_sampler_made)
    observe(DistributedSampler, "set_epoch", after=_on_set_epoch)
