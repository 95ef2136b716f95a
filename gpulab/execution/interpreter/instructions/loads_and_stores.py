"""Loads, stores and copies, and the conversions between pointers of different spaces."""

from collections.abc import Callable

import numpy as np

from gpulab.execution.interpreter.access import load, locate, part, store
from gpulab.execution.interpreter.groups import Group
from gpulab.execution.interpreter.operations import Form, Operation, Row, Site, unsupported
from gpulab.execution.interpreter.values import PRED, S32, S64, SIGNED, U64, select
from gpulab.launch.address_space import WINDOW_SHIFT, WINDOWS
from gpulab.launch.lanes import Value
from gpulab.ptx.program import Address, Immediate, Operand, Symbol
from gpulab.ptx.value_flow import space_of

ACCESS_COST = 8
WORDS = SIGNED | {16: np.dtype(np.complex128)}  # a type to move so many bytes in; they are never computed with


def address_in(form: Form, place: int = 0) -> Address:
    operand = form.instruction.inputs[place]
    return operand if isinstance(operand, Address) else Address(operand)


def pointer_type(form: Form, place: int = 0) -> np.dtype:
    held = form.held(address_in(form, place).base)
    return S32 if held is not None and held.itemsize == 4 else S64


def _space(form: Form) -> str | None:
    """Reached through a pointer, a device function's parameters are in its stack frame."""
    space = space_of(form.instruction)
    return "local" if space == "param" and form.frame.kernel_parameters is None else space


def site_of(form: Form, size: int, verb: str) -> Site:
    return Site(form.instruction, _space(form), address_in(form).offset, size, verb)


def only_addresses(form: Form, site: Site) -> Operation:
    return Operation(lambda group, pointer: locate(site, group, pointer), (pointer_type(form),), (), True, ACCESS_COST)


def split_words(words: Value, dtype: np.dtype) -> list[Value]:
    """A vector's elements."""
    elements, count = np.reshape(words, -1).view(dtype), words.itemsize // dtype.itemsize
    return [elements[k::count] for k in range(count)] if words.ndim else list(elements)


def join_words(elements: tuple[Value, ...] | list[Value]) -> Value:
    if len(elements) == 1:
        return elements[0]
    table = np.empty((*max(element.shape for element in elements), len(elements)), elements[0].dtype)
    for place, element in enumerate(elements):
        table[..., place] = element
    return table.view(WORDS[table.itemsize * len(elements)])[..., 0][()]


def _element_type(form: Form, operand: Operand, count: int) -> tuple[np.dtype, np.dtype]:
    """The type of one element, and of the whole vector."""
    dtype = form.as_held(operand)
    if dtype.itemsize * count not in WORDS:
        raise unsupported(form.instruction)
    return dtype, dtype if count == 1 else WORDS[dtype.itemsize * count]


def _named_parameter(form: Form) -> tuple[Symbol, int] | None:
    address = address_in(form)
    if space_of(form.instruction) == "param" and isinstance(address.base, Symbol):
        return address.base, address.base.offset + address.offset
    return None


def stack_offsets(group: Group, offset: int) -> Value:
    """For each lane, where the byte at this offset of the current frame is stored."""
    return group.pick(group.batch.local.row_starts) + (group.frame.stack_start + offset)


def _parameter_reader(form: Form, symbol: Symbol, offset: int, word: np.dtype) -> Callable[[Group], Value]:
    number = (form.frame.kernel_parameters or {}).get(symbol.name)
    if number is not None:
        return lambda group: np.frombuffer(group.batch.launch.parameters[number], word, 1, offset)[0]
    start = form.frame.offsets[symbol.name] + offset
    return lambda group: group.batch.local.read(stack_offsets(group, start), word)


def write_stack(group: Group, offset: int, values: Value) -> None:
    array, index = group.batch.local.open(group.among_active(stack_offsets(group, offset)), values.dtype)
    array[index] = part(values, group.active)[0] if values.ndim > index.ndim else part(values, group.active)


def _load(form: Form) -> Operation:
    count = len(form.instruction.outputs)
    dtype, word = _element_type(form, form.instruction.outputs[0], count)
    if parameter := _named_parameter(form):
        read = _parameter_reader(form, *parameter, word)
        return Operation(
            read if count == 1 else lambda group: split_words(read(group), dtype), (), (dtype,) * count, True
        )
    site = site_of(form, word.itemsize, "reads")
    if not form.computed:
        return only_addresses(form, site)

    def scalar(group: Group, pointer: Value) -> Value:
        return load(site, group, pointer, word)

    def vector(group: Group, pointer: Value) -> list[Value]:
        return split_words(load(site, group, pointer, word), dtype)

    return Operation(scalar if count == 1 else vector, (pointer_type(form),), (dtype,) * count, True, ACCESS_COST)


def vector_length(form: Form) -> int:
    return int(form.choice(("v2", "v4", "v8"), "v1")[1])


def _store(form: Form) -> Operation:
    count = vector_length(form)
    dtype, word = _element_type(form, form.instruction.inputs[1], count)
    if parameter := _named_parameter(form):
        start = form.frame.offsets[parameter[0].name] + parameter[1]
        return Operation(
            lambda group, *values: write_stack(group, start, join_words(values)), (None, *(dtype,) * count), (), True, 3
        )
    site = site_of(form, word.itemsize, "writes")
    if not form.computed:
        return only_addresses(form, site)

    def write(group: Group, pointer: Value, *values: Value) -> None:
        store(site, group, pointer, join_words(values))

    return Operation(write, (pointer_type(form), *(dtype,) * count), (), True, ACCESS_COST)


def _copy_async(form: Form) -> Operation:
    """The copy is done at once, so waiting for it takes nothing. Bytes past the optional source size become zero."""
    inputs = form.instruction.inputs
    if form.has("bulk", "mbarrier", "reduce"):
        raise unsupported(form.instruction, "bulk copies (TMA)" if form.has("bulk") else None)
    if not form.has("global"):
        return _ordering(form)
    assert isinstance(inputs[2], Immediate)
    size = int(inputs[2].value)
    source = Site(form.instruction, "global", address_in(form, 1).offset, size, "reads")
    target = Site(form.instruction, "shared", address_in(form, 0).offset, size, "writes")
    limited = len(inputs) - form.has("L2::cache_hint") > 3
    limit_type = (PRED if form.held(inputs[3]) == PRED else S32) if limited else None

    def copy(group: Group, to: Value, origin: Value, limit: Value = None) -> None:
        if not form.computed and limit is None:
            locate(source, group, origin)
            locate(target, group, to)
        elif limit is None or (limit.dtype != PRED and np.all(group.among_active(limit) >= size)):
            store(target, group, to, load(source, group, origin, WORDS[size]))
        else:
            limit = select(limit, np.int32(0), np.int32(size)) if limit.dtype == PRED else limit
            store(target, group, to, _load_at_most(source, group, origin, np.broadcast_to(limit, group.width)))

    return Operation(copy, (pointer_type(form, 0), pointer_type(form, 1), None, limit_type), (), True, 2 * ACCESS_COST)


def _load_at_most(site: Site, group: Group, pointer: Value, limit: np.ndarray) -> Value:
    data = np.zeros((group.width, site.size), np.int8)
    whole = limit >= site.size
    runs = [(site, whole, 0)] + [
        (Site(site.instruction, site.space, site.offset + byte, 1, site.verb), ~whole & (limit > byte), byte)
        for byte in range(site.size - 1)
    ]
    for run, wanted, start in runs:
        mask, count = group.within(wanted)
        if count:
            some = group.alongside(group.registers).cover(group.lanes, mask, count)
            values = np.broadcast_to(load(run, some, pointer, WORDS[run.size]), group.width)[mask]
            data[mask, start : start + run.size] = values.view(np.int8).reshape(count, run.size)
    return data.view(WORDS[site.size])[:, 0]


def window_of(form: Form) -> int:
    space = _space(form)
    return WINDOWS["const" if space == "param" else space or "global"]


def _convert_address(form: Form) -> Operation:
    window = window_of(form)
    if window == 0:
        return form.on(S64, lambda pointer: pointer, 0)
    shift = -window if form.has("to") else window
    return form.on(S64 if form.has("to") else U64, lambda pointer: pointer + shift)


def _is_in_space(form: Form) -> Operation:
    window = window_of(form) >> WINDOW_SHIFT
    return Operation(lambda pointer: (pointer >> WINDOW_SHIFT) == window, (S64,), (PRED,))


def _ordering(form: Form) -> Operation:
    """A fence, or a wait for copies. All accesses happen in order here, so only the checker cares."""

    def fence(group: Group) -> None:
        group.observer.fence(form.instruction, group.batch_lanes(group.active))

    return Operation(fence, (), (), True)


TRANSFERS: dict[str, Row] = {
    "ld": _load,
    "ldu": _load,
    "st": _store,
    "cp": _copy_async,
    "cvta": _convert_address,
    "isspacep": _is_in_space,
    "membar": _ordering,
    "fence": _ordering,
    "createpolicy": lambda form: Operation(lambda: np.int64(0), (), (S64,)),
}
