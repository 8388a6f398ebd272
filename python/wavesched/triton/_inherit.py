"""Sets the hook in a child process, once that imports Triton. `wavesched-triton.pth` imports this."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from . import _switch


class _TritonWatcher:
    """An import finder. Most children never need Triton, which is slow to import."""

    def __init__(self) -> None:
        self._searching = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "triton" or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_attach(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name and _switch.is_recent(module):
                    _switch.attach(_switch.current())

            spec.loader.exec_module = execute_and_attach  # type: ignore[method-assign]
        return spec


sys.meta_path.insert(0, _TritonWatcher())
