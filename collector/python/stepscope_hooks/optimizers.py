"""Optimizers, and everything else that counts as an update of the model."""

from __future__ import annotations

import weakref
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from . import native, state, training
from .native import Mark
from .patching import RAISED, Arguments, Keywords, harmless, observe
from .settings import Settings, Values, settings_for
from .sites import user_site

# Stands for the optimizer where the job updates its parameters itself, or replays a graph.
_NO_OPTIMIZER = 0

_settings_by_optimizer: dict[int, Settings] = {}
# The outermost optimizer in its step, which may call others, and where its own work began.
_stepping: tuple[int, Mark] | None = None
# Optimizers whose step has never been seen, and a parameter of each with its version.
_silent: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_versions: list[tuple[int, Any, int]] = []
_captured_an_update = False
_graphs_that_update: weakref.WeakSet[Any] = weakref.WeakSet()


def _read_optimizer(optimizer: Any) -> Values:
    groups = optimizer.param_groups
    parameters = [parameter for group in groups for parameter in group["params"]]
    return {
        "class": type(optimizer).__name__,
        # Loading a checkpoint replaces the groups' values, and those are the ones in force.
        "fused": groups[0].get("fused"),
        "foreach": groups[0].get("foreach"),
        "supports_fused": "fused" in optimizer.defaults,
        "parameters": len(parameters),
        "device": parameters[0].device.type,
    }


def _on_optimizer_made(args: Arguments, _result: Any) -> None:
    optimizer = args[0]
    if id(optimizer) in _settings_by_optimizer:
        return
    entry = settings_for("optimizer", user_site(), type(optimizer).__name__)
    entry.follow(optimizer, _read_optimizer)
    _settings_by_optimizer[id(optimizer)] = entry
    weakref.finalize(optimizer, _settings_by_optimizer.pop, id(optimizer), None)
    _silent[id(optimizer)] = optimizer
    training.finder.optimizer_made(id(optimizer))


def _count_update(optimizer: int) -> None:
    global _captured_an_update
    if state.capturing:
        _captured_an_update = True
    else:
        training.begin()
        training.finder.updated(native.cpu_mark(state.recording), optimizer)


@harmless
def _step_started(optimizer: Any) -> None:
    global _stepping
    # The same optimizer again is a subclass calling its parent, or a step that had raised.
    if _stepping is None or _stepping[0] == id(optimizer):
        _stepping = id(optimizer), native.mark(False)


@harmless
def _step_ended(optimizer: Any) -> None:
    global _stepping
    if _stepping is not None and _stepping[0] == id(optimizer):
        start, _stepping = _stepping[1], None
        name = f"Optimizer.step#{type(optimizer).__name__}.step"
        entry = _settings_by_optimizer.get(id(optimizer))
        owner = entry.id if entry else 0
        native.write_range(native.OPTIMIZER, name, start, native.mark(False), user_site(), owner)
    _silent.pop(id(optimizer), None)
    _versions.clear()
    _count_update(id(optimizer))


def _note_versions() -> None:
    _versions.clear()
    for key, optimizer in list(_silent.items()):
        parameters = (part for group in optimizer.param_groups for part in group["params"])
        watched = next((part for part in parameters if part.grad is not None), None)
        if watched is not None:
            _versions.append((key, watched, watched._version))


def notice_compiled_update() -> None:
    """A compiled step calls no hook, but it does change the parameters. Call this before each
    batch and pass."""
    while _versions:
        optimizer, parameter, version = _versions.pop()
        if parameter._version != version:
            _count_update(optimizer)


def _before_step(optimizer: Any, _args: Any, _kwargs: Any) -> None:
    if not is_dynamo_compiling() and state.recording:
        _step_started(optimizer)


def _after_step(optimizer: Any, _args: Any, _kwargs: Any) -> None:
    if not is_dynamo_compiling():
        _step_ended(optimizer)


def backward_ended(at: Mark) -> None:
    global _stepping
    if _stepping is not None:
        # Lightning and L-BFGS run forward and backward in a closure, inside the step.
        _stepping = _stepping[0], at
    if not _settings_by_optimizer:
        _count_update(_NO_OPTIMIZER)
    elif state.has_compiled and _silent:
        _note_versions()


def _before_scaled_step(args: Arguments, kwargs: Keywords) -> Any:
    if training.is_watching_closely():
        settings_for("grad_scaler", user_site()).values["enabled"] = args[0].is_enabled()
    if not args[0]._enabled:
        return None
    return args[1] if len(args) > 1 else kwargs.get("optimizer")


def _after_scaled_step(optimizer: Any, result: Any) -> None:
    # After an overflow the scaler does not call the optimizer, and the step counts all the same.
    if result is not RAISED:
        _count_update(id(optimizer))


def _before_zero_grad(_args: Arguments, _kwargs: Keywords) -> Mark | None:
    return native.mark(False) if state.recording else None


def _after_zero_grad(start: Mark, _result: Any) -> None:
    native.write_range(native.ZERO_GRAD, "zero_grad", start, native.mark(False), user_site())


def _on_capture_begun(_args: Arguments, result: Any) -> None:
    global _captured_an_update
    state.capturing, _captured_an_update = result is not RAISED, False


def _on_capture_ended(args: Arguments, _result: Any) -> None:
    state.capturing = False
    if _captured_an_update:
        _graphs_that_update.add(args[0])


def _before_replay(args: Arguments, _kwargs: Keywords) -> bool | None:
    if args[0] not in _graphs_that_update:
        return None
    training.finder.backward_started(native.mark(False))
    return True


def install() -> None:
    register_optimizer_step_pre_hook(_before_step)
    register_optimizer_step_post_hook(_after_step)
    training.exit_listeners.append(notice_compiled_update)
    observe(torch.optim.Optimizer, "_patch_step_function", after=_on_optimizer_made)
    observe(torch.amp.GradScaler, "step", _before_scaled_step, _after_scaled_step)
    for owner in (torch.optim.Optimizer, torch.nn.Module):
        observe(owner, "zero_grad", _before_zero_grad, _after_zero_grad)
    graph = torch.cuda.CUDAGraph
    observe(graph, "capture_begin", after=_on_capture_begun)
    observe(graph, "capture_end", after=_on_capture_ended)
    observe(graph, "replay", _before_replay, lambda *_: _count_update(_NO_OPTIMIZER))
