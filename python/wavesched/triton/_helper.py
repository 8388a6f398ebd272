"""Does our part of a compile in a process of its own, while Triton does its usual one.

Stopping and resuming a compile sets options that are global to LLVM, which would spoil compiles
on other threads. And LLVM ends the process on input that it does not like.
"""

from __future__ import annotations

import atexit
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection, Pipe

from . import _backend
from ._job import Job, Result
from ._settings import VARIABLE

_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(sys.argv[1])"


class HelperError(Exception):
    """The helper gave no result."""


class _Helper:
    """A process that serves one compile at a time, and is kept for the next."""

    def __init__(self, state: object) -> None:
        self._state = state
        self._connection, theirs = Pipe()
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), *map(str, sys.path)],
                env={name: value for name, value in os.environ.items() if name != VARIABLE},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._messages,
                stderr=self._messages,
                # Ctrl-C is for the user's program. This process ends when the connection does.
                start_new_session=True,
            )

    def suits(self, state: object) -> bool:
        return self._state == state and self._process.poll() is None

    def run(self, job: Job, plain: Callable[[], str]) -> Result:
        try:
            self._connection.send(job)
            self._connection.send(plain())
            result: Result = self._connection.recv()
        except (EOFError, ConnectionError):
            raise HelperError(self._last_words()) from None
        self._messages.seek(0)
        self._messages.truncate()
        return result

    def _last_words(self) -> str:
        status = self._process.wait()
        self._messages.seek(0)
        lines = self._messages.read().decode(errors="replace").splitlines()
        errors = [line for line in lines if "error" in line.lower()]
        return (errors or lines[-1:] or [f"the helper process ended with {status}"])[0].strip()

    def close(self) -> None:
        self._connection.close()
        self._messages.close()
        # In a forked child this does nothing: `Popen` finds that the process is not its own.
        self._process.kill()
        self._process.wait()


_idle: list[_Helper] = []


def _take(target: _backend.Target) -> _Helper:
    # LLVM keeps the flags that it has been given, and a process its environment.
    state = (target.flags, _backend.environment())
    with suppress(IndexError):
        while not (helper := _idle.pop()).suits(state):
            helper.close()
        return helper
    return _Helper(state)


def warm_up(target: _backend.Target) -> None:
    """Has a process ready by the time that Triton has made LLVM IR."""
    _idle.append(_take(target))


def run(job: Job, plain: Callable[[], str]) -> Result:
    """Starts `job`, calls `plain` for Triton's own assembly meanwhile, and waits for the result."""
    helper = _take(job.target)
    try:
        result = helper.run(job, plain)
    except BaseException:
        # An answer may still be on its way.
        helper.close()
        raise
    _idle.append(helper)
    return result


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()


os.register_at_fork(after_in_child=_close_idle)


def serve(descriptor: str) -> None:
    """The process's main function. Any failure ends it, with the cause on standard error."""
    sys.tracebacklimit = 0
    _backend.prepare()
    with Connection(int(descriptor)) as connection, suppress(EOFError):
        while True:
            job, plain = connection.recv(), cache(connection.recv)
            result = job.run(plain)
            plain()  # It is sent even if the job did not need it.
            connection.send(result)
