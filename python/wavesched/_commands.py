"""The commands that the wheel installs."""

import signal
import sys
from collections.abc import Callable

from . import _native


def _run(command: Callable[[list[str]], int]) -> int:
    # Python's own handler would only run once the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return command(sys.argv)


def schedule_region() -> int:
    """Runs `schedule-region`."""
    return _run(_native.schedule_region)


def wavesched_cc() -> int:
    """Runs `wavesched-cc`."""
    return _run(_native.wavesched_cc)
