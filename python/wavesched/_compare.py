"""Several ways to schedule, side by side."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._native import Error
from ._options import Code, InputOptions, text_or_path

if TYPE_CHECKING:
    from typing_extensions import Unpack


def compare(
    code: Code | Iterable[Code],
    strategies: str | Iterable[str] = (),
    *,
    with_llc: bool = False,
    **options: Unpack[InputOptions],
) -> dict[str, Any]:
    """Each contender's figures on each function, and their means: `compare --json`.

    Args:
        code: MIR text, a file or a folder, or several of them.
        strategies: The contenders, the baseline first, such as `["source", "auto+max"]`.
            By default, every strategy.
        with_llc: Add LLVM's strategies, and take registers and spills from llc's allocator.

    Returns:
        Inputs that could not be compared are listed under `failed`.

    Raises:
        Error: An option is wrong, or no input could be compared.
    """
    codes = [code] if isinstance(code, str | os.PathLike) else code
    names = [strategies] if isinstance(strategies, str) else strategies
    words = ["--json", *(f"--strategies={name}" for name in names), *_words(options)]
    words += ["--with-llc"] * with_llc
    with tempfile.TemporaryDirectory() as folder:
        paths = [_as_file(each, Path(folder, f"text-{at}.mir")) for at, each in enumerate(codes)]
        # With LLVM this can take hours, and Ctrl-C stops a process at once.
        command = [sys.executable, "-m", "wavesched", "compare", *words, "--", *map(str, paths)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    output, messages = (text.replace(folder + os.sep, "") for text in (done.stdout, done.stderr))
    result: dict[str, Any] = json.loads(output or "{}")
    if done.returncode and not result.get("functions"):
        raise Error(messages.removeprefix("error: ").partition("\n")[0])
    return result


def _words(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if name not in InputOptions.__annotations__:
            raise TypeError(f"compare() got an unexpected keyword argument {name!r}")
        if name in ("functions", "regions"):
            values = [value] if isinstance(value, str) else value
            yield from (f"--{name.removesuffix('s')}={each}" for each in values)
        elif value is not None:
            yield f"--{name.replace('_', '-')}={value}"


def _as_file(code: Code, spare: Path) -> Path:
    found = text_or_path(code)
    if isinstance(found, Path):
        return found
    spare.write_text(found, encoding="utf-8")
    return spare
