"""What became of each kernel.

A kernel's record is part of Triton's metadata, so it is cached with the code. Records are gathered
in a file, which child processes add to.
"""

from __future__ import annotations

import atexit
import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, TypedDict

#: The record's name in `CompiledKernel.metadata`.
FIELD = "wavesched"
FILE_VARIABLE = "WAVESCHED_TRITON_RECORDS"


class Figures(TypedDict):
    """Facts of the final assembly. `waves` counts those that can run, and `cycles` are modelled."""

    waves: int
    vgprs: int
    agprs: int
    sgprs: int
    spilled_vgprs: int
    spilled_sgprs: int
    cycles: int


class Kernel(TypedDict):
    """One compiled kernel. Figures are None where the compile did not get that far."""

    name: str
    gpu: str
    #: The bytes of LDS at launch.
    lds: int | None
    #: The schedule that an autotune configuration named.
    schedule: str | None
    kept: Literal["wavesched", "triton"]
    reason: str
    #: Our route went wrong, as opposed to losing the comparison.
    failed: bool
    #: Opcodes that wavesched lacks. Nothing moved across them.
    unknown_opcodes: list[str]
    triton: Figures | None
    wavesched: Figures | None
    #: Triton's hash of the compile.
    hash: str


class Summary(list[Kernel]):
    """A list of plain dictionaries, which prints as a table."""

    def __repr__(self) -> str:
        if not self:
            return "wavesched has seen no kernel."
        heads = ["kernel", "GPU", "waves", "VGPRs", "SGPRs", "spills", "cycles", "kept"]
        rows = [heads, *map(_row, self)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, "Triton's -> wavesched's. Cycles are modelled, not timed."])


def _row(kernel: Kernel) -> list[str]:
    def cells(of: Figures | None) -> list[object]:
        if of is None:
            return ["?"] * 5
        vectors = f"{of['vgprs']}+{of['agprs']}" if of["agprs"] else of["vgprs"]
        spills = of["spilled_vgprs"] + of["spilled_sgprs"]
        return [of["waves"], vectors, of["sgprs"], spills, of["cycles"]]

    pairs = zip(cells(kernel["triton"]), cells(kernel["wavesched"]), strict=True)
    name = f"{kernel['name']} ({kernel['schedule']})" if kernel["schedule"] else kernel["name"]
    kept = kernel["kept"] if kernel["kept"] == "wavesched" else f"triton: {kernel['reason']}"
    if unknown := kernel["unknown_opcodes"]:
        kept += f" (nothing moved across {', '.join(unknown)})"
    return [name, kernel["gpu"], *(f"{theirs} -> {ours}" for theirs, ours in pairs), kept]


def summary() -> Summary:
    """Each kernel that was given to wavesched, with Triton's figures beside ours.

    It has those that came from Triton's cache, and those of child processes.
    """
    lines: list[str] = []
    with suppress(KeyError, FileNotFoundError):
        # What follows the last line break is still being written.
        *lines, _ = Path(os.environ[FILE_VARIABLE]).read_text().split("\n")
    return Summary({kernel["hash"]: kernel for kernel in map(json.loads, lines)}.values())


def start() -> None:
    """Makes the file, unless this process or its parent has."""
    if os.path.isfile(os.environ.get(FILE_VARIABLE, "")):
        return
    descriptor, path = tempfile.mkstemp(prefix="wavesched-", suffix=".jsonl")
    os.close(descriptor)
    os.environ[FILE_VARIABLE] = path
    owner = os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:
            Path(path).unlink(missing_ok=True)


def note(metadata: dict[str, Any]) -> None:
    """Adds the record of a compile that has one."""
    if FIELD not in metadata:
        return
    line = json.dumps({**metadata[FIELD], "hash": metadata["hash"]}) + "\n"
    # The file goes with the process that made it, and that must not fail a child's compile.
    with suppress(KeyError, OSError):
        descriptor = os.open(os.environ[FILE_VARIABLE], os.O_WRONLY | os.O_APPEND)
        with open(descriptor, "wb", buffering=0) as file:
            file.write(line.encode())
