"""Atomic updates. Lanes that hit one address take their turns in lane order, and each sees what the last one left."""

import operator
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpulab.execution.interpreter.access import locate, part
from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.instructions.floats import FLOATS
from gpulab.execution.interpreter.instructions.loads_and_stores import (
    only_addresses,
    pointer_type,
    site_of,
    vector_length,
)
from gpulab.execution.interpreter.operations import Form, Operation, Row, unsupported
from gpulab.execution.interpreter.scratch import Scratch
from gpulab.execution.interpreter.values import F32, UNSIGNED, select
from gpulab.launch.lanes import Index, Value
from gpulab.ptx.loop_control import tickets

Update = Callable[..., Value]

UPDATES: dict[str, Update] = {
    "add": operator.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: select(old == expected, new, old),
    "inc": lambda old, top: select(old >= top, old.dtype.type(0), old + 1),
    "dec": lambda old, top: select((old == 0) | (old > top), top, old - 1),
}
# When nobody wants the old values, NumPy can apply these in order by itself.
UFUNCS: dict[Update, np.ufunc] = {
    operator.add: np.add,
    np.minimum: np.minimum,
    np.maximum: np.maximum,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor,
}


GPU_NAN = np.uint32(0x7FFF_FFFF).view(F32)
SMALLEST_NORMAL = np.finfo(F32).smallest_normal


def _flush(x: Value) -> Value:
    return select(abs(x) < SMALLEST_NORMAL, np.copysign(F32.type(0), x), x)


def _add_floats(old: Value, amount: Value) -> Value:
    total = old + amount
    return select(np.isnan(total), GPU_NAN, total)


def _add_floats_in_global_memory(old: Value, amount: Value) -> Value:
    """The adder there, unlike the SM's, takes a subnormal number for zero."""
    return _flush(_add_floats(_flush(old), _flush(amount)))


def _are_ordinary(values: Value) -> bool:
    """No sum of such floats is subnormal, since each is a multiple of the smallest normal one, and none is a NaN."""
    sizes = abs(values)
    return bool(sizes.max() < 2.0**100) and not np.count_nonzero((sizes < 2.0**-103) & (sizes > 0))


def _run_starts(sorted_index: np.ndarray) -> np.ndarray:
    """For each element, the position of the first that equals it."""
    first = np.ones(len(sorted_index), bool)
    first[1:] = sorted_index[1:] != sorted_index[:-1]
    return np.maximum.accumulate(np.where(first, np.arange(len(first)), 0))


def _add_in_order(array: np.ndarray, index: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    earlier = np.cumsum(amounts, dtype=amounts.dtype) - amounts
    old = array[index] + (earlier - earlier[_run_starts(index)])
    array[index] = old + amounts
    return old


def _update_in_order(update: Update, array: np.ndarray, index: np.ndarray, operands: list[np.ndarray]) -> np.ndarray:
    """Each round serves, at every address, all lanes up to the first that changes it."""
    old, waiting, bits = np.empty(len(index), array.dtype), np.arange(len(index)), UNSIGNED[array.itemsize]
    slow_rounds = 0
    while waiting.size and slow_rounds < 4:
        at = index[waiting]
        old[waiting] = seen = array[at]
        new = update(seen, *(operand[waiting] for operand in operands))
        changes = new.view(bits) != seen.view(bits)
        earlier = np.cumsum(changes) - changes
        served = earlier == earlier[_run_starts(at)]
        array[at[served & changes]] = new[served & changes]
        slow_rounds += int(np.count_nonzero(served)) < max(waiting.size / 64, 8)
        waiting = waiting[~served]
    for lane in waiting.tolist():
        old[lane] = seen = array[index[lane]]
        array[index[lane]] = update(seen, *(operand[lane] for operand in operands))
    return old


def _apply(update: Update, array: np.ndarray, index: Value, operands: list[Value], count: int) -> np.ndarray:
    """Update the array for `count` lanes, and give what each one found there."""
    if count == 1:
        found = array[np.reshape(index, 1)]
        array[np.reshape(index, 1)] = update(found, *operands)
        return found
    index = np.broadcast_to(index, count)
    order = np.argsort(index, kind="stable")
    operands = [np.broadcast_to(operand, count)[order] for operand in operands]
    old = np.empty(count, array.dtype)
    if update is operator.add and array.dtype.kind != "f":
        old[order] = _add_in_order(array, index[order], operands[0])
    else:
        old[order] = _update_in_order(update, array, index[order], operands)
    return old


def _advance_for_other_blocks(group: Group, array: np.ndarray, index: Value, amounts: Value, count: int) -> None:
    """Where threads take their work from one counter, a sample adds what the blocks outside it would have taken."""
    execution, first = group.batch.execution, np.ravel(index)[:1]
    if np.all(index == first):
        array[first] += np.ravel(amounts)[:1] * np.int64(round(count * (execution.stands_for - 1))).astype(array.dtype)
        execution.approximate_addresses = True


def _may_draw_ticket(group: Group, form: Form) -> bool:
    is_part = group.batch.execution.skips_waits and not group.batch.is_whole_launch
    return is_part and form.instruction in tickets(group.frame.code.function)


def _tickets_in_grid_order(
    group: Group, update: Update, positions: Index | None, start: Value, operand: Value
) -> np.ndarray | None:
    """If a thread or warp of every block draws a number, what each would get if the whole grid drew in order."""
    batch = group.batch
    lanes = group.batch_lanes(np.arange(group.width) if positions is None else positions)
    each = np.bincount(batch.block_of_lane[lanes], minlength=len(batch.blocks))
    if each.min() != each.max() or each[0] > batch.launch.block_warps:
        return None
    turns = (batch.blocks[:, None] * each[0] + np.arange(each[0])).ravel()
    start, operand = (np.ravel(value)[0].astype(np.int64) for value in (start, operand))
    batch.execution.approximate_addresses = True
    return start + turns * operand if update is operator.add else (start + turns) % (operand + 1)


def _update_of(form: Form) -> Update:
    name = form.choice(UPDATES)
    if name is None or vector_length(form) > 1:
        raise unsupported(form.instruction)
    if form.is_float and form.dtype.kind != "f":
        inputs = (form.instruction.inputs[1],) * 2
        return FLOATS[name](replace(form, instruction=replace(form.instruction, inputs=inputs))).function
    return UPDATES[name]


def _atomic(form: Form) -> Operation:
    update, dtype = _update_of(form), form.dtype
    site = site_of(form, dtype.itemsize, "updates")
    if not form.computed:
        return only_addresses(form, site)
    returns = bool(form.instruction.outputs) and form.result_used
    adds_floats = update is operator.add and dtype == F32
    may_take_work = update is operator.add and not form.is_float and site.space == "global"

    def run(group: Group, pointer: Value, *operands: Value) -> Value:
        old = np.zeros(group.width if returns else 0, dtype)
        for storage, offsets, positions in locate(site, group, pointer):
            array, index = storage.open(offsets, dtype)
            count = group.width if positions is None else len(positions)
            mine = [part(operand, positions) for operand in operands]
            chosen = update
            if adds_floats and not (_are_ordinary(mine[0]) and _are_ordinary(array[index])):
                chosen = _add_floats if isinstance(storage, Scratch) else _add_floats_in_global_memory
            if not returns and (ufunc := UFUNCS.get(chosen)):
                ufunc.at(array, np.broadcast_to(index, count), mine[0])
                group.batch.stores += 1
                continue
            before = array[index]
            if _may_draw_ticket(group, form) and np.all(index == np.ravel(index)[0]):
                drawn = _tickets_in_grid_order(group, update, positions, before, mine[0])
                if returns and drawn is not None:
                    old[slice(None) if positions is None else positions] = drawn
                    continue
            found = _apply(chosen, array, index, mine, count)
            if (
                may_take_work
                and group.batch.execution.stands_for > 1
                and form.instruction.line in group.frame.code.work_queue_lines
            ):
                _advance_for_other_blocks(group, array, index, mine[0], count)
            group.batch.stores += array[index].tobytes() != before.tobytes()
            if returns:
                old[slice(None) if positions is None else positions] = found
        return old[0] if old.size == 1 else old

    operand_types = (dtype,) * (2 if form.has("cas") else 1)
    outputs, cost = ((dtype,), 40) if returns else ((), 15)
    return Operation(run, (pointer_type(form), *operand_types), outputs, True, cost)


ATOMICS: dict[str, Row] = {"atom": _atomic, "red": _atomic}
