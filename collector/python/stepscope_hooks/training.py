"""Hands steps to the library, and tells the other hooks when it starts and stops recording."""

from __future__ import annotations

import atexit
import multiprocessing.util
import os
from threading import get_ident
from typing import Callable

import torch

from . import native, settings, state
from .native import Mark
from .patching import harmless
from .step_finder import StepFinder

begun = False
exit_listeners: list[Callable[[], None]] = []
_steps_done = 0


def _set_recording(on: bool) -> None:
    state.recording = on
    for listener in state.recording_listeners:
        listener(on)
    settings.write_all()


def _note_rank() -> None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        native.set_rank(torch.distributed.get_rank(), torch.distributed.get_world_size())


def _finish_step(start: Mark, end: Mark, wait_ns: int) -> None:
    global _steps_done
    if _steps_done == 0:
        _note_rank()
        native.claim_steps()
        settings.write_all()
    _steps_done += 1
    finish = native.finish_recorded_step if state.recording else native.finish_step
    if finish(start[0], end[0], wait_ns, start[1], end[1]) != state.recording:
        _set_recording(not state.recording)
        if not state.recording:
            native.publish_window()


def _write_validation(start: Mark, end: Mark) -> None:
    if state.recording:
        native.write_range(native.VALIDATION, "Validation", start, end)


finder = StepFinder(_finish_step, _write_validation)


def begin() -> None:
    """Call it at anything that may be the start of the first step."""
    global begun
    if begun:
        return
    begun = True
    # A rank that multiprocessing forked leaves through os._exit, past the handlers of atexit.
    multiprocessing.util.Finalize(None, _finish_process, exitpriority=0)
    atexit.register(_finish_process)
    if native.begin_training():
        _set_recording(True)


def is_watching_closely() -> bool:
    """Settings that are costly to see are looked for only in the first steps and in windows."""
    return state.recording or _steps_done < 2


@harmless
def _finish_process() -> None:
    global begun
    if not begun:
        return
    for listener in exit_listeners:
        listener()
    begun = False
    finder.job_ended()
    if state.recording:
        _set_recording(False)
    elif _steps_done:
        settings.write_all()
    native.finish_process()


def _forget_parent() -> None:
    global begun, finder, _steps_done
    begun, _steps_done = False, 0
    finder = StepFinder(_finish_step, _write_validation)
    state.recording = False
    state.training_thread = get_ident()
    settings.forget_writes()


def install() -> None:
    os.register_at_fork(after_in_child=_forget_parent)
