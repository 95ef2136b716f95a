"""The `--timeout` option of the commands that run notebooks."""

import argparse
from contextlib import suppress

MOST_SECONDS = 86_400


def add_timeout(parser: argparse.ArgumentParser, seconds: int, what: str) -> None:
    parser.add_argument("--timeout", type=_seconds, default=seconds, metavar="SECONDS", help=f"for {what} ({seconds})")


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= MOST_SECONDS:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds, above 0 and up to {MOST_SECONDS}")
