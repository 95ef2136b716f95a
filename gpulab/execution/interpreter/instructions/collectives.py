"""What lanes do together: shuffles, votes, matches, reductions and barriers.

synchronization.py does the waiting. By the time a function here runs, its group holds everyone who takes part, and its
arrays cover the whole batch, so that a warp is a row of 32.
"""

from collections.abc import Callable

import numpy as np

from gpulab.devices import WARP_SIZE
from gpulab.execution.faults import coordinates
from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.operations import Form, Operation, Row, Sync, unsupported
from gpulab.execution.interpreter.values import PRED, S32, select
from gpulab.launch.lanes import Mask, Value

LANES = np.arange(WARP_SIZE, dtype=np.int32)
EVERYONE = np.int32(-1)
SHUFFLE_MODES = ("up", "down", "bfly", "idx")


def warp_words(mask: Mask) -> np.ndarray:
    """A mask as one 32-bit word a warp."""
    return np.packbits(mask, bitorder="little").view(S32)


def by_warp(group: Group, value: Value) -> np.ndarray:
    return (value if value.ndim else np.full(group.width, value)).reshape(-1, WARP_SIZE)


def _ballot(group: Group, condition: Value, members: Value) -> Value:
    return warp_words(group.wide_mask & condition).repeat(WARP_SIZE) & members


def _collective(
    form: Form, function: Callable[..., Value], inputs: tuple[np.dtype, ...], outputs: tuple[np.dtype, ...], cost: int
) -> Operation:
    """The member mask is the last input. Without `.sync` there is none, and nobody is waited for."""
    outputs = outputs[: len(form.instruction.outputs)]

    def first_only(*values: Value) -> Value:
        return function(*values)[0]

    chosen = function if len(outputs) > 1 else first_only
    if form.has("sync"):
        return Operation(chosen, (*inputs, S32), outputs, True, cost, Sync("warp", len(inputs)))
    return Operation(chosen, inputs, outputs, True, cost, Sync("none"))


def source_lane(mode: str, operand: Value, control: Value) -> tuple[Value, Value]:
    """Whom each lane reads, and whether that lane is inside its segment of the warp."""
    operand, segment = operand & 31, (control >> 8) & 31
    first = LANES & segment
    bound = first | (control & 31 & ~segment)
    if mode == "idx":
        source = first | (operand & ~segment)
    else:
        source = LANES - operand if mode == "up" else LANES + operand if mode == "down" else LANES ^ operand
    inside = source >= bound if mode == "up" else source <= bound
    return np.where(inside, source, LANES), inside


def _shuffle(form: Form) -> Operation:
    mode, dtype = form.choice(SHUFFLE_MODES), form.as_held(form.instruction.outputs[0])
    tells_inside = len(form.instruction.outputs) > 1

    def shuffle(group: Group, value: Value, operand: Value, control: Value, members: Value = EVERYONE) -> Value:
        offered = by_warp(group, value if group.mask is None else np.where(group.mask, value, dtype.type(0)))
        source, inside = source_lane(mode, *(by_warp(group, x) if x.ndim else x for x in (operand, control)))
        taken = offered.take(source, axis=1) if source.ndim == 1 else np.take_along_axis(offered, source, axis=1)
        return taken.ravel(), np.broadcast_to(inside, offered.shape).ravel() if tells_inside else None

    return _collective(form, shuffle, (dtype, S32, S32), (dtype, PRED), 12)


VOTES: dict[str, Callable[[Group, Value, Value], Value]] = {
    "ballot": _ballot,
    "any": lambda group, yes, members: _ballot(group, yes, members) != 0,
    "all": lambda group, yes, members: _ballot(group, ~yes, members) == 0,
    "uni": lambda group, yes, members: (_ballot(group, yes, members) == 0) | (_ballot(group, ~yes, members) == 0),
}


def _vote(form: Form) -> Operation:
    vote, result = VOTES[form.choice(VOTES)], S32 if form.has("ballot") else PRED
    return _collective(form, lambda group, yes, members=EVERYONE: [vote(group, yes, members)], (PRED,), (result,), 6)


def _match(form: Form) -> Operation:
    wants_all = form.has("all")

    def match(group: Group, value: Value, members: Value) -> list[Value]:
        rows, present = by_warp(group, value), _ballot(group, np.True_, members)
        equal = warp_words((rows[:, :, None] == rows[:, None, :]).ravel()) & present
        return [select(equal == present, present, np.int32(0)), equal == present] if wants_all else [equal]

    return _collective(form, match, (form.signless,), (S32, PRED), 30)


REDUCTIONS = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def _reduce(form: Form) -> Operation:
    if form.is_float:
        raise unsupported(form.instruction)
    name, dtype = form.choice(REDUCTIONS), form.dtype
    neutral = {"min": np.iinfo(dtype).max, "max": np.iinfo(dtype).min, "and": ~dtype.type(0)}.get(name, 0)

    def reduce(group: Group, value: Value, members: Value) -> list[Value]:
        named = by_warp(group, members)[:, :, None] if members.ndim else members
        taking_part = (((named >> LANES) & 1) != 0) & by_warp(group, group.wide_mask)[:, None, :]
        terms = np.where(taking_part, by_warp(group, value)[:, None, :], dtype.type(neutral))
        totals = REDUCTIONS[name].reduce(terms, axis=2, dtype=dtype)
        return [np.broadcast_to(totals, (len(totals), WARP_SIZE)).ravel()]

    return _collective(form, reduce, (dtype,), (dtype,), 20)


def _elect(form: Form) -> Operation:
    def elect(group: Group, members: Value) -> list[Value]:
        present = _ballot(group, np.True_, members)
        leader = np.bitwise_count((present - 1).view(np.uint32) & ~present.view(np.uint32)).astype(S32)
        return [leader, leader == (group.batch.thread_of_lane & 31)]

    return _collective(form, elect, (), (S32, PRED), 10)


def _count_in_block(group: Group, condition: Value) -> Value:
    batch = group.batch
    return batch.per_block((group.wide_mask & condition).reshape(-1, batch.block_lanes).sum(axis=1, dtype=S32))


BLOCK_VOTES: dict[str, Callable[[Group, Value], Value]] = {
    "popc": _count_in_block,
    "or": lambda group, yes: _count_in_block(group, yes) != 0,
    "and": lambda group, yes: _count_in_block(group, ~yes) == 0,
}


def _grid_barrier(form: Form) -> Operation:
    line = form.instruction.line

    def pass_together(group: Group) -> None:
        batch = group.batch
        if not batch.launch.is_cooperative:
            fix = "Launch the kernel with cudaLaunchCooperativeKernel, which puts all its blocks on the GPU at once."
            raise group.error("trap", line, "calls grid.sync(), but the launch is not a cooperative one.", fix)
        ended = np.flatnonzero(~batch.alive.reshape(-1, batch.block_lanes).any(axis=1))
        if not batch.is_whole_launch:
            batch.execution.approximate_addresses = True  # the blocks outside the sample have written nothing
        elif ended.size:
            what = f"waits for ever at grid.sync(): block {coordinates(int(ended[0]), batch.launch.grid)} has ended."
            fix = "Every block must make the same calls of grid.sync(). Put only the work under the condition."
            raise group.error("divergent_barrier", line, what, fix)
        group.observer.grid_barrier(form.instruction)

    return Operation(pass_together, (), (), True, 1, Sync("grid"))


def _barrier(form: Form) -> Operation:
    """A block barrier's inputs are its number, perhaps a thread count, and for a vote the predicate."""
    if form.has("cluster"):
        raise unsupported(form.instruction, "thread block clusters")
    if form.has("grid"):
        return _grid_barrier(form)
    if form.has("warp"):
        return Operation(lambda group, members: None, (S32,), (), True, 1, Sync("warp", 0))
    numbers = (S32,) * (len(form.instruction.inputs) - form.has("red"))
    sync = Sync("block", 1 if len(numbers) > 1 else None)
    if not form.has("red"):
        return Operation(lambda group, *numbers: None, numbers, (), True, 1, sync)
    vote, result = BLOCK_VOTES[form.choice(BLOCK_VOTES)], S32 if form.has("popc") else PRED
    return Operation(lambda group, *values: vote(group, values[-1]), (*numbers, PRED), (result,), True, 8, sync)


COLLECTIVES: dict[str, Row] = {
    "shfl": _shuffle,
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    "elect": _elect,
    "activemask": lambda form: _collective(form, lambda group: [_ballot(group, np.True_, EVERYONE)], (), (S32,), 4),
    "bar": _barrier,
    "barrier": _barrier,
}
