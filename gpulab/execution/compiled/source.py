"""A kernel as one file of C: what runtime/ has ready, the functions that the kernel calls, and its stops."""

import functools
from dataclasses import dataclass
from pathlib import Path

from gpulab.execution.compiled import printing
from gpulab.execution.compiled.instructions.floats import IMPORTS
from gpulab.execution.compiled.instructions.memory import Sites
from gpulab.execution.compiled.origins import Accesses
from gpulab.execution.compiled.regions import cut, is_collective
from gpulab.execution.compiled.statements import Statements
from gpulab.execution.compiled.stops import Stops
from gpulab.execution.compiled.values import NotCompiled, Values
from gpulab.launch import Launch
from gpulab.ptx.value_flow import instructions_in

RUNTIME = Path(__file__).with_name("runtime")
MOST_INSTRUCTIONS = 30_000  # past this, clang takes minutes
END_OF_AVX2 = "#ifdef __x86_64__\n#pragma clang attribute pop\n#endif\n"  # it begins in numbers.h
VECTOR_WIDTHS = (32, 16, 8)


@dataclass(frozen=True)
class Source:
    text: str
    accesses: Accesses
    granule_bytes: int  # the unit in which cores record what they touch
    polls: bool  # threads may wait for each other in a loop


def vector_width(launch: Launch) -> int:
    """How many lanes run as one vector: they must be neighbours in x. 0 is none, and 1 a thread alone in its block."""
    fitting = (width for width in VECTOR_WIDTHS if launch.block[0] % width == 0)
    return next(fitting, int(launch.block_threads == 1))


def translate(launch: Launch, *more_runtime: str) -> Source:
    """It serves every launch of the kernel with the same slots (origins.py) and the same vector width."""
    functions, width = launch.program.reachable(launch.entry.function), vector_width(launch)
    if sum(len(instructions_in(function.blocks)) for function in functions) > MOST_INSTRUCTIONS:
        raise NotCompiled(f"it has more than {MOST_INSTRUCTIONS:,} instructions")
    sites = Sites(Accesses(launch))
    kernel, *callees = (Statements(launch, functions, sites, Values(launch, function)) for function in functions)
    stops = Stops(kernel, width)
    code = [f"static int function{number}(CALL_PARAMETERS);" for number in range(1, len(functions))]
    code += [*map(_callee, callees), *stops.functions()]
    settings = {
        "WIDTH": 1 if stops.vectors is None else width,
        "STOPS": len(stops.regions),
        "SITES": sites.count + 1,
        "SLOTS": len(sites.accesses.origins),
        "GRANULE_BYTES": sites.smallest_store_bytes,
        "FRAME_BYTES": kernel.values.layout.size_bytes,
        "SAVED_REGISTERS": stops.members(stops.saved, "[WIDTH]"),
        "UNIFORM_REGISTERS": stops.members(stops.uniform),
        "IMPORTS": " ".join(f"{declaration};" for declaration in IMPORTS.values()),
    }
    text = [f"#define {name} {value}" for name, value in settings.items()]
    text += [*map(_runtime, ("numbers", "maths", "memory", "warps", "vectors")), *code]
    text += [*map(_runtime, ("blocks", *more_runtime)), END_OF_AVX2]
    return Source("\n".join(text), sites.accesses, sites.smallest_store_bytes, sites.polls)


@functools.cache
def _runtime(name: str) -> str:
    return (RUNTIME / f"{name}.h").read_text(encoding="utf-8")


def _callee(writer: Statements) -> str:
    """One thread runs it from start to end, so it cannot hold anything that needs the others."""
    function, accesses = writer.values.function, writer.sites.accesses
    blocks = printing.with_places(writer.values, writer.functions)
    code = instructions_in(blocks)
    for instruction in code:
        is_volatile = any(each.is_volatile and each.space != "global" for each in accesses[instruction])
        if is_collective(instruction) or is_volatile or instruction.opcode == "exit":
            raise NotCompiled.at(instruction, "other threads, in a function that is not inlined")
    *pieces, end = cut(blocks, function.loops, accesses, in_step=False)
    return "\n".join(
        [
            f"static int function{writer.functions.index(function)}(CALL_PARAMETERS) {{",
            f"ENTER_CALL({writer.values.layout.size_bytes}, {len(pieces[0].instructions)});",
            writer.arrays(code),
            *(f"{writer.declaration(name)} = 0;" for name in sorted(writer.registers(code))),
            *(writer.piece(piece, writer.goto) for piece in pieces),
            f"{writer.label}{end.index}: block->call_steps = steps; return OK;\n}}",
        ]
    )
