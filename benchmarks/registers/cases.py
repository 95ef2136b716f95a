"""Hundreds of kernels to count the registers of: variants of those in kernels/, and random programs.

In kernels/, a line such as `//// product  REAL=float|double  TM,TN=4,4|8,8` starts a kernel and lists the values of its
macros. A kernel that is marked `held_out` is held out with all its variants, and so is every third random program.
"""

import itertools
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

KERNELS = Path(__file__).with_name("kernels")
VARIANTS = 6  # of each kernel, at most
RANDOM_PROGRAMS = 48
BOUNDED_SHARE = 0.25  # of the kernels have __launch_bounds__


@dataclass(frozen=True)
class Case:
    name: str  # of the kernel
    label: str
    source: str
    threads: int
    is_bounded: bool
    held_out: bool


def cases() -> list[Case]:
    return [*(case for path in sorted(KERNELS.glob("*.cu")) for case in _variants(path)), *_random_programs()]


def _variants(path: Path) -> Iterator[Case]:
    for family in path.read_text().split("//// ")[1:]:
        heading, _, code = family.partition("\n")
        name, *words = heading.split()
        choices = [
            [tuple(zip(macros.split(","), values.split(","), strict=True)) for values in options.split("|")]
            for macros, options in (word.split("=") for word in words if "=" in word)
        ]
        chance = random.Random(name)
        settings = list(itertools.product(*choices))
        chance.shuffle(settings)
        for number, setting in enumerate(list(dict.fromkeys(settings))[:VARIANTS]):
            macros = dict(pair for group in setting for pair in group)
            yield _case(f"{name}_{number}", code, macros, "held_out" in words, chance)


def _case(name: str, code: str, macros: dict[str, str], held_out: bool, chance: random.Random) -> Case:
    threads, bounds = int(macros["THREADS"]), ""
    if chance.random() < BOUNDED_SHARE:
        blocks = chance.choice([0, 0, *(count for count in (1, 2, 3, 4, 6, 8) if count * threads <= 2048)])
        bounds = f"__launch_bounds__({threads}, {blocks})" if blocks else f"__launch_bounds__({threads})"
    words = {**macros, "KERNEL": f"{bounds} {name}"}
    source = 'extern "C" ' + re.sub(r"\w+", lambda word: words.get(word[0], word[0]), code)
    label = " ".join([name, *(f"{macro}={value}" for macro, value in macros.items()), bounds])
    return Case(name, label.strip(), source, threads, bool(bounds), held_out)


def _random_programs() -> Iterator[Case]:
    for number in range(RANDOM_PROGRAMS):
        chance = random.Random(number)
        macros = {"REAL": chance.choice(["float", "float", "double", "int"]), "THREADS": chance.choice(["128", "256"])}
        yield _case(f"random_{number}", _random_program(chance, macros["REAL"]), macros, number % 3 == 2, chance)


def _random_program(chance: random.Random, kind: str) -> str:
    """Loads some values, stirs them in a few stretches of code or loops, and stores them."""
    values = [f"v{number}" for number in range(chance.choice([4, 8, 12, 18, 26, 36, 50, 70]))]
    plain = ["{0} * {1} + {2}", "{0} + {1} * 3", "{0} - {1} * {2}", "max({0}, {1}) + {2}"]
    extras = [
        "{0} + in[t + (s + {k}) * n]",
        "{0} + {1} * tile[(threadIdx.x + {k}) % THREADS]",
        "{1} > {2} ? {0} : {1} + 1",
        "{0} + __shfl_xor_sync(~0u, {1}, 1)",
        *(
            ["{0} ^ ({1} >> 3)", "{0} + {1} / n"]
            if kind == "int"
            else ["{0} + sqrt({1})", "{0} / {1}", "{0} * exp({1})"]
        ),
    ]
    forms = 3 * plain + chance.sample(extras, chance.randrange(4))
    lines = [f"REAL {value} = in[t + {number} * n];" for number, value in enumerate(values)]
    lines += ["__shared__ REAL tile[THREADS];", "tile[threadIdx.x] = v0;", "__syncthreads();"]
    for _ in range(chance.randint(1, 3)):
        busy = chance.sample(values, max(3, round(len(values) * chance.choice([0.3, 0.6, 1]))))
        lines.append(
            chance.choice(3 * ["for (int s = 0; s < steps; ++s) {"] + ["{ int s = steps;", "if (int s = t & 3) {"])
        )
        for target in busy:
            operands = target, *chance.sample(busy, 2)
            lines.append(f"{target} = {chance.choice(forms).format(*operands, k=chance.randrange(40))};")
        lines.append("}")
    if chance.random() < 0.5:
        lines += [f"out[t + {number} * n] = {value};" for number, value in enumerate(values)]
    else:
        lines.append(f"out[t] = {' + '.join(values)};")
    start = ["__global__ void KERNEL(const REAL* in, REAL* out, int n, int steps) {"]
    return "\n".join([*start, "int t = blockIdx.x * blockDim.x + threadIdx.x;", *lines, "}\n"])
