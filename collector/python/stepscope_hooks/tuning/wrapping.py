"""The ways in which a setting is put into a job that does not ask for it."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

import torch


def typed(text: str) -> Any:
    if text in ("true", "false"):
        return text == "true"
    return int(text) if text.isdigit() else text


def amend_constructor(
    owner: Any, arguments: dict[str, Any], after: Callable[[Any], None] | None = None
) -> None:
    """`arguments` replace the job's, whether it passes them by name, by position or not at all."""
    original = owner.__init__
    signature = inspect.signature(original)
    if not arguments.keys() <= signature.parameters.keys():
        return

    @functools.wraps(original)
    def construct(self: Any, *args: Any, **kwargs: Any) -> None:
        if arguments:
            call = signature.bind(self, *args, **kwargs)
            call.arguments.update(arguments)
            args, kwargs = call.args[1:], call.kwargs
        original(self, *args, **kwargs)
        if after is not None:
            after(self)

    owner.__init__ = construct


def before_first_backward(action: Callable[[], None]) -> None:
    """By then the job's set-up is over, whatever its loop looks like."""
    autograd: Any = torch.autograd
    name = "_engine_run_backward" if hasattr(autograd, "_engine_run_backward") else "backward"
    original = getattr(autograd, name)
    pending = [action]

    @functools.wraps(original)
    def backward(*args: Any, **kwargs: Any) -> Any:
        if pending:
            pending.pop()()
        return original(*args, **kwargs)

    setattr(autograd, name, backward)
