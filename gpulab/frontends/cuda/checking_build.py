"""Turns IR into the build that `check` and the stepper run, in which the student's bugs survive.

An optimiser may delete a racing store or a read past the end of an array, and merge two barriers into one. Here an
empty piece of assembly that "may touch any memory" follows every access, so none can be moved, merged or dropped.
Plain variables still end up in registers, since nothing else knows their addresses.
"""

import itertools
import re
from collections.abc import Iterator

from gpulab.frontends.cuda.declarations import Declared, describe, dtype_of, holds_array, is_pointer, size_bytes_of
from gpulab.frontends.cuda.ir import ALLOCA, NAME, REGISTER_CLASS, Definition, Module, Node, location_suffix

DECLARE = re.compile(rf"    #dbg_declare\(ptr (%{NAME}), (!\d+),")
LOAD = re.compile(rf"  (%{NAME}) = load (?:volatile )?(<[^>]*>|\w+), ptr (.+), align ")
STORE = re.compile(r"  store (?:volatile )?(<[^>]*>|\w+) (.+?), ptr (.+), align ")
BARRIER = re.compile(r"@llvm\.nvvm\.bar|@llvm\.mem(cpy|set|move)")
PROMISES = re.compile(r"(?<=getelementptr) inbounds( nuw)?| noalias(?= )| dereferenceable\(\d+\)")
USERS_NAME = re.compile(r"(?!this$|__)\w+", re.ASCII)
LOCAL_PREFIX = "__local_array_"
DIVISOR = re.compile(rf"  %{NAME} = [us](?:div|rem) (i32|i64) [^,]+, (%{NAME}|0\b)")
BLOCK_SCOPE = re.compile(r"^_Z\d+atomic[A-Za-z]+_block|__atomic_operations.*thread_scopeE2E")
ATOMIC = re.compile(r" (atomicrmw|cmpxchg|load atomic|store atomic) |@llvm\.nvvm\.atomic|@_Z\d+atomic[A-Z]")
SPLIT_BARRIER = re.compile(r"8standard7barrierI.*E(?:6(arrive)|4(wait))E")


def preserve_accesses(module: Module) -> dict[str, Declared]:
    """Rewrites the module, and returns the local arrays that it made into variables of their own, by symbol."""
    numbers = itertools.count()
    arrays: dict[str, Declared] = {}
    for definition in module.definitions:
        variables = {found[1]: module.node(found[2]) for line in definition.body if (found := DECLARE.match(line))}
        definition.header = PROMISES.sub("", definition.header)
        definition.body = [PROMISES.sub("", line) for line in definition.body]
        definition.body = list(_separate_arrays(definition, variables, arrays))
        definition.body = list(_pin_accesses(definition, variables, numbers))
        definition.body = list(_add_marks(definition))
    # A private shared array that is never read would be removed, with every store to it.
    module.rest = re.sub(r"= internal (?=(unnamed_addr )?addrspace\(3\))", "= ", module.rest)
    return arrays


def _separate_arrays(definition: Definition, variables: dict[str, Node], arrays: dict[str, Declared]) -> Iterator[str]:
    """Gives each local array a PTX variable, where clang would merge them all into one nameless frame."""
    declarations = []
    for line in definition.body:
        slot = ALLOCA.match(line)
        if slot and slot[1] in variables and holds_array(variables[slot[1]]["type"]):
            pointer, variable = slot[1], variables[slot[1]]
            symbol, address = f"{LOCAL_PREFIX}{len(arrays)}", f"%local.array.{len(arrays)}"
            arrays[symbol] = describe(variable)
            ptx = (
                f"{{ .local .align {slot[2]} .b8 {symbol}[{size_bytes_of(variable['type'])}]; mov.u32 $0, {symbol}; }}"
            )
            declarations.append(f'  {address} = call ptr addrspace(5) asm sideeffect "{ptx}", "=r"()')
            declarations.append(f"  {pointer} = addrspacecast ptr addrspace(5) {address} to ptr")
            continue
        if not slot and line.startswith(" "):  # the remaining allocas stay together at the top
            yield from declarations
            declarations.clear()
        yield line


def _pin_accesses(definition: Definition, variables: dict[str, Node], numbers: Iterator[int]) -> Iterator[str]:
    plain = {slot[1] for line in definition.body if (slot := ALLOCA.match(line))}
    for line in definition.body:
        load, store, where = LOAD.match(line), STORE.match(line), location_suffix(line)
        if BARRIER.search(line):
            yield from (_pin(next(numbers), where), line, _pin(next(numbers), where))
            continue
        yield line
        if load and load[3] not in plain:
            yield f"  call void (...) @llvm.fake.use({load[2]} {load[1]}){where}"
            yield _pin(next(numbers), where)
        elif store and store[3] not in plain:
            yield _pin(next(numbers), where)
        elif store and store[3] in variables:
            yield from _watch(variables[store[3]], store[1], store[2], where)


def _add_marks(definition: Definition) -> Iterator[str]:
    """Points out to the checker what the PTX would not show. The optimiser would fold a division by zero away."""
    has_block_scope, barrier = BLOCK_SCOPE.search(definition.symbol), SPLIT_BARRIER.search(definition.symbol)
    for line in definition.body:
        if barrier and line.startswith("  ") and not ALLOCA.match(line):
            yield f'  call void asm sideeffect "mark.{barrier[1] or barrier[2]} $0;", "l"(ptr %this) nounwind'
            barrier = None
        if divisor := DIVISOR.match(line):
            operand = f'"{REGISTER_CLASS[divisor[1]]}"({divisor[1]} {divisor[2]})'
            yield f'  call void asm sideeffect "mark.divisor $0;", {operand} nounwind{location_suffix(line)}'
        elif has_block_scope and ATOMIC.search(line):
            yield '  call void asm sideeffect "mark.block_scope;", "~{memory}"() nounwind'
        yield line


def _pin(number: int, where: str) -> str:
    """Each has a text of its own, or two equal ones could be merged."""
    return f'  call void asm sideeffect "// pin {number}", "~{{memory}}"() nounwind{where}'


def _watch(variable: Node, kind: str, value: str, where: str) -> Iterator[str]:
    """Tells the stepper which register now holds a source variable."""
    name, dtype = variable.string("name"), dtype_of(variable["type"])
    is_number = kind in REGISTER_CLASS and dtype is not None and dtype.kind != "V"
    if is_number and USERS_NAME.fullmatch(name):
        ptx = f"watch.{name}.{'pointer' if is_pointer(variable['type']) else dtype} $0;"
        yield f'  call void asm sideeffect "{ptx}", "{REGISTER_CLASS[kind]}"({kind} {value}) nounwind{where}'
