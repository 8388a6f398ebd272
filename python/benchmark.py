"""Times each Python call beside the command: python python/benchmark.py COMMAND FILE..."""

import subprocess
import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import wavesched

STRATEGIES = "source,auto"
CALLS: dict[str, tuple[Callable[[str], object], list[str]]] = {
    "schedule": (wavesched.schedule, ["-o", "-"]),
    "pressure": (wavesched.pressure, ["pressure", "--json"]),
    "explain": (wavesched.explain, ["explain", "--json"]),
    "report": (wavesched.report, ["report", "-o", "-"]),
    "compare": (
        partial(wavesched.compare, strategies=STRATEGIES),
        ["compare", "--json", "-s", STRATEGIES],
    ),
}


def best(work: Callable[[], object]) -> str:
    return f"{min(timeit.repeat(work, number=1, repeat=7)) * 1000:9.2f} ms"


def sums(size: int) -> wavesched.Region:
    region = wavesched.Region("gfx942")
    total = region.register(live_in=True, live_out=True)
    for _ in range(size // 2):
        term = region.register()
        region.add([term], unit="memory", latency=400, effect="load")
        region.add([total], [total, term])
    return region


def eager(node: wavesched.Candidate) -> tuple[int, int]:
    return node.stall, -node.critical_path


def main(command: str, *files: str) -> None:
    for file in files:
        for name, (call, words) in CALLS.items():
            line = [command, *words, file]
            quiet = subprocess.DEVNULL
            rust = best(partial(subprocess.run, line, stdout=quiet, stderr=quiet, check=True))
            print(f"{Path(file).name:40} {name:9} Python {best(partial(call, file))}  Rust {rust}")
    for size in (100, 10_000):
        region = sums(size)
        guided = partial(region.schedule, strategy="source", heuristic=eager)
        print(f"region of {size:6}: build {best(partial(sums, size))}", end="  ")
        print(f"schedule {best(region.schedule)}  with a Python heuristic {best(guided)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
