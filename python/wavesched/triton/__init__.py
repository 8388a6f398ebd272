"""Schedules Triton's kernels for AMD GPUs.

    import wavesched.triton
    wavesched.triton.enable()

Importing this module does not import Triton.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from . import _switch
from ._autotune import with_schedules
from ._settings import Settings
from ._summary import Figures, Kernel, Summary, summary

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .._options import SchedulerOptions

__all__ = [
    "Figures",
    "Kernel",
    "Summary",
    "disable",
    "enable",
    "enabled",
    "summary",
    "with_schedules",
]


def enable(
    *,
    kernels: str | Iterable[str] = "*",
    skip: str | Iterable[str] = (),
    **options: Unpack[SchedulerOptions],
) -> None:
    """Schedules every AMD kernel that Triton compiles from here on.

    It holds for all threads, and for the Python processes that this one starts. A second call
    replaces the first one's settings.

    Args:
        kernels: The names of the kernels to schedule, as shell patterns such as `"*attn*"`.
        skip: The names of kernels to leave to Triton all the same.
        options: See `wavesched.SchedulerOptions`.

    Raises:
        ImportError: Triton is missing, or older than 3.7.
        Error: An option does not exist, or does not take its value.
    """
    _switch.turn(Settings.checked(options, kernels, skip))


def disable() -> None:
    """Goes back to Triton's own code, and to the hook that was set before `enable`."""
    _switch.turn(None)


@contextmanager
def enabled(
    *,
    kernels: str | Iterable[str] = "*",
    skip: str | Iterable[str] = (),
    **options: Unpack[SchedulerOptions],
) -> Iterator[None]:
    """Like `enable`, for all threads, until the `with` block ends.

    Triton looks a kernel up at each launch, so only launches inside the block run our code.
    """
    before = _switch.current()
    enable(kernels=kernels, skip=skip, **options)
    try:
        yield
    finally:
        _switch.turn(before)
