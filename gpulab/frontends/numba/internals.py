"""The one file that touches Numba's private names. It serves Numba's own CUDA target, and numba-cuda in its place.

Numba has no public way to give its IR without NVIDIA's libraries, nor a hook for launches.
"""

import importlib.metadata
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import patch

import numba
import numpy as np
from llvmlite import ir
from numba import cuda, types

from gpulab.errors import CompileError, Unsupported
from gpulab.frontends.numba import notes

VERSIONS = {"numba": ((0, 61), (0, 68)), "numba-cuda": ((0, 28), (0, 30))}  # the oldest and the newest
CAPABILITY = (9, 0)  # as for CUDA source
DATA_LAYOUT = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")
IS_BUILT_IN = getattr(cuda, "implementation", "Built-in") == "Built-in"

Dispatcher = Any  # what @cuda.jit makes
Signature = tuple[types.Type, ...]


def require_support() -> None:
    found = {"numba": numba.__version__} | (
        {} if IS_BUILT_IN else {"numba-cuda": importlib.metadata.version("numba-cuda")}
    )
    for package, version in found.items():
        oldest, newest = VERSIONS[package]
        if not oldest <= tuple(map(int, re.findall(r"\d+", version)[:2])) <= newest:
            known = " to ".join("{}.{}".format(*each) for each in VERSIONS[package])
            raise Unsupported(f"gpulab works with {package} {known}, and this is {version}: install one of those.")
    if "numba.cuda.simulator_init" in sys.modules:
        raise Unsupported("Numba's own simulator has replaced numba.cuda: unset NUMBA_ENABLE_CUDASIM to use gpulab.")


def _module(name: str) -> Any:
    return importlib.import_module(f"numba.{name}")


def is_cuda_function(jitted: object) -> bool:
    return isinstance(jitted, _module("cuda.dispatcher").CUDADispatcher)


def options_of(dispatcher: Dispatcher) -> dict[str, Any]:
    """What was given to cuda.jit."""
    return dict(dispatcher.targetoptions)


def dtype_of(kind: types.Type) -> np.dtype | None:
    with suppress(NotImplementedError, numba.NumbaError):
        return np.dtype(np.float16) if str(kind) == "float16" else _module("np.numpy_support").as_dtype(kind)
    return None


def type_of(dispatcher: Dispatcher, value: object) -> types.Type | None:
    """On a GPU no array is read-only, and none is of a subclass."""
    with suppress(ValueError, TypeError, numba.NumbaError):
        kind = dispatcher.typeof_pyval(np.asarray(value) if isinstance(value, np.ndarray) else value)
        return kind.copy(readonly=False) if isinstance(kind, types.Array) else kind
    return None


def declared_signatures(dispatcher: Dispatcher) -> list[Signature]:
    """There are none if it is compiled for whatever it is given."""
    return [] if dispatcher._can_compile else list(dispatcher.overloads)


def best_signature(dispatcher: Dispatcher, given: Signature) -> Signature | None:
    """Of the declared ones, that which needs the mildest conversions."""
    rated = []
    for signature in declared_signatures(dispatcher):
        conversions = [dispatcher.typingctx.can_convert(*pair) for pair in zip(given, signature, strict=False)]
        if None not in conversions:
            rated.append((sorted(conversions, reverse=True), signature))
    return min(rated, key=lambda each: each[0])[1] if rated else None


# ---- Compiling ----


class Lowered(NamedTuple):
    """A kernel as Numba's IR. The function takes a pointer for its result, and then the flattened arguments."""

    function: ir.Function
    modules: Sequence[ir.Module]


def lower(dispatcher: Dispatcher, signature: Signature) -> Lowered:
    fastmath = bool(dispatcher.targetoptions.get("fastmath"))
    options = {"fastmath": fastmath, "nvvm_options": {"fastmath": fastmath, "opt": 3}, "cc": CAPABILITY}
    try:
        with _compiling():
            result = _module("cuda.compiler").compile_cuda(dispatcher.py_func, types.void, signature, **options)
    except Exception as error:  # Numba has many kinds, and lets those of Python through
        message = TERMINAL_COLOUR.sub("", str(error)).strip()
        message = re.sub(r"\A(Failed in .* pipeline \(step: .*\)\n)+|\n+During: Pass .*", "", message)
        raise CompileError(f"Numba cannot compile {dispatcher.py_func.__name__}: {message}") from error
    return Lowered(result.library.get_function(result.fndesc.llvm_func_name), result.library.modules)


_depth = 0  # of _compiling


@contextmanager
def _compiling() -> Iterator[None]:
    """Numba needs no driver and no NVVM inside this, and its IR gets notes."""
    global _depth
    dispatchers, device = _module("cuda.dispatcher"), SimpleNamespace(compute_capability=CAPABILITY)
    with _module("core.compiler_lock").global_compiler_lock, ExitStack() as patches:

        def replace(owner: object, name: str, value: object) -> None:
            patches.enter_context(patch.object(owner, name, value))

        if not _depth:
            nvvm = SimpleNamespace(data_layout=DATA_LAYOUT, get_ir_version=lambda: (2, 0, 3, 1))
            replace(_module("cuda.cudadrv.nvvm"), "NVVM", lambda: nvvm)
            replace(dispatchers, "get_current_device", lambda: device)
            lowering = _module("core.lowering" if IS_BUILT_IN else "cuda.lowering").Lower
            replace(lowering, "lower_inst", _with_notes(lowering.lower_inst))
            if IS_BUILT_IN:
                kind = dispatchers.CUDADispatcher
                replace(kind, "get_call_template", _with_folded_arguments(kind.get_call_template))
        _depth += 1
        try:
            yield
        finally:
            _depth -= 1


def _with_folded_arguments(original: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's own target cannot call a function that takes *args, and its `max` and `min` are such functions."""

    def get_call_template(self: Dispatcher, args: Any, keywords: Any) -> Any:
        return original(self, self._compiler.fold_argument_types(args, keywords)[1], {})

    return get_call_template


def _with_notes(original: Callable[[Any, Any], Any]) -> Callable[[Any, Any], None]:
    def lower_inst(lowering: Any, statement: Any) -> None:
        builder, line = lowering.builder, notes.Line(statement.loc.filename, statement.loc.line)
        blocks, entry = builder.function.blocks, builder.function.entry_basic_block
        counts = len(blocks), len(lowering.module.globals), len(entry.instructions)
        notes.add(builder, line)
        _note_indices(lowering, statement)
        if _kind(statement) == "StaticRaise" and statement.exc_class:
            notes.add(
                builder, notes.Raise(": ".join(map(str, [statement.exc_class.__name__, *(statement.exc_args or ())])))
            )
        original(lowering, statement)
        for block in blocks[counts[0] :]:
            notes.add(builder, line, start_of=block)
        if _kind(statement) == "Assign":
            _note_variable(lowering, statement)
            made = (list(lowering.module.globals.values())[counts[1] :], entry.instructions[counts[2] :])
            _note_array(lowering, statement, *made)

    return lower_inst


def _kind(node: object) -> str:
    """Of a statement or an expression of Numba's own IR. The two targets have classes of the same names."""
    return getattr(node, "op") if type(node).__name__ == "Expr" else type(node).__name__  # noqa: B009


def _source_name(variable: Any) -> str:
    """Numba numbers a variable's versions, as in total.2. Its own temporaries have no name."""
    name = variable.name.partition(".")[0]
    return name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else ""


def _name_given_to(lowering: Any, variable: Any) -> str:
    """Its own name, or that of the variable which takes it over, as in `a, b = f(), g()`."""
    statements = (each for block in lowering.func_ir.blocks.values() for each in block.body if _kind(each) == "Assign")
    takers = (each.target for each in statements if _kind(each.value) == "Var" and each.value.name == variable.name)
    return next(filter(None, map(_source_name, [variable, *takers])), "")


def _note_variable(lowering: Any, assignment: Any) -> None:
    name, kind = _source_name(assignment.target), types.unliteral(lowering.typeof(assignment.target.name))
    only_renumbers = _kind(assignment.value) == "Var" and _source_name(assignment.value) == name
    is_own = name in lowering.func_ir.func_id.code.co_varnames and not only_renumbers
    if is_own and isinstance(kind, types.Integer | types.Float | types.Boolean) and (dtype := dtype_of(kind)):
        notes.add(lowering.builder, notes.Assignment(name, dtype, lowering.loadvar(assignment.target.name)))


def _note_array(lowering: Any, assignment: Any, new_globals: list[ir.Value], new_locals: list[ir.Value]) -> None:
    kind, value = lowering.typeof(assignment.target.name), assignment.value
    stored = [each for each in new_globals if isinstance(each, ir.GlobalVariable)]
    stored += [each for each in new_locals if each.name.startswith("_cudapy_lmem")]
    if not (stored and isinstance(kind, types.Array)):
        return
    if _kind(value) == "call":
        sizes = lowering.fndesc.calltypes[value].args[0]
        sizes = getattr(sizes, "types", [sizes])
        name, shape = (
            _name_given_to(lowering, assignment.target),
            tuple(getattr(each, "literal_value", 0) for each in sizes),
        )
    else:
        name, shape = getattr(value, "name", ""), np.shape(getattr(value, "value", 0))
    notes.add(lowering.builder, notes.NamedArray(stored[0], name or "array", dtype_of(kind.dtype), shape))


def _indexing(lowering: Any, statement: Any) -> tuple[str, Any, Any] | None:
    """The verb, and the variables of the array and the index."""
    node = statement.value if _kind(statement) == "Assign" else statement
    match _kind(node):
        case "getitem":
            return "reads", node.value, node.index
        case "static_getitem":
            return "reads", node.value, node.index_var
        case "SetItem":
            return "writes", node.target, node.index
        case "StaticSetItem":
            return "writes", node.target, node.index_var
        case "call" if len(node.args) > 2:
            function = getattr(lowering.typeof(node.func.name), "typing_key", None)
            if re.fullmatch(r"atomic\.(?!compare_and_swap)\w+", getattr(function, "__qualname__", "")):
                return "updates", node.args[0], node.args[1]
    return None


def _array_name(lowering: Any, array: Any) -> tuple[str, int]:
    """And its number of axes, which in tile[i][j] is that of `tile`."""
    name, axes = _source_name(array), lowering.typeof(array.name).ndim
    with suppress(KeyError):
        origin: Any = None if name else lowering.func_ir.get_definition(array)
        if _kind(origin) in ("getitem", "static_getitem") and isinstance(
            lowering.typeof(origin.value.name), types.Array
        ):
            if lowering.typeof(origin.value.name).ndim > axes:
                return _array_name(lowering, origin.value)
        elif _kind(origin) in ("Global", "FreeVar") and origin.name.isascii():
            return origin.name, axes
    return name or "array", axes


def _note_indices(lowering: Any, statement: Any) -> None:
    if (found := _indexing(lowering, statement)) is None:
        return
    verb, array, index = found
    if index is None or not isinstance(array_type := lowering.typeof(array.name), types.Array):
        return
    builder, context, index_type = lowering.builder, lowering.context, lowering.typeof(index.name)
    is_tuple = isinstance(index_type, types.BaseTuple)
    kinds = list(index_type) if is_tuple else [index_type]
    if not all(isinstance(each, types.Integer | types.SliceType) for each in kinds):
        return
    shape = context.make_array(array_type)(context, builder, lowering.loadvar(array.name)).shape
    indices, (name, axes) = lowering.loadvar(index.name), _array_name(lowering, array)
    for axis, kind in enumerate(kinds):
        if isinstance(kind, types.Integer):
            value = context.cast(
                builder, builder.extract_value(indices, axis) if is_tuple else indices, kind, types.intp
            )
            length = builder.extract_value(shape, axis)
            notes.add(builder, notes.Index(name, verb, axes - array_type.ndim + axis, axes, value, length))


# ---- Launching ----


@contextmanager
def compiling_signatures() -> Iterator[None]:
    """Inside this, a decorator that has signatures needs no GPU, though it compiles at once."""
    kind = _module("cuda.dispatcher").CUDADispatcher
    original = kind.compile_device

    def compile_device(self: Dispatcher, *args: Any, **options: Any) -> Any:
        with _compiling():
            return original(self, *args, **options)

    def compile_kernel(self: Dispatcher, signature: Any) -> Any:
        return self.compile_device(_module("core.sigutils").normalize_signature(signature)[0], types.void)

    def specialize(self: Dispatcher, *args: object) -> Dispatcher:
        return self

    with patch.multiple(kind, compile_device=compile_device, compile=compile_kernel, specialize=specialize):
        yield


@contextmanager
def launching_with(configure: Callable[..., Callable[..., None]], **methods: Any) -> Iterator[None]:
    """`configure` gets the dispatcher and what is in the brackets of a launch. `methods` replace its public ones."""
    with (
        compiling_signatures(),
        patch.multiple(_module("cuda.dispatcher").CUDADispatcher, configure=configure, **methods),
    ):
        yield


def device_array_class(replacement: type) -> Any:
    """A patch, so that `isinstance` and @vectorize take the replacement for Numba's DeviceNDArray."""
    marks = {"__cuda_ndarray__": True, "_numba_type_": property(lambda self: numba.typeof(self.gpu_data))}
    for name, value in marks.items():
        setattr(replacement, name, value)
    return patch.object(_module("cuda.cudadrv.devicearray"), "DeviceNDArray", replacement)
