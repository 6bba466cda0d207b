"""Starts stepscope's hooks, then runs the sitecustomize that this file hides.

Every Python that the job starts loads this file, so it has to parse in all of them.
"""

import os
import sys

# Settings come first, so that the collector sees the job as they leave it.
if sys.version_info >= (3, 8) and "STEPSCOPE_SETTINGS" in os.environ:
    import stepscope_hooks.tuning

    stepscope_hooks.tuning.install()

if sys.version_info >= (3, 8) and "STEPSCOPE_LIBRARY" in os.environ:
    __import__("stepscope_hooks").install()

_folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]
_self = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    if "sitecustomize" not in str(error):
        raise
finally:
    sys.modules.setdefault("sitecustomize", _self)
