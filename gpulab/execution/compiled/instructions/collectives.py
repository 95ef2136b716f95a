"""What threads do together: barriers, shuffles, votes and tensor-core instructions.

For a warp's instruction, the lanes that are `present` first put their inputs in the arrays in0, in1, ... Then some
statements run once for the warp, and each lane takes its results.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpulab.execution.compiled.instructions.floats import encode
from gpulab.execution.compiled.instructions.memory import UPDATES, Sites
from gpulab.execution.compiled.values import NotCompiled, Values, c_type
from gpulab.execution.interpreter.instructions.collectives import REDUCTIONS
from gpulab.execution.interpreter.instructions.loads_and_stores import address_in
from gpulab.execution.interpreter.instructions.matrices import Tiling, tiling_of
from gpulab.execution.interpreter.instructions.opcodes import operation_of
from gpulab.execution.interpreter.instructions.rounding import FORMATS
from gpulab.execution.interpreter.operations import Form
from gpulab.ptx.value_flow import space_of


class WarpCode(NamedTuple):
    results: list[str]  # for each output, an expression of `lane`
    statements: str = ""


VOTES = {"ballot": "yes & {0}", "any": "(yes & {0}) != 0", "all": "!(no & {0})", "uni": "!(yes & {0}) || !(no & {0})"}
BLOCK_VOTES = {"popc": "yes", "or": "yes != 0", "and": "no == 0"}


def _shuffle(form: Form, sites: Sites) -> WarpCode:
    source = f"source_lane({form.choice(('up', 'down', 'bfly', 'idx')).upper()}, lane, in1[lane], in2[lane])"
    value = f"({{ s32 from = {source}; from = from < 0 ? lane : from; present >> from & 1 ? in0[from] : 0; }})"
    return WarpCode([value, f"{source} >= 0"])


def _vote(form: Form, sites: Sites) -> WarpCode:
    count = "u32 yes = 0; EACH_LANE(present) yes |= (u32)in0[lane] << lane; u32 no = present & ~yes;"
    return WarpCode([VOTES[form.choice(VOTES)].format("in1[lane]" if form.has("sync") else "~0u")], count)


def _match(form: Form, sites: Sites) -> WarpCode:
    peers = "(present & in1[lane])"
    compare = "EACH_LANE(present & in1[own]) same |= (u32)(in0[lane] == in0[own]) << lane;"
    equal = f"({{ u32 own = lane, same = 0; {compare} same; }})"
    return WarpCode([f"{equal} == {peers} ? {peers} : 0", f"{equal} == {peers}"] if form.has("all") else [equal])


def _reduce(form: Form, sites: Sites) -> WarpCode:
    name, ends = form.choice(REDUCTIONS), np.iinfo(form.dtype)
    neutral, kind = {"min": ends.max, "max": ends.min, "and": -1}.get(name, 0), c_type(form.dtype)
    fold = f"EACH_LANE(peers) {{ {kind} b = in0[lane]; a = {UPDATES[name]}; }}"
    again = f"if ((present & in1[lane]) != peers) {{ peers = present & in1[lane]; a = {neutral}; {fold} }}"
    return WarpCode([f"({{ {again} a; }})"], f"u32 peers = 0; {kind} a = {neutral};")


def _table(name: str, numbers: np.ndarray) -> str:
    return f"static const u16 {name}[] = {{{', '.join(map(str, numbers.ravel()))}}};"


def _assemble(name: str, tiling: Tiling, first_input: int) -> str:
    """Declares a matrix, row by row, and fills it from the registers of the lanes."""
    registers = ", ".join(f"in{first_input + k}[lane]" for k in range(tiling.register_count))
    kind, held = c_type(tiling.dtype), tiling.places.shape[1]
    return (
        f"{_table(f'{name}_places', tiling.places)} {kind} {name}[{tiling.rows * tiling.columns}];"
        f" EACH_LANE(present) {{ {c_type(tiling.register_type)} words[] = {{{registers}}};"
        f" for (int k = 0; k < {held}; k++) {name}[{name}_places[lane * {held} + k]] = (({kind} *)words)[k]; }}\n"
    )


def _deal(name: str, tiling: Tiling, outputs: int) -> WarpCode:
    """The opposite. A fragment's registers past the matrix are copies."""
    dealing = (
        f"{_table('places', tiling.places)} {c_type(tiling.dtype)} dealt[{tiling.places.size}];"
        f" for (int k = 0; k < {tiling.places.size}; k++) dealt[k] = {name}[places[k]];"
    )
    count, kind = tiling.register_count, c_type(tiling.register_type)
    return WarpCode([f"AT({kind}, ({kind} *)dealt + lane * {count} + {k % count})" for k in range(outputs)], dealing)


def _transfer(form: Form, sites: Sites) -> WarpCode:
    """wmma.load and wmma.store. Each lane moves the runs of elements that it does in the interpreter."""
    instruction, operand, loads = form.instruction, form.choice(("a", "b", "c", "d")), form.has("load")
    held, transposed = tiling_of(form, operand, form.type), form.has("col") != (operand == "b")
    stored = replace(held, rows=held.columns, columns=held.rows) if transposed else held
    stride_place = 1 if loads else 1 + held.register_count
    stride = f"in{stride_place}[lane]" if len(instruction.inputs) > stride_place else str(stored.columns)
    starts, size, kind = stored.places[:, :: stored.run], stored.dtype.itemsize, c_type(held.dtype)
    address = f"(s64)in0[lane] + ((s64)row * {stride} + column) * {size} + {address_in(form).offset}"
    element = f"(column + e) * {held.columns} + row" if transposed else f"row * {held.columns} + column + e"
    sides = (f"matrix[{element}]", f"AT({kind}, place + e * {size})")
    moving = (
        f"{_table('starts', starts)} EACH_LANE(present) for (int k = 0; k < {starts.shape[1]}; k++) {{ THREAD;"
        f" int start = starts[lane * {starts.shape[1]} + k], row = start / {stored.columns},"
        f" column = start % {stored.columns};"
        f" {sites.look_up(sites.accesses[instruction][0], address, stored.run * size, space_of(instruction))}"
        f" for (int e = 0; e < {stored.run}; e++) {' = '.join(sides if loads else sides[::-1])}; }}\n"
    )
    if not loads:
        return WarpCode([], _assemble("matrix", held, 1) + moving)
    results, dealing = _deal("matrix", held, len(instruction.outputs))
    return WarpCode(results, f"{kind} matrix[{held.rows * held.columns}]; {moving}{dealing}")


def _multiply(form: Form, sites: Sites) -> WarpCode:
    """D = A B + C, in doubles."""
    types = form.types if len(form.types) == 4 else [form.types[0], "f16", "f16", form.types[-1]]
    if "f64" in types:
        raise NotCompiled.at(form.instruction, "tensor cores for doubles")
    d, a, b, c = (tiling_of(form, operand, name) for operand, name in zip("dabc", types, strict=True))
    is_padded = form.instruction.opcode == "wmma" and a.type == "f16"
    a_end = 8 if is_padded else a.register_count
    b_end, code = a_end + (8 if is_padded else b.register_count), ""
    for name, tiling, first in (("left", a, 0), ("right", b, a_end), ("addend", c, b_end)):
        size, decoder = tiling.rows * tiling.columns, f"decode_{tiling.type}" if tiling.type in FORMATS else ""
        code += _assemble(f"{name}_bits", tiling, first)
        code += f"f64 {name}[{size}]; for (int k = 0; k < {size}; k++) {name}[k] = {decoder}({name}_bits[k]);\n"
    smallest_normal = FORMATS[a.type].smallest_normal.hex() if d.type == "f32" else 0
    code += f"multiply_matrices(left, right, addend, {d.rows}, {d.columns}, {a.columns}, {smallest_normal});\n"
    if d.type in FORMATS:
        total = encode(replace(form, instruction=replace(form.instruction, modifiers=())), d.type, "addend[k]")
    else:
        total = "saturate(addend[k])" if form.has("satfinite") else "(s64)addend[k]"
    size = d.rows * d.columns
    code += f"{c_type(d.dtype)} total[{size}]; for (int k = 0; k < {size}; k++) total[k] = {total};\n"
    results, dealing = _deal("total", d, d.register_count)
    return WarpCode(results, code + dealing)


def _load_matrices(form: Form, sites: Sites) -> WarpCode:
    """ldmatrix: each of the first 8, 16 or 32 lanes fetches one row of an 8 x 8 matrix of 16-bit elements."""
    instruction, count = form.instruction, len(form.instruction.outputs)
    address = f"(s64)in0[lane] + {address_in(form).offset}"
    find = sites.look_up(sites.accesses[instruction][0], address, 16, space_of(instruction))
    fetch = f"u16 rows[32][8]; for (u32 lane = 0; lane < {8 * count}; lane++)"
    fetch += f" {{ THREAD; {find} COPY(rows[lane], place, 16); }}"
    element = (
        "rows[{0} + lane % 4 * 2 + {1}][lane / 4]" if form.has("trans") else "rows[{0} + lane / 4][lane % 4 * 2 + {1}]"
    )
    return WarpCode(
        [f"{element.format(8 * k, 0)} | (u32){element.format(8 * k, 1)} << 16" for k in range(count)], fetch
    )


def _tensor(form: Form, sites: Sites) -> WarpCode:
    moves = _load_matrices if form.instruction.opcode == "ldmatrix" else _transfer
    row = _multiply if "mma" in (form.instruction.opcode, *form.instruction.modifiers) else moves
    results, statements = row(form, sites)
    return WarpCode(results, f"if (present != ~0u) return IRREGULAR;\n{statements}")


WARP_ROWS = {
    "shfl": _shuffle,
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    "activemask": lambda form, sites: WarpCode(["present"]),
    **dict.fromkeys(("bar", "barrier"), lambda form, sites: WarpCode([])),  # __syncwarp
    **dict.fromkeys(("wmma", "mma", "ldmatrix"), _tensor),
}


def collective(form: Form, values: Values, sites: Sites, stops: tuple[int, int], loads: str, saves: str) -> str:
    """A stop's function. `stops` are this one and the next; `loads` and `saves` move a thread's registers."""
    instruction, operation, (stop, onward) = form.instruction, operation_of(form), stops
    assert operation.sync is not None
    scope, members = operation.sync.scope, operation.sync.members
    if scope == "grid":
        raise NotCompiled.at(instruction, "grid.sync()")
    if instruction.guard or instruction.opcode not in WARP_ROWS:
        raise NotCompiled.at(instruction)
    pairs = zip(instruction.inputs, operation.inputs, strict=False)
    inputs = [(dtype, values.read(operand, dtype, instruction)) for operand, dtype in pairs if dtype is not None]

    def each_lane(statements: str) -> str:
        return f"EACH_LANE(present) {{ THREAD; {loads} {statements} }}\n"

    def deliver(results: list[str]) -> str:
        outputs = zip(instruction.outputs, operation.outputs, results, strict=False)
        return each_lane(" ".join(values.write(*each) for each in outputs) + saves) if results else ""

    if scope == "block":
        if members is not None or not isinstance(getattr(instruction.inputs[0], "value", None), int):
            raise NotCompiled.at(instruction, "a barrier for part of a block")
        code = f"if (!has_everyone(block, {stop})) return OK;\n"
        if form.has("red"):
            each_warp = f"EACH_WARP {{ u32 present = block->waiting[{stop}][warp];"
            code += f"s32 yes = 0, no = 0; {each_warp} {each_lane(f'if ({inputs[-1][1]}) yes++; else no++;')} }}\n"
            code += f"{each_warp} {deliver([BLOCK_VOTES[form.choice(BLOCK_VOTES)]])} }}\n"
        return f"{code}move_all(block, {stop}, {onward});\nreturn OK;"
    results, statements = WARP_ROWS[instruction.opcode](form, sites)
    ready = f"ready_lanes(block, warp, present, {'0' if members is None else f'in{members}'})"
    return (
        f"block->is_awaited[{stop}] = 0;\nEACH_WARP {{\nu32 present = block->waiting[{stop}][warp];\n"
        "if (!present) continue;\n"
        + "".join(f"{c_type(dtype)} in{k}[32]; " for k, (dtype, _) in enumerate(inputs))
        + each_lane(" ".join(f"in{k}[lane] = {value};" for k, (_, value) in enumerate(inputs)))
        + (f"present = {ready};\n" if scope == "warp" else "")
        + f"send(block, {stop}, warp, take(block, {stop}, warp) & ~present);\nif (!present) continue;\n"
        f"{statements}\n{deliver(results)}send(block, {onward}, warp, present);\nblock->has_moved = 1;\n}}\nreturn OK;"
    )
