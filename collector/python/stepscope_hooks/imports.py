"""Runs code just after the job imports a module, without importing it on the job's behalf."""

from __future__ import annotations

import sys

# Importing typing would slow the start of every Python in the job.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any, Callable

_callbacks: dict[str, list[Callable[[Any], None]]] = {}


class _NotifyingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for callback in _callbacks.pop(name, []):
            callback(module)


class _Finder:
    def __init__(self) -> None:
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in _callbacks or name in self._searching:
            return None
        import importlib.util

        self._searching.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching.discard(name)
        if spec is None or not hasattr(spec.loader, "exec_module"):
            return None
        spec.loader = _NotifyingLoader(spec.loader)
        found: ModuleSpec = spec
        return found


_finder = _Finder()


def when_imported(name: str, callback: Callable[[Any], None]) -> None:
    """Calls `callback` with the module: now if it is loaded, or else once it is."""
    if name in sys.modules:
        callback(sys.modules[name])
        return
    _callbacks.setdefault(name, []).append(callback)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
