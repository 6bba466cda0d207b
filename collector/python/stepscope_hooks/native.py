"""The collector's library. collector/entry_points.cpp defines these functions."""

from __future__ import annotations

import ctypes
import os
from ctypes import c_bool, c_char_p, c_int32, c_int64, c_uint8, c_void_p
from time import monotonic_ns, thread_time_ns
from typing import Any, Optional, Tuple

# As in trace/recording/format.h.
(
    VALIDATION,
    LOADER_WAIT,
    LOADER_START,
    LOADER_FETCH,
    PIN_MEMORY,
    FORWARD,
    BACKWARD,
    OPTIMIZER,
    ZERO_GRAD,
    COLLECTIVE_WAIT,
    TENSOR_READ,
    GARBAGE_COLLECTION,
    CHECKPOINT,
    COMPILATION,
    EMPTY_CACHE,
) = range(3, 18)
NONE, BOOLEAN, INTEGER, REAL, TEXT = range(5)

Site = Tuple[str, int]
NO_SITE: Site = ("", 0)
# A time, and the calling thread's totals at that time if they were read.
Mark = Tuple[int, Optional[Any]]

# Most calls keep the interpreter's lock: giving it up can cost a switch of threads.
_quick = ctypes.PyDLL(os.environ["STEPSCOPE_LIBRARY"])
# Those that may wait for the GPU give it up, since a host callback on a stream may need it.
_blocking = ctypes.CDLL(os.environ["STEPSCOPE_LIBRARY"])
_Usage = c_int64 * 4


def _declare(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(library, "stepscope_" + name)
    function.restype = result
    function.argtypes = arguments
    return function


_STEP = (c_int64, c_int64, c_int64, c_void_p, c_void_p)
_name = _declare(_quick, "name", c_void_p, c_char_p)
_read_usage = _declare(_quick, "read_usage", None, c_void_p, c_bool)
_range = _declare(
    _quick, "range", None, c_uint8, c_void_p, c_int64, c_int64, c_void_p, c_int64, *_STEP[1:]
)
_warn = _declare(_quick, "warn", None, c_char_p)
log = _declare(_quick, "log", None, c_uint8, c_int64, c_int64)
setting = _declare(_quick, "setting", None, c_char_p, c_int64, c_char_p, c_uint8, c_char_p)
memory = _declare(_quick, "memory", None, c_int64, c_int64, c_int64)
set_rank = _declare(_quick, "set_rank", None, c_int32, c_int32)
begin_training = _declare(_blocking, "begin_training", c_bool)
claim_steps = _declare(_quick, "claim_steps", None)
finish_step = _declare(_quick, "finish_step", c_bool, *_STEP)
finish_recorded_step = _declare(_blocking, "finish_step", c_bool, *_STEP)
publish_window = _declare(_blocking, "publish_window", None)
finish_process = _declare(_blocking, "finish_process", None)
file = _declare(_quick, "file", c_char_p)
serve_rank = _declare(_quick, "serve_rank", None, c_char_p)
owner_is_recording = _declare(_quick, "owner_is_recording", c_bool)
yield_cupti = _declare(_blocking, "yield_cupti", None, c_bool)
observe_torch = _declare(_quick, "observe_torch", None)
expect_probe = _declare(_quick, "expect_probe", None, c_void_p, c_int64, c_int64)
assign_gloo_thread = _declare(
    _quick, "assign_gloo_thread", None, c_int32, c_char_p, c_char_p, c_int64
)
host_collectives = _declare(_quick, "host_collectives", c_int64)

_names: dict[str, int | None] = {"": None}


def encode(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def _handle(text: str) -> int | None:
    if text not in _names:
        _names[text] = _name(encode(text))
    return _names[text]


def warn(sentence: str) -> None:
    _warn(encode(sentence))


def mark(with_usage: bool, with_reads: bool = False) -> Mark:
    if not with_usage:
        return monotonic_ns(), None
    usage = _Usage()
    _read_usage(usage, with_reads)
    return monotonic_ns(), usage


def cpu_mark(with_usage: bool) -> Mark:
    """Has only the CPU time, which unlike the other totals takes no reading of a file."""
    usage = _Usage(thread_time_ns(), -1, -1, -1) if with_usage else None
    return monotonic_ns(), usage


def write_range(
    kind: int,
    name: str,
    start: Mark,
    end: Mark,
    site: Site = NO_SITE,
    owner: int = 0,
    samples: int = -1,
) -> None:
    """`owner` is the id of the loader's or optimizer's settings."""
    file_name, line = _handle(site[0]), site[1]
    _range(kind, _handle(name), start[0], end[0], file_name, line, owner, samples, start[1], end[1])
