"""The settings of DDP, DataParallel and FSDP."""

from __future__ import annotations

import weakref
from typing import Any

import torch

from .patching import RAISED, Arguments, observe, patch_when_imported
from .settings import Settings, Values, settings_for
from .sites import caller, user_site

_DDP_FLAGS = ("find_unused_parameters", "static_graph", "gradient_as_bucket_view")

_ddp_settings: weakref.WeakKeyDictionary[Any, Settings] = weakref.WeakKeyDictionary()
_fsdp_settings: dict[int, Settings] = {}


def uses_ddp() -> bool:
    return len(_ddp_settings) > 0


def count_unused_parameters() -> None:
    """Call it after a backward pass's own work, and before DDP clears its map."""
    for ddp, entry in list(_ddp_settings.items()):
        if ddp.find_unused_parameters and ddp.require_backward_grad_sync and not ddp.static_graph:
            used = ddp.reducer._get_local_used_map().tolist()
            # A model with no parameter used took no part in this pass.
            if any(used):
                seen = entry.values.get("unused_parameters", 0)
                entry.values["unused_parameters"] = max(seen, used.count(0))


def _read_ddp(ddp: Any) -> Values:
    values = {key: bool(getattr(ddp, key)) for key in _DDP_FLAGS}
    trained = [parameter for parameter in ddp.parameters() if parameter.requires_grad]
    return {
        **values,
        "bucket_cap_mb": ddp.bucket_bytes_cap / 2**20,
        "comm_hook": ddp._get_ddp_logging_data().get("comm_hook"),
        "parameter_bytes": sum(part.numel() * part.element_size() for part in trained),
        "device": ddp.device_type,
    }


def _on_ddp_made(args: Arguments, _result: Any) -> None:
    ddp = args[0]
    site, framework = caller()
    entry = _ddp_settings[ddp] = settings_for("ddp", site, type(ddp.module).__name__)
    if framework is not None:
        entry.values["framework"] = framework
    entry.values.setdefault("no_sync_calls", 0)
    entry.follow(ddp, _read_ddp)


def _on_no_sync(args: Arguments, _result: Any) -> None:
    if args[0] in _ddp_settings:
        _ddp_settings[args[0]].count("no_sync_calls")


def _on_data_parallel_made(args: Arguments, result: Any) -> None:
    if result is not RAISED:
        settings_for("data_parallel", user_site()).values["devices"] = len(args[0].device_ids)


def _count_fsdp_unit(version: int) -> Settings:
    if version not in _fsdp_settings:
        _fsdp_settings[version] = settings_for("fsdp", user_site())
    entry = _fsdp_settings[version]
    entry.values["version"] = version
    entry.count("units")
    return entry


def _on_fsdp1_unit(args: Arguments, result: Any) -> None:
    if result is not RAISED:
        _count_fsdp_unit(1).values.update(
            forward_prefetch=bool(args[0].forward_prefetch),
            backward_prefetch=args[0].backward_prefetch is not None,
        )


def _read_fsdp2(root: Any) -> Values:
    states = root._state_ctx.all_states
    explicit = any(getattr(unit, "_states_to_forward_prefetch", None) for unit in states)
    return {"forward_prefetch": explicit, "backward_prefetch": True}


def _on_fsdp2_unit(args: Arguments, _result: Any) -> None:
    # Units are made from the leaves up, so the last one is the root.
    _count_fsdp_unit(2).follow(args[0], _read_fsdp2)


def _watch_fsdp1(module: Any) -> None:
    observe(module.FullyShardedDataParallel, "__init__", after=_on_fsdp1_unit)


def _watch_fsdp2(module: Any) -> None:
    observe(module.FSDPState, "init", after=_on_fsdp2_unit)


def install() -> None:
    ddp = torch.nn.parallel.DistributedDataParallel
    observe(ddp, "_ddp_init_helper", after=_on_ddp_made)
    observe(ddp, "no_sync", after=_on_no_sync)
    observe(torch.nn.DataParallel, "__init__", after=_on_data_parallel_made)
    patch_when_imported("torch.distributed.fsdp.fully_sharded_data_parallel", _watch_fsdp1)
    patch_when_imported("torch.distributed.fsdp._fully_shard._fsdp_state", _watch_fsdp2)
    patch_when_imported("torch.distributed._composable.fsdp._fsdp_state", _watch_fsdp2)
