"""Two plain functions that mean something to the translator."""

from collections.abc import Callable
from typing import TypeVar

Function = TypeVar("Function", bound=Callable[..., object])

STEPS: set[Callable[..., object]] = set()


def step(function: Function) -> Function:
    """A helper that compiled loops may call."""
    STEPS.add(function)
    return function


def wrapped(number: int) -> int:
    """The low 64 bits, with a sign: all that compiled code keeps. For a hash that overflows on purpose."""
    return (number + 2**63) % 2**64 - 2**63
