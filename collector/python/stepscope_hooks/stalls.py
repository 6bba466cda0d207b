"""What holds a step up now and then: garbage collection, saving, compiling, emptying the cache."""

from __future__ import annotations

import gc
import threading
from time import monotonic_ns
from typing import Any

import torch

from . import native, state, training
from .native import Mark
from .patching import Arguments, Keywords, observe, patch_when_imported
from .sites import user_site

# Young collections come by the hundred, and take microseconds.
_SHORTEST_RECORDED_COLLECTION_NS = 20_000
_SHORTEST_LOGGED_COLLECTION_NS = 1_000_000

_collection_start_ns = 0
_was_asked_for = False
_inside = threading.local()


def _on_collection(phase: str, details: dict[str, int]) -> None:
    global _collection_start_ns, _was_asked_for
    now_ns = monotonic_ns()
    if phase == "start":
        _collection_start_ns = now_ns
        # Python collects by itself only once the youngest generation is over its threshold.
        _was_asked_for = state.recording and gc.get_count()[0] < gc.get_threshold()[0]
        return
    length_ns = now_ns - _collection_start_ns
    if length_ns < _SHORTEST_RECORDED_COLLECTION_NS or not training.begun:
        return
    if state.recording:
        generation = details["generation"]
        name = "gc.collect" if _was_asked_for else f"garbage collection (generation {generation})"
        start, end = (_collection_start_ns, None), (now_ns, None)
        native.write_range(native.GARBAGE_COLLECTION, name, start, end, user_site())
    if length_ns >= _SHORTEST_LOGGED_COLLECTION_NS:
        native.log(native.GARBAGE_COLLECTION, _collection_start_ns, now_ns)


def _watch_stall(owner: Any, function: str, kind: int, name: str) -> None:
    def before(_args: Arguments, _kwargs: Keywords) -> tuple[Mark, bool] | None:
        if getattr(_inside, "stall", False):
            return None
        _inside.stall = True
        state.has_compiled = state.has_compiled or kind == native.COMPILATION
        # A compiler runs modules and backward passes on fake tensors.
        in_loop = state.is_in_loop()
        state.busy = state.busy or in_loop
        return native.mark(False), in_loop

    def after(token: tuple[Mark, bool], _result: Any) -> None:
        start, in_loop = token
        end = native.mark(False)
        _inside.stall = False
        if in_loop:
            state.busy = False
        if state.recording:
            native.write_range(kind, name, start, end, user_site())
        holds_up_training = training.begun and threading.get_ident() == state.training_thread
        if holds_up_training and kind != native.EMPTY_CACHE:
            native.log(kind, start[0], end[0])

    observe(owner, function, before, after)


def _watch_stall_in(module: str, function: str, kind: int, name: str) -> None:
    patch_when_imported(module, lambda owner: _watch_stall(owner, function, kind, name))


def install() -> None:
    gc.callbacks.append(_on_collection)
    _watch_stall(torch, "save", native.CHECKPOINT, "torch.save")
    _watch_stall(torch.cuda, "empty_cache", native.EMPTY_CACHE, "torch.cuda.empty_cache")
    _watch_stall_in("safetensors.torch", "save_file", native.CHECKPOINT, "safetensors.save_file")
    _watch_stall_in("torch.distributed.checkpoint", "save", native.CHECKPOINT, "checkpoint.save")
    _watch_stall_in("torch._dynamo.convert_frame", "_compile", native.COMPILATION, "torch.compile")
