"""Partial credit: the share of an exercise's weight that each point of its verdict earns."""

import math
from collections.abc import Mapping
from numbers import Real

from gpulab.errors import LessonError
from gpulab.teaching.verdict import Verdict


def check_shares(shares: Mapping[str, float], names: list[str]) -> None:
    if not isinstance(shares, Mapping) or not all(isinstance(each, Real) and each >= 0 for each in shares.values()):
        raise LessonError('partial_credit must map names to shares from 0 to 1, as in {"results": 0.5}.')
    for name in shares:
        if name not in names:
            raise LessonError(f"partial_credit names {name!r}, which this exercise does not test. Use one of {names}.")
    if (total := math.fsum(shares.values())) > 1 + 1e-9:
        raise LessonError(f"The shares of partial_credit add up to {total:g}, and may be 1 at most.")


def earned(shares: Mapping[str, float], verdict: Verdict) -> float:
    """All for a pass. Else the shares of the points that were reached and met."""
    if verdict.passed or not shares or not verdict.points:
        return int(verdict.passed)
    failed = {point.name for point in verdict.points if not point.passed}
    met = {"compiles", *(point.name for point in verdict.points)} - failed
    return min(round(math.fsum(share for name, share in shares.items() if name in met), 9), 1)
