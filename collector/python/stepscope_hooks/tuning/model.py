"""The settings of DDP and of optimizers, and mixed precision."""

from __future__ import annotations

import functools
import threading
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling
from torch.utils._pytree import tree_map_only

from .wrapping import amend_constructor, typed


def override_ddp(settings: dict[str, str]) -> None:
    def compress(ddp: Any) -> None:
        from torch.distributed.algorithms.ddp_comm_hooks import default_hooks

        ddp.register_comm_hook(ddp.process_group, getattr(default_hooks, settings["comm_hook"]))

    amend_constructor(
        torch.nn.parallel.DistributedDataParallel,
        {name: typed(text) for name, text in settings.items() if name != "comm_hook"},
        compress if "comm_hook" in settings else None,
    )


def override_optimizers(settings: dict[str, str]) -> None:
    choice = {"fused": typed(settings["fused"]), "foreach": None}

    def amend_checkpoint(_optimizer: Any, saved: dict[str, Any]) -> dict[str, Any]:
        """Loading one would bring back the choice that it was saved with."""
        return {**saved, "param_groups": [{**group, **choice} for group in saved["param_groups"]]}

    def on_made(optimizer: Any) -> None:
        optimizer.register_load_state_dict_pre_hook(amend_checkpoint)

    for owner in (torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD):
        amend_constructor(owner, choice, on_made)


class _ThreadState(threading.local):
    in_forward = False


_this_thread = _ThreadState()


def override_precision(settings: dict[str, str]) -> None:
    """Autocast covers each outermost forward pass, whose outputs go back to 32 bits.

    Left on for the whole process, it would keep its cached casts of the weights, and the loss
    would freeze.
    """
    dtype = getattr(torch, settings["dtype"])
    owner: Any = torch.nn.Module
    original = owner.__call__

    def widen(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.float() if tensor.dtype == dtype else tensor

    @functools.wraps(original)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling() or _this_thread.in_forward:
            return original(self, *args, **kwargs)
        weight = next(self.parameters(), None)
        # Activation checkpointing runs modules again in the backward pass, with their own autocast.
        if weight is None or torch._C._current_graph_task_id() != -1:
            return original(self, *args, **kwargs)
        _this_thread.in_forward = True
        try:
            with torch.autocast(weight.device.type, dtype):
                outputs = original(self, *args, **kwargs)
        finally:
            _this_thread.in_forward = False
        return tree_map_only(torch.Tensor, widen, outputs)

    owner.__call__ = call
