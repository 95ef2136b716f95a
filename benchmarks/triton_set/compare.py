"""gpulab's times for the Triton kernels, beside those that measure.py took on an H100."""

import json
import statistics
from pathlib import Path

from cases import WITH_DOT, WITHOUT_DOT, Array

import gpulab

TARGET = 0.15  # for the median error


def lazy(argument: object) -> object:
    if not isinstance(argument, Array):
        return argument
    return gpulab.LazyArray(
        argument.size, argument.dtype, lambda i: i * 7919 % argument.below if argument.below else 0.5
    )


def main() -> None:
    measured = json.loads(Path(__file__).with_name("h100.json").read_text())["microseconds"]
    for title, cases in (("Without tl.dot", WITHOUT_DOT), ("With tl.dot", WITH_DOT)):
        errors, inside = [], 0
        for name, (function, grid, args, defines) in cases.items():
            profile = gpulab.Kernel(function, defines=defines).profile(grid, None, list(map(lazy, args)))
            (low, high), real = profile.seconds_range, measured[name] / 1e6
            errors.append(abs(error := profile.seconds / real - 1))
            inside += low <= real <= high
            caveats = " ".join(profile.caveats)
            print(f"{name:20} {real * 1e6:7.1f} µs real {profile.seconds * 1e6:7.1f} simulated {error:+5.0%} {caveats}")
        print(
            f"{title}: median error {statistics.median(errors):.1%} (target {TARGET:.0%}), worst {max(errors):.0%}, "
            f"{inside} of {len(cases)} within their range\n"
        )


if __name__ == "__main__":
    main()
