"""The functions that Triton calls."""

from __future__ import annotations

import threading
from typing import Any

from . import _summary
from ._settings import Settings
from ._stages import Stages


class Hook:
    """Triton's hook for stages and its listener. Each passes the call on to the one before it."""

    def __init__(self, settings: Settings) -> None:
        from triton import knobs

        #: None once removed. A later hook of someone else's may still call this one.
        self.settings: Settings | None = settings
        self._thread = threading.local()
        self._earlier_hook = knobs.runtime.add_stages_inspection_hook
        self._earlier_listener = knobs.compilation.listener
        knobs.runtime.add_stages_inspection_hook = self
        knobs.compilation.listener = self._listen

    def remove(self) -> None:
        from triton import knobs

        self.settings = None
        if knobs.runtime.add_stages_inspection_hook is self:
            knobs.runtime.add_stages_inspection_hook = self._earlier_hook
        if knobs.compilation.listener == self._listen:
            knobs.compilation.listener = self._earlier_listener

    def __call__(self, *arguments: Any) -> Any:
        """Changes a compile's stages. Without arguments, gives its part of the cache key."""
        if not any(arguments):
            return self._cache_key()
        _, stages, options, *_ = arguments
        # A compile that made its key before `enable` would cache our code as Triton's.
        if self.settings and hasattr(self._thread, "has_key") and "amdgcn" in stages:
            Stages(self.settings, options).replace_in(stages)
        # The other hook goes last, so that it can wrap or replace our stages as it would Triton's.
        return self._earlier_hook and self._earlier_hook(*arguments)

    def _cache_key(self) -> tuple[str, str]:
        """Triton asks at every launch."""
        key, digest = self._earlier_hook() if self._earlier_hook else ("", "")
        if not (settings := self.settings):
            return key, digest
        self._thread.has_key = True
        return key + settings.cache_key, f"{digest}{settings.cache_key}"

    def _listen(self, **event: Any) -> None:
        """Hears of each compile, also of those that the cache answers."""
        if self.settings:
            _summary.note(event["metadata"])
        if self._earlier_listener:
            self._earlier_listener(**event)
