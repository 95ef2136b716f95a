"""Commands for handing out, writing and testing lessons."""

import argparse
import sys
from pathlib import Path
from typing import Any

from gpulab.errors import Error


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("refresh", help="re-run notebooks and save their outputs and pictures")
    parser.add_argument("paths", nargs="*", type=Path, default=[Path()], help="notebooks or folders (default: here)")
    parser.add_argument("--timeout", type=float, default=600, metavar="SECONDS", help="for each cell (default: 600)")
    parser.set_defaults(run=refresh)


def refresh(arguments: argparse.Namespace) -> int:
    from gpulab.teaching import notebooks
    from gpulab.teaching.refresh import refresh

    failures = 0
    for path in notebooks.find(arguments.paths):
        try:
            changed = refresh(path, cell_seconds=arguments.timeout)
            print(f"{path}: {'saved' if changed else 'unchanged'}", flush=True)
        except Error as error:
            print(f"gpulab: {error}", file=sys.stderr)
            failures += 1
    return 1 if failures else 0
