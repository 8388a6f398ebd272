"""Turns the hook on and off, for this process and its children."""

from __future__ import annotations

import os
import re
import threading
from types import ModuleType

from . import _inductor, _summary
from ._hook import Hook
from ._settings import VARIABLE, Settings

OLDEST_TRITON = (3, 7)

_lock = threading.Lock()
_hook: Hook | None = None

os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def current() -> Settings | None:
    """The settings in force."""
    if _hook is None and (inherited := os.environ.get(VARIABLE)):
        return Settings.from_json(inherited)
    return _hook.settings if _hook else None


def turn(settings: Settings | None) -> None:
    """Puts `settings` in force, or none."""
    if settings:
        require_triton()
    changes = settings != current()
    attach(settings)
    if settings:
        os.environ[VARIABLE] = settings.to_json()
    else:
        os.environ.pop(VARIABLE, None)
    if changes:
        _inductor.follow(settings.cache_key if settings else None)


def attach(settings: Settings | None) -> None:
    """Replaces the hook in this process alone."""
    global _hook
    with _lock:
        if _hook:
            _hook.remove()
            _hook = None
        if settings:
            _summary.start()
            _hook = Hook(settings)


def is_recent(triton: ModuleType) -> bool:
    """Whether this Triton can resume a compile from MIR."""
    return tuple(map(int, re.findall(r"\d+", triton.__version__)[:2])) >= OLDEST_TRITON


def require_triton() -> None:
    """Imports Triton, or says why this one will not do."""
    needs = "wavesched.triton needs Triton {}.{} or later".format(*OLDEST_TRITON)
    try:
        import triton
    except ModuleNotFoundError as error:
        raise ImportError(f"{needs}: {error}", name="triton") from error
    if not is_recent(triton):
        raise ImportError(
            f"{needs}, and this is {triton.__version__}, which cannot take back a schedule",
            name="triton",
        )
