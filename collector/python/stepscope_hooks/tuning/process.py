"""Settings of the whole process. They hold even where the script sets the opposite later."""

from __future__ import annotations

import functools
import gc
from typing import Any, Callable

import torch

from .wrapping import before_first_backward, typed


def _hold(setter: str, value: Any, choose: Callable[[Any], Any] | None = None) -> None:
    """Calls the setter now. Later calls get `choose(their value)`, or else `value` again."""
    original = getattr(torch, setter)

    @functools.wraps(original)
    def held(*args: Any, **_kwargs: Any) -> None:
        original(choose(args[0]) if choose and args else value)

    original(value)
    setattr(torch, setter, held)


def _limit_threads(most: int) -> None:
    # Loader workers ask for one thread, and must get it.
    _hold("set_num_threads", most, lambda asked: min(asked, most))


def _hold_cudnn_benchmark(on: bool) -> None:
    cudnn = torch.backends.cudnn
    cudnn.benchmark = on
    held = property(lambda _: torch._C._get_cudnn_benchmark(), lambda _, _asked: None)
    owner: Any = type(cudnn)
    owner.benchmark = held


def _freeze_heap() -> None:
    gc.collect()
    gc.freeze()


def override_flags(settings: dict[str, str]) -> None:
    appliers: dict[str, Callable[[Any], None]] = {
        "num_threads": _limit_threads,
        "matmul_precision": lambda level: _hold("set_float32_matmul_precision", level),
        "anomaly_detection": lambda on: _hold("set_anomaly_enabled", on),
        "cudnn_benchmark": _hold_cudnn_benchmark,
        "gc_frozen": lambda on: before_first_backward(_freeze_heap) if on else None,
    }
    for name, text in settings.items():
        appliers[name](typed(text))
