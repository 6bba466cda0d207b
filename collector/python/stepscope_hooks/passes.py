"""The outermost forward pass, and the backward pass."""

from __future__ import annotations

import functools
from threading import get_ident
from typing import Any, Tuple

import torch
from torch.compiler import is_dynamo_compiling

from . import distributed, native, optimizers, state, training
from .native import Mark
from .patching import Arguments, Keywords, harmless, observe
from .sites import user_site

_Forward = Tuple[Any, Mark, bool]


@harmless
def _before_forward(module: Any) -> _Forward | None:
    if not state.is_in_loop():
        return None
    training.begin()
    optimizers.notice_compiled_update()
    start = native.mark(state.recording and training.finder.wants_forward_mark())
    learns = torch.is_grad_enabled()
    training.finder.forward_started(start, learns)
    state.busy = True
    return module, start, not (learns or getattr(module, "training", True))


@harmless
def _after_forward(forward: _Forward) -> None:
    module, start, evaluates = forward
    state.busy = False
    if state.recording:
        name = f"{type(module).__name__}.forward"
        native.write_range(native.FORWARD, name, start, native.mark(False), user_site())
    if evaluates:
        training.finder.evaluation_ended(native.mark(state.recording), id(module))


def _watch_modules() -> None:
    original = torch.nn.Module.__call__
    # A model calls hundreds of modules in a step. Where the original is only the dispatch below,
    # doing that here saves a frame in each call, and leaves the depth of the stack as it was.
    is_dispatch = original.__code__.co_names == ("_compiled_call_impl", "_call_impl")

    @functools.wraps(original)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_dynamo_compiling() and not state.busy:
            forward = _before_forward(self)
            if forward is not None:
                try:
                    return original(self, *args, **kwargs)
                finally:
                    _after_forward(forward)
        if is_dispatch and self._compiled_call_impl is None:
            return self._call_impl(*args, **kwargs)
        return original(self, *args, **kwargs)

    torch.nn.Module.__call__ = call  # type: ignore[method-assign]


def _before_backward(args: Arguments, _kwargs: Keywords) -> tuple[Mark, Any] | None:
    if state.busy or state.capturing:
        return None
    state.training_thread = get_ident()
    training.begin()
    optimizers.notice_compiled_update()
    start = native.mark(False)
    training.finder.backward_started(start)
    state.busy = True
    if not (state.recording and args):
        return start, None
    reduction = distributed.watch_reduction(args[0])
    return native.mark(False), reduction


def _after_backward(backward: tuple[Mark, Any], _result: Any) -> None:
    start, reduction = backward
    state.busy = False
    end = native.mark(False)
    if reduction is not None:
        reduction.finish(end)
    if state.recording:
        native.write_range(native.BACKWARD, "backward", start, end, user_site())
    optimizers.backward_ended(end)


def install() -> None:
    _watch_modules()
    # Tensor.backward, autograd.backward and autograd.grad all end here.
    observe(torch.autograd, "_engine_run_backward", _before_backward, _after_backward)
