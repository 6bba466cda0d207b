"""Process groups, and the time for which the training thread is blocked on gloo."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any

import torch

from . import native, parallel_settings, state
from .native import Mark
from .patching import Arguments, Keywords, harmless, observe
from .settings import settings_for, write_value
from .sites import user_site

_NCCL_CONFIGURATIONS = ("/etc/nccl.conf", os.path.expanduser("~/.nccl.conf"))

_collectives_before_recording = 0


def _write_wait(start: Mark, end: Mark, collectives_before: int) -> None:
    # Waiting for NCCL only orders streams, and blocks nothing.
    if native.host_collectives() > collectives_before:
        native.write_range(native.COLLECTIVE_WAIT, "wait for collective", start, end, user_site())


class Reduction:
    """Notices when a backward pass has done its own work, and only DDP's all-reduces are left.

    The engine runs its final callbacks in the order queued. DDP queues the one that waits when its
    last gradient is ready, so one that is queued at the first node runs just before it.
    """

    def __init__(self, root: Any) -> None:
        self._collectives_before = native.host_collectives()
        self._computed: Mark | None = None
        self._hook = root.register_prehook(self._on_first_node)

    def _on_first_node(self, _gradients: Any) -> None:
        torch.autograd.Variable._execution_engine.queue_callback(harmless(self._on_computed))

    def _on_computed(self) -> None:
        self._computed = native.mark(False)
        parallel_settings.count_unused_parameters()

    def finish(self, end: Mark) -> None:
        self._hook.remove()
        if self._computed is not None:
            _write_wait(self._computed, end, self._collectives_before)


def watch_reduction(outputs: Any) -> Reduction | None:
    root = getattr(outputs[0], "grad_fn", None) if outputs else None
    # Compiled autograd would put the hook into its graph, and compile again.
    compiler = sys.modules.get("torch._dynamo.compiled_autograd")
    if root is None or getattr(compiler, "compiled_autograd_enabled", False):
        return None
    return Reduction(root) if parallel_settings.uses_ddp() else None


def _before_wait(_args: Arguments, _kwargs: Keywords) -> Mark | None:
    return native.mark(False) if state.recording else None


def _after_wait(start: Mark, _result: Any) -> None:
    _write_wait(start, native.mark(False), _collectives_before_recording)


def _on_recording(_on: bool) -> None:
    global _collectives_before_recording
    _collectives_before_recording = native.host_collectives()


def _probe_tensor_layout() -> None:
    """Shows the library a tensor of known size, so that it can read the sizes of gloo's."""
    inputs = 13
    with contextlib.suppress(Exception):
        tensor = torch.empty(3, 1117, dtype=torch.float64, device="cpu")
        native.expect_probe(tensor._cdata, tensor.numel(), inputs)
        enter = torch.autograd._record_function_with_args_enter
        torch.autograd._record_function_with_args_exit(enter("stepscope:probe", *[tensor] * inputs))


def _user_configures_nccl_log() -> bool:
    if any(name.startswith(("NCCL_DEBUG", "NCCL_CONF_FILE")) for name in os.environ):
        return True
    for path in _NCCL_CONFIGURATIONS:
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if b"NCCL_DEBUG" in file.read():
                return True
    return False


def _ask_nccl_for_its_log() -> None:
    """Only that log tells the transport. NCCL prints nothing by default, so nothing is hidden."""
    if _user_configures_nccl_log() or not torch.distributed.is_nccl_available():
        return
    os.environ["NCCL_DEBUG"] = "INFO"
    os.environ["NCCL_DEBUG_SUBSYS"] = "INIT,ENV,NET,P2P,SHM"
    os.environ["NCCL_DEBUG_FILE"] = f"{os.environ['STEPSCOPE_FOLDER']}/nccl-%h-%p.log"
    log = f"nccl-{os.uname().nodename.partition('.')[0]}-{os.getpid()}.log"
    write_value("companion", 0, "nccl_log", log)


def _thread_ids() -> set[str]:
    try:
        return set(os.listdir("/proc/self/task"))
    except OSError:
        return set()


def _before_group(args: Arguments, _kwargs: Keywords) -> tuple[Arguments, set[str]]:
    if args[3:4] != ("gloo",):
        _ask_nccl_for_its_log()
    return args, _thread_ids()


def _after_group(token: tuple[Arguments, set[str]], result: Any) -> None:
    args, threads_before = token
    group = result[0] if isinstance(result, tuple) else None
    if len(args) < 4 or not isinstance(group, torch.distributed.ProcessGroup):
        return
    size, _, members, backend = args[:4]
    if not members:
        values = settings_for("process_group", user_site()).values
        values.update(backend=_backend_name(group, backend), world_size=size)
    _probe_tensor_layout()
    # gloo starts a group's threads as the group is made, and they work for no other.
    name = native.encode(_name_of(group))
    ranks = str(list(members or range(size))).encode()
    for thread in _thread_ids() - threads_before:
        native.assign_gloo_thread(int(thread), name, ranks, size)


def _name_of(group: Any) -> str:
    return str(torch.distributed.distributed_c10d._world.pg_names.get(group, "gloo"))


def _backend_name(group: Any, requested: Any) -> str:
    if str(requested) != "undefined":
        return str(requested)
    return "nccl" if any(device.type == "cuda" for device in group._device_types) else "gloo"


def install() -> None:
    if not torch.distributed.is_available():
        return
    c10d = torch.distributed.distributed_c10d
    observe(c10d, "_new_process_group_helper", _before_group, _after_group)
    # Every blocking call of torch.distributed ends in the first, and DDP's buffers in the second.
    observe(torch.distributed.Work, "wait", _before_wait, _after_wait)
    observe(torch.distributed, "_broadcast_coalesced", _before_wait, _after_wait)
    state.recording_listeners.append(_on_recording)
