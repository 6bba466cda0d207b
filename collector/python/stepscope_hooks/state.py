"""What all hooks share about this process."""

from __future__ import annotations

from threading import get_ident
from typing import Callable

# The hooks failed, and do nothing more.
broken = False
# Events are kept: in a window, and for a step before it.
recording = False
# The training thread is inside a forward, a backward, a loader or a compilation, so that the
# modules, backward passes and loaders within are not its loop's.
busy = False
# The job is capturing a CUDA graph: nothing runs, and nothing may synchronise.
capturing = False
# Dynamo has compiled something, and what it compiles calls no hook.
has_compiled = False
training_thread = get_ident()

# Called with True as recording starts, and with False as it stops.
recording_listeners: list[Callable[[bool], None]] = []


def is_in_loop() -> bool:
    """Whether a call made now is the training loop's own."""
    return not (busy or capturing) and get_ident() == training_thread
