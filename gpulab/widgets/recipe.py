"""How a KernelLab gets from where its controls stand to a kernel and a launch."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeGuard

from gpulab.errors import Error
from gpulab.frontends.cuda.lookup import bare_name
from gpulab.frontends.cuda.source import code_only
from gpulab.kernel import Kernel

TIMING_ONLY = ("device", "registers")  # settings that cannot change what a launch computes


class Settings:
    """The settings by name. One that is a function is worked out from the others when it is asked for."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = given

    def __getitem__(self, name: str) -> Any:
        value = self._given[name]
        if not is_function(value):
            return value
        return Settings({key: each for key, each in self._given.items() if key != name}).call(value)

    def call(self, function: Callable[..., Any], *leading: object) -> Any:
        """Call an author's function with the leading arguments, and then the settings that its parameters name."""
        parameters = list(inspect.signature(function).parameters.values())[len(leading) :]
        for each in parameters:
            if each.name not in self._given and each.default is each.empty and each.kind is not each.VAR_KEYWORD:
                raise Error(f"A function asks for {each.name!r}. It may ask for: {', '.join(self._given)}.")
        return function(*leading, **{each.name: self[each.name] for each in parameters if each.name in self._given})


def is_function(value: object) -> TypeGuard[Callable[..., Any]]:
    return callable(value) and not isinstance(value, type)


@dataclass(frozen=True, eq=False)
class Recipe:
    """What the lab's author gave."""

    original: str | Path | Kernel
    source: str  # the original's text
    kernel_name: str | None
    args: Sequence[Any] | Callable[..., Sequence[Any]]
    macros: Sequence[str]  # the settings that are defines
    given: Mapping[str, Any]  # every setting: a value, a function, or what became a control

    def at(self, positions: Mapping[str, Any]) -> Version:
        deciding = {name: value for name, value in positions.items() if name not in ("source", *TIMING_ONLY)}
        return Version(
            self, positions.get("source", self.source), repr(deciding), Settings({**self.given, **positions})
        )


@dataclass(frozen=True)
class Version:
    """A source and its launch. Two are equal if they would compute the same."""

    recipe: Recipe
    source: str
    positions: str
    settings: Settings = field(compare=False)

    @property
    def is_edited(self) -> bool:
        return self.source != self.recipe.source

    @property
    def launch(self) -> dict[str, Any]:
        """The arguments of the kernel's methods, by name."""
        args = self.settings.call(self.recipe.args) if callable(self.recipe.args) else self.recipe.args
        return {"args": args, **{name: self.settings[name] for name in ("grid", "block", "shared_bytes")}}

    @cached_property
    def kernel(self) -> Kernel:
        """The source, with the headers and the __constant__ variables of the kernel that was given."""
        original, name = self.recipe.original, self.recipe.kernel_name
        if name and self.is_edited and not re.search(rf"\b{re.escape(bare_name(name))}\s*\(", code_only(self.source)):
            name = None  # the student has renamed it
        defines = {macro: self.settings[macro] for macro in self.recipe.macros}
        build = (self.source, name, defines, self.settings["max_registers"])
        if isinstance(original, Path):
            return Kernel(*build, include_dirs=[original.parent], filename=original.name)
        if not isinstance(original, Kernel):
            return Kernel(*build)
        kernel = original._variant(*build)
        for variable in kernel.variables.keys() & original.variables.keys():
            if kernel.variables[variable].shape == original.variables[variable].shape:
                kernel.variables[variable] = original.variables[variable]
        return kernel
