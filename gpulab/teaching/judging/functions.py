"""An author's functions: each takes, by name, whichever values it needs."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from gpulab.errors import LessonError
from gpulab.teaching.verdict import Point

Values = Mapping[str, Any]
Rules = Mapping[str, Callable[..., object]]  # a condition in words, and its test


def call_with(function: Callable[..., Any], known: Values) -> Any:
    """Call an author's function with the values that its parameters name."""
    parameters = inspect.signature(function).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return function(**known)
    for parameter in parameters:
        if parameter.name not in known and parameter.default is parameter.empty:
            raise LessonError(f"A function of this exercise asks for {parameter.name!r}. It may have {list(known)}.")
    return function(**{parameter.name: known[parameter.name] for parameter in parameters if parameter.name in known})


def names_asked_by(function: Callable[..., object]) -> set[str]:
    return set(inspect.signature(function).parameters)


def check_rules(rules: object) -> None:
    if not isinstance(rules, Mapping) or not all(map(callable, rules.values())):
        raise LessonError("rules must map each condition, in words, to a function that tests it.")


def rule_point(words: str, met: object) -> Point:
    return Point(words, bool(met), words if met else f"Not met: {words}")
