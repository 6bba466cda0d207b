"""Wraps PyTorch's functions so that neither the job nor its compiler can tell.

Dynamo traces through a wrapper straight to the original, because `is_dynamo_compiling` is a
constant there. After a graph break it would compile the hooks' own frames, so they are all marked
to be skipped.
"""

from __future__ import annotations

import functools
import sys
from types import CodeType, FunctionType
from typing import Any, Callable, Dict, Tuple, TypeVar, cast

from torch.compiler import is_dynamo_compiling

from . import native, state
from .imports import when_imported

Arguments = Tuple[Any, ...]
Keywords = Dict[str, Any]
_Hook = TypeVar("_Hook", bound=Callable[..., Any])

# The result that `after` is given when the wrapped call raised.
RAISED = object()


def give_up(error: Exception) -> None:
    state.broken = state.busy = True
    state.recording = False
    native.warn(f"stepscope's Python hooks failed and switched themselves off: {error!r}.")
    native.finish_process()


def harmless(hook: _Hook) -> _Hook:
    """A failure of `hook` ends the recording, and never reaches the job."""

    def guarded(*args: Any) -> Any:
        try:
            return None if state.broken else hook(*args)
        except Exception as error:
            give_up(error)
            return None

    return cast(_Hook, guarded)


def observe(
    owner: Any,
    name: str,
    before: Callable[[Arguments, Keywords], Any] | None = None,
    after: Callable[[Any, Any], None] | None = None,
) -> None:
    """Calls `before(args, kwargs)`, the function `owner.name`, and `after(token, result)`.

    The token is what `before` returned, and None spares the call of `after`. With no `before` it
    is the arguments. A function that this release of PyTorch lacks is left alone.
    """
    original = getattr(owner, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling() or state.broken:
            return original(*args, **kwargs)
        try:
            token = args if before is None else before(args, kwargs)
        except Exception as error:
            give_up(error)
            token = None
        if token is None or after is None:
            return original(*args, **kwargs)
        result = RAISED
        try:
            result = original(*args, **kwargs)
            return result
        finally:
            try:
                after(token, result)
            except Exception as error:
                give_up(error)

    setattr(owner, name, wrapper)
    # Pickle finds a function by its home, and insists on finding the same object.
    home = sys.modules.get(getattr(original, "__module__", None) or "")
    if getattr(home, name, None) is original:
        setattr(home, name, wrapper)


class Switchable:
    """An `observe` that costs nothing while it is off. Only for methods that Dynamo sets no guard
    on, since each switch would make it compile again."""

    def __init__(self, owner: Any, name: str, before: Any, after: Any = None) -> None:
        self._owner, self._name = owner, name
        self._original = getattr(owner, name)
        observe(owner, name, before, after)
        self._wrapper = getattr(owner, name)
        self.switch(False)

    def switch(self, on: bool) -> None:
        # A replacement that the job has made since is left alone.
        if getattr(self._owner, self._name) in (self._original, self._wrapper):
            setattr(self._owner, self._name, self._wrapper if on else self._original)


def patch_when_imported(name: str, patch: Callable[[Any], None]) -> None:
    when_imported(name, harmless(patch))


def _functions_of(namespace: Any) -> list[FunctionType]:
    functions = []
    for value in vars(namespace).values():
        if isinstance(value, FunctionType):
            functions.append(value)
            functions += [cell.cell_contents for cell in value.__closure__ or ()]
        elif isinstance(value, type) and value.__module__.startswith(__package__):
            functions += _functions_of(value)
    return [f for f in functions if isinstance(f, FunctionType) and _is_ours(f)]


def _is_ours(function: FunctionType) -> bool:
    return str(function.__globals__.get("__name__")).startswith(__package__)


def hide_from_dynamo(eval_frame: Any) -> None:
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(__package__)]
    codes = [function.__code__ for module in modules for function in _functions_of(module)]
    codes.append(is_dynamo_compiling.__code__)
    while codes:
        code = codes.pop()
        eval_frame.skip_code(code)
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
