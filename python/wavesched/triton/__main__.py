"""Runs a Python program with its Triton kernels scheduled by wavesched."""

from __future__ import annotations

import argparse
import os
import runpy
import sys

from . import enable, summary


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m wavesched.triton", description=__doc__)
    add = parser.add_argument
    add("--kernels", action="append", metavar="PATTERN", help="only these; may be repeated")
    add("--skip", action="append", metavar="PATTERN", help="not these; may be repeated")
    add("--strategy", help="how orders are made")
    add("--effort", help="fast, default or max")
    add("--objective", help="throughput or occupancy")
    add("--waves", metavar="N", help="aim at this many waves on each SIMD")
    add("--no-remat", dest="rematerialize", action="store_const", const=False, help="only reorder")
    add("--summary", action="store_true", help="list the kernels on standard error at the end")
    add("-m", dest="is_module", action="store_true", help="the program is a module's name")
    add("program", nargs=argparse.REMAINDER, help="the program, and its own arguments")
    return parser


def main() -> None:
    parser = _parser()
    given = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
    words, is_module, wants_summary = map(given.pop, ["program", "is_module", "summary"])
    if not words:
        parser.error("name the program to run")
    if not is_module:
        if not os.path.exists(words[0]):
            parser.error(f"there is no file `{words[0]}`")
        if sys.path[0] == os.getcwd():
            sys.path[0] = os.path.dirname(os.path.realpath(words[0]))
    try:
        enable(**given)
    except (ImportError, ValueError) as error:
        parser.error(str(error))
    sys.argv = words
    try:
        if is_module:
            runpy.run_module(words[0], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(words[0], run_name="__main__")
    finally:
        if wants_summary:
            print(summary(), file=sys.stderr)


if __name__ == "__main__":
    main()
