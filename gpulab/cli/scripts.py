"""`gpulab run`, `check` and `profile`, for a Python script or module."""

import argparse
import contextlib
import functools
import sys
from collections.abc import Callable
from typing import TypeVar

from gpulab.emulation.scripts import run_module, run_script
from gpulab.emulation.session import Emulation
from gpulab.errors import Error
from gpulab.host.programs import SAMPLE_NOTICE
from gpulab.host.results import ProgramRun
from gpulab.host.runtime.context import Settings

T = TypeVar("T")


def run_python(options: argparse.Namespace, settings: Settings) -> ProgramRun:
    if settings.compiler != "clang":
        raise Error(f"--compiler {settings.compiler} is for CUDA source. A Python kernel has its library's compiler.")
    script = None if options.module else next(each for each in options.nvcc_words if each.lower().endswith(".py"))
    if others := [each for each in options.nvcc_words if each is not script]:
        raise Error(f"{others[0]} is no option for a Python program. Put the program's own arguments after --.")
    later: list[Callable[[], object]] = []

    def when_visible(show: Callable[[T], object]) -> Callable[[T], object]:
        """A test runner hides what is printed while it runs."""
        return (lambda what: later.append(functools.partial(show, what))) if options.module else show

    emulation = Emulation(
        settings.device,
        check=settings.check,
        sample=settings.sample,
        wants_profile=settings.wants_profile,
        on_launch=when_visible(settings.on_launch),
        say=when_visible(settings.say),
    )
    try:
        with contextlib.redirect_stdout(sys.stderr if getattr(options, "json", None) == "-" else sys.stdout):
            if script:
                run = run_script(script, options.arguments, emulation)
            else:
                run = run_module(options.module, options.arguments, emulation)
    finally:
        for show in later:
            show()
    if settings.sample:
        settings.say(SAMPLE_NOTICE)
    return run
