"""A temporary folder for data files and checkpoints, which goes when the process does."""

from __future__ import annotations

import atexit
import os
import shutil
import signal
import tempfile
from functools import lru_cache
from pathlib import Path


@lru_cache(maxsize=None)
def scratch_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="workload-"))
    owner = os.getpid()

    def remove() -> None:
        if os.getpid() == owner:  # forked loader workers inherit these handlers
            shutil.rmtree(folder, ignore_errors=True)

    def remove_and_end(number: int, _frame: object) -> None:
        # The workers end too, and the loader's handler for that would raise in the middle of this.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        remove()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    atexit.register(remove)
    signal.signal(signal.SIGTERM, remove_and_end)  # how launchers and schedulers end a job
    return folder
