"""The user's line behind each call that may make the host wait for the GPU.

Tensor's methods are called too often to stay wrapped, so they are wrapped only while recording,
and only in a job that uses a GPU.
"""

from __future__ import annotations

from types import MethodType
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from . import native, state
from .native import Mark
from .patching import Arguments, Keywords, harmless, observe
from .sites import user_site

_MOVES = ("to", "cpu", "cuda")
_READS = ("item", "tolist", "nonzero", "__bool__", "__float__", "__int__", "__repr__")

_ABSENT = object()
_replaced: dict[str, Any] = {}
_reading = False


@harmless
def _write_read(name: str, start: Mark, tensor: Any, result: Any) -> None:
    end = native.mark(False)
    with torch._C.DisableTorchFunction():
        on_gpu = tensor.is_cuda
        crosses = on_gpu != result.is_cuda if name in _MOVES else on_gpu
    if crosses:
        native.write_range(native.TENSOR_READ, f"Tensor.{name}", start, end, user_site())


class _WatchedMethod:
    """Equal to the method that it replaces, since tensor subclasses look methods up in tables."""

    def __init__(self, name: str) -> None:
        self.__name__ = name
        self.__wrapped__ = getattr(torch.Tensor, name)

    def __get__(self, tensor: Any, _owner: Any = None) -> Any:
        return self if tensor is None else MethodType(self, tensor)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __eq__(self, other: object) -> bool:
        return bool(self.__wrapped__ == getattr(other, "__wrapped__", other))

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        global _reading
        if is_dynamo_compiling() or _reading or not (state.recording and args):
            return self.__wrapped__(*args, **kwargs)
        start = native.mark(False)
        # Printing a tensor reads it many times, and a subclass calls the same method again.
        _reading = self.__name__ == "__repr__" or type(args[0]) is not torch.Tensor
        try:
            result = self.__wrapped__(*args, **kwargs)
        finally:
            _reading = False
        if result is not args[0]:
            _write_read(self.__name__, start, args[0], result)
        return result


def _on_recording(on: bool) -> None:
    for name, own in _replaced.items():
        if own is _ABSENT:
            delattr(torch.Tensor, name)
        else:
            setattr(torch.Tensor, name, own)
    _replaced.clear()
    if on and torch.cuda.is_initialized():
        for name in _MOVES + _READS:
            _replaced[name] = vars(torch.Tensor).get(name, _ABSENT)
            setattr(torch.Tensor, name, _WatchedMethod(name))


def _watch_synchronize(owner: Any, name: str) -> None:
    def before(_args: Arguments, _kwargs: Keywords) -> Mark | None:
        return native.mark(False) if state.recording else None

    def after(start: Mark, _result: Any) -> None:
        native.write_range(native.TENSOR_READ, name, start, native.mark(False), user_site())

    observe(owner, "synchronize", before, after)


def install() -> None:
    _watch_synchronize(torch.cuda, "torch.cuda.synchronize")
    _watch_synchronize(torch.cuda.Stream, "Stream.synchronize")
    _watch_synchronize(torch.cuda.Event, "Event.synchronize")
    state.recording_listeners.append(_on_recording)
