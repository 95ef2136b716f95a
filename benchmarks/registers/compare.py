"""Sets the estimates of registers and spills against nvcc's counts for the H100. It needs nvcc, but no GPU.

python benchmarks/registers/compare.py [--list]

Held-out kernels are shown only as a whole, so that they never guide a change. The first run takes a few minutes.
"""

import argparse
import math
import random
from collections.abc import Iterator, Sequence
from statistics import mean, median
from typing import NamedTuple

from cases import cases
from oracle import Counts, ask_nvcc, counts

import gpulab
from gpulab import silicon
from gpulab.frontends import Build
from gpulab.frontends.cuda import compile_source, find_kernel
from gpulab.launch import static_shared_bytes
from gpulab.silicon.library import UNSEEN_SETS
from gpulab.timing.lowering import lower

H100 = gpulab.device("H100")
CAPS = (24, 32, 40, 48, 64, 80, 96, 128, 168)
KERNELS_A_FILE = 12
SPILL_FACTOR = 1.5
TARGETS = "Targets: blocks per SM 95%, spilled bytes 90%"


class Question(NamedTuple):
    group: str
    label: str
    build: Build
    threads: int
    cap: int | None
    real: Counts


class Answer(NamedTuple):
    question: Question
    registers: int
    spill_bytes: int

    def has_right_blocks(self) -> bool:
        shared_bytes, counted = (
            static_shared_bytes(*self.question.build),
            (self.registers, self.question.real.registers),
        )
        ours, theirs = (gpulab.occupancy(H100, self.question.threads, each, shared_bytes) for each in counted)
        return ours.blocks_per_sm == theirs.blocks_per_sm

    def has_right_spills(self) -> bool:
        real_bytes = self.question.real.spill_bytes
        return real_bytes / SPILL_FACTOR <= self.spill_bytes <= real_bytes * SPILL_FACTOR


def generated() -> Iterator[Question]:
    """Each kernel with no cap. One without __launch_bounds__ also gets a cap under its need, and one of any size."""
    every = cases()
    real = {None: ask_nvcc(every, None)}
    caps: dict[str, set[int]] = {case.name: set() for case in every}
    for case in (case for case in every if not case.is_bounded):
        chance, need = random.Random(case.name), real[None][case.name].registers
        tight = [cap for cap in CAPS if 0.4 * need <= cap < need]
        caps[case.name] = {chance.choice(CAPS), *chance.sample(tight, min(len(tight), 1))}
    real |= {cap: ask_nvcc([case for case in every if cap in caps[case.name]], cap) for cap in CAPS}
    for first in range(0, len(every), KERNELS_A_FILE):
        some = every[first : first + KERNELS_A_FILE]
        program = compile_source("".join(case.source for case in some), time_limit_seconds=600)
        for case in some:
            build, group = Build(program, find_kernel(program, case.name)), "held out" if case.held_out else "tuned on"
            for cap in (None, *sorted(caps[case.name])):
                yield Question(f"generated, {group}", case.label, build, case.threads, cap, real[cap][case.name])


def measured() -> Iterator[Question]:
    """The measured sets hold nvcc's counts too. Each build of a kernel counts once for each size of block."""
    seen = set()
    for name in silicon.SETS:
        for each in silicon.measured(name, "H100") or silicon.measured(name, "H200"):
            launch, threads = each.launch, math.prod(each.launch.block)
            program = compile_source(launch.source, name=launch.kernel, defines=launch.defines)
            build = Build(program, find_kernel(program, launch.kernel))
            if (key := (build.entry, threads, launch.max_registers)) not in seen:
                seen.add(key)
                real = counts(each.registers, each.stack_bytes, each.spill_store_bytes or 0, each.spill_load_bytes or 0)
                group = "measured, held out" if name in UNSEEN_SETS else "measured, tuned on"
                yield Question(group, launch.id, build, threads, launch.max_registers, real)


def answer(question: Question) -> Answer:
    machine = lower(*question.build, H100, question.cap, None)
    return Answer(question, machine.registers, 4 * machine.spill_words)


def summary(answers: Sequence[Answer]) -> str:
    def share(verdicts: Sequence[bool]) -> str:
        return f"{mean(verdicts):4.0%} of {len(verdicts):<4}" if verdicts else " " * 12

    spilling = [each for each in answers if each.question.real.spill_bytes]
    uncapped = [each for each in answers if not each.question.cap]
    return "  ".join(
        (
            share([each.has_right_blocks() for each in answers]),
            share([each.has_right_blocks() for each in uncapped]),
            f"{median(abs(each.registers - each.question.real.registers) for each in uncapped):^12g}",
            share([each.has_right_spills() for each in spilling]),
            share([each.has_right_spills() for each in spilling if each.question.real.spill_bytes >= 64]),
            share([not each.spill_bytes for each in answers if not each.question.real.spill_bytes]),
        )
    )


def show(answers: Sequence[Answer], with_list: bool) -> None:
    for each in answers if with_list else ():
        question = each.question
        if "held out" not in question.group and not (each.has_right_blocks() and each.has_right_spills()):
            ours, real = f"{each.registers}+{each.spill_bytes}", "{}+{}".format(*question.real)
            print(f"{question.label:84} cap {question.cap!s:4} {ours:>8} for {real}")
    columns = ("Blocks per SM", "with no cap", "median error", "Spilled bytes", "of 64 or more", "None, if none")
    print(" " * 21 + "".join(f"{column:14}" for column in columns))
    for group in sorted({each.question.group for each in answers}):
        print(f"{group:20}", summary([each for each in answers if each.question.group == group]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--list", action="store_true", help="also print the misses among the kernels that are tuned on")
    options = parser.parse_args()
    show([answer(question) for question in (*generated(), *measured())], options.list)
    print(TARGETS)
