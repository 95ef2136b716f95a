"""Numba makes a module of IR for each function. Here they become one text that clang takes, with a kernel around them.

The notes become line numbers. In a build for checking they also become the `watch` and `mark` instructions that the
stepper and the checker read, and every access is pinned in place, as in CUDA's checking_build.py.
"""

import itertools
import re
from collections.abc import Iterator, Sequence

from llvmlite import ir

from gpulab.errors import Unsupported
from gpulab.frontends.cuda.ir import REGISTER_CLASS
from gpulab.frontends.numba import intrinsics, libdevice, notes
from gpulab.frontends.numba.internals import Lowered
from gpulab.toolchain.cache import digest

HEAD = """\
target datalayout = "e-p3:32:32-p4:32:32-p5:32:32-p6:32:32-p7:32:32-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"
declare i32 @vprintf(ptr, ptr) convergent
declare void @__assertfail(ptr, ptr, i32, ptr, i64)
attributes #0 = { convergent nounwind }
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: !1, emissionKind: DebugDirectivesOnly)
!1 = !DIFile(filename: "kernel.py", directory: ".")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})"""
FIRST_FREE_METADATA = 4
SHARED_SPACE = 3
GLOBAL_NAME = re.compile(r'@"[^"]*"')
METADATA = re.compile(r", ![\w.]+ !\d+")
MAY_FUSE = re.compile(r'^(%"[^"]*" = f(?:add|sub|mul)) ')
# How Numba adds a stride to a pointer. As arithmetic on integers, it would hide which array the result lies in.
BYTE_OFFSET = re.compile(
    r'(%"[^"]*") = ptrtoint (.+) to i64(.*)\n%"[^"]*" = add i64 \1, ([^,\n]+).*\n(%"[^"]*") = inttoptr .*'
)


class Linker:
    """`filename` is the kernel's. Code from another file has no lines of its own, and takes the line of its call."""

    def __init__(self, lowered: Lowered, filename: str, line: int, *, for_checking: bool, raises: bool) -> None:
        self._lowered, self._filename, self._line = lowered, filename, line
        self._for_checking, self._raises = for_checking, raises
        self._defined = {each.name: each for module in lowered.modules for each in module.functions if each.blocks}
        self._symbols: dict[object, str] = {}
        self._waiting: list[ir.Function] = []
        self._parts: dict[str, None] = {HEAD: None}  # as an ordered set
        self._locations: dict[tuple[str, int], str] = {}
        self._numbers = itertools.count(FIRST_FREE_METADATA)
        # clang names its lookup tables after the kernel, and those of two builds must not be taken for one.
        self.kernel = f"kernel_{digest(lowered.function.name, for_checking)[:8]}"
        self.arrays: dict[str, notes.NamedArray] = {}  # by symbol
        self.maths: dict[str, ir.FunctionType] = {}  # that libdevice must supply

    def link(self, is_passed: Sequence[bool]) -> str:
        """Of the function's flattened arguments, those that are not passed to the kernel are null."""
        function, scope = self._lowered.function, self._scope()
        given = [(each.type, f"%p{at}") for at, each in enumerate(function.args[1:])]
        pairs = list(zip(given, is_passed, strict=True))
        parameters = ", ".join(f"{kind} {name}" for (kind, name), passed in pairs if passed)
        arguments = "".join(f", {kind} {name if passed else 'null'}" for (kind, name), passed in pairs)
        where = self._location(scope, self._line)
        self._add(
            f"define ptx_kernel void @{self.kernel}({parameters}) #0 !dbg {scope} {{\n%result = alloca ptr\n"
            f"%status = call i32 {self._symbol(function)}(ptr %result{arguments}){where}\nret void{where}\n}}"
        )
        for each in self._waiting:  # it grows as we go
            self._define(each)
        return "\n".join(self._parts) + "\n"

    def _add(self, text: str) -> None:
        self._parts[text] = None

    def _metadata(self, text: str) -> str:
        name = f"!{next(self._numbers)}"
        self._add(f"{name} = {text}")
        return name

    def _scope(self) -> str:
        fields = f'name: "f", scope: !1, file: !1, line: {self._line}, type: !3, spFlags: DISPFlagDefinition, unit: !0'
        return self._metadata(f"distinct !DISubprogram({fields})")

    def _location(self, scope: str, line: int) -> str:
        if (scope, line) not in self._locations:
            self._locations[scope, line] = self._metadata(f"!DILocation(line: {line}, column: 1, scope: {scope})")
        return f", !dbg {self._locations[scope, line]}"

    def _symbol(self, value: ir.GlobalValue) -> str:
        """Its name in the text, to which it is added when it is first mentioned."""
        key = value.name if isinstance(value, ir.Function) else id(value)
        if key not in self._symbols:
            self._symbols[key] = self._function(value) if isinstance(value, ir.Function) else self._variable(value)
        return self._symbols[key]

    def _function(self, function: ir.Function) -> str:
        name, symbol = function.name, f"@function_{len(self._symbols)}"
        if name in self._defined:
            self._waiting.append(self._defined[name])
        elif name in intrinsics.INTRINSICS:
            self._add(intrinsics.definition(name, symbol))
        elif name.startswith(("llvm.", libdevice.PREFIX)):
            kind, symbol = function.ftype, f"@{name}"
            self._add(f"declare {kind.return_type} {symbol}({', '.join(map(str, kind.args))})")
            self.maths |= {name: kind} if name.startswith(libdevice.PREFIX) else {}
        elif name != "vprintf":
            raise Unsupported(f"The kernel calls {name}, which only NVIDIA's linker could supply, and gpulab cannot.")
        return "@vprintf" if name == "vprintf" else symbol

    def _variable(self, variable: ir.GlobalVariable) -> str:
        """A constant is named after its contents, since a Kernel keeps one copy of each name for all its builds."""
        text = METADATA.sub("", str(variable)).strip().partition('" = ')[2]
        symbol = f"@shared_{len(self._symbols)}" if variable.addrspace == SHARED_SPACE else f"@data_{digest(text)}"
        self._add(f"{symbol} = {text}")
        return symbol

    def _define(self, function: ir.Function) -> None:
        all_notes = [
            each.note for block in function.blocks for each in block.instructions if isinstance(each, notes.Noted)
        ]
        lines = [each.number for each in all_notes if isinstance(each, notes.Line) and each.filename == self._filename]
        scope, body = self._scope() if lines else "", []
        local_arrays = {id(each.storage): each for each in all_notes if isinstance(each, notes.NamedArray)}
        where = self._location(scope, min(lines)) if lines else ""
        for block in function.blocks:
            body.append(f"{block.get_reference()[1:]}:")
            for each in block.instructions:
                if not isinstance(each, notes.Noted):
                    body += [text + where for text in self._instruction(each, local_arrays)]
                elif not isinstance(each.note, notes.Line):
                    body += [text + where for text in self._noted(each.note, is_own=bool(lines))]
                elif each.note.filename == self._filename:
                    where = self._location(scope, each.note.number)
        by_reference = {each.get_reference(): each for each in function.module.global_values}
        text = BYTE_OFFSET.sub(r"\5 = getelementptr i8, \2, i64 \4\3", "\n".join(body))
        text = GLOBAL_NAME.sub(lambda found: self._symbol(by_reference[found[0]]), text)
        parameters = ", ".join(f"{each.type} {each.get_reference()}" for each in function.args)
        header = f"{function.ftype.return_type} {self._symbol(function)}({parameters}) alwaysinline #0"
        self._add(f"define internal {header}{' !dbg ' * bool(scope)}{scope} {{\n{text}\n}}")
        for kind in function.module.get_identified_types().values():
            self._parts = {kind.get_declaration(): None} | self._parts

    def _instruction(self, instruction: ir.Instruction, arrays: dict[int, notes.NamedArray]) -> Iterator[str]:
        text = MAY_FUSE.sub(r"\1 contract ", METADATA.sub("", str(instruction)).strip())
        if '@"llvm.dbg.' in text or isinstance(instruction, ir.Comment):
            return
        if not self._for_checking:
            yield text
        elif id(instruction) in arrays:
            yield from self._local_array(instruction, arrays[id(instruction)])
        elif '@"llvm.nvvm.bar' in text:
            yield from (self._pin(), text, self._pin())
        elif isinstance(instruction, ir.LoadInstr) and not _is_variable(instruction.operands[0], arrays):
            yield from (text, f"call void (...) @llvm.fake.use({_typed(instruction)})", self._pin())
        elif isinstance(instruction, ir.StoreInstr) and not _is_variable(instruction.operands[1], arrays):
            yield from (text, self._pin())
        else:
            yield text

    def _pin(self) -> str:
        return f'call void asm sideeffect "// pin {next(self._numbers)}", "~{{memory}}"() nounwind'

    def _local_array(self, slot: ir.AllocaInstr, array: notes.NamedArray) -> Iterator[str]:
        """A PTX variable of its own, where clang would merge all into one nameless frame."""
        symbol = f"local_{next(self._numbers)}"
        self.arrays[symbol] = array
        size_bytes = slot.allocated_type.count * (array.dtype.itemsize if array.dtype else 32)
        ptx = f"{{ .local .align 16 .b8 {symbol}[{size_bytes}]; mov.u32 $0, {symbol}; }}"
        yield f'%{symbol} = call ptr addrspace(5) asm sideeffect "{ptx}", "=r"()'
        yield f"{slot.get_reference()} = addrspacecast ptr addrspace(5) %{symbol} to ptr"

    def _noted(self, note: notes.Note, *, is_own: bool) -> Iterator[str]:
        if isinstance(note, notes.NamedArray) and isinstance(note.storage, ir.GlobalVariable):
            self.arrays[self._symbol(note.storage)[1:]] = note
        elif isinstance(note, notes.Raise) and self._raises:
            data, symbol = note.exception.encode() + b"\0", f"@text_{digest(note.exception)}"
            escaped = "".join(f"\\{byte:02X}" for byte in data)
            self._add(f'{symbol} = internal constant [{len(data)} x i8] c"{escaped}"')
            yield f"call void @__assertfail(ptr {symbol}, ptr null, i32 0, ptr null, i64 1)"
        elif isinstance(note, notes.Index) and self._for_checking:
            ptx = f"mark.index.{note.verb}._{note.name}.{note.axis}.{note.axes} $0, $1;"
            yield f'call void asm sideeffect "{ptx}", "l,l"({_typed(note.index)}, {_typed(note.length)}) nounwind'
        elif isinstance(note, notes.Assignment) and self._for_checking and is_own:
            kind, value = str(note.value.type), note.value.get_reference()
            if kind in ("i1", "i8", "half"):
                wide = f"%watched.{next(self._numbers)}"
                yield f"{wide} = {'bitcast' if kind == 'half' else 'zext'} {kind} {value} to i16"
                kind, value = "i16", wide
            ptx = f"watch.{note.name}.{note.dtype} $0;"
            yield f'call void asm sideeffect "{ptx}", "{REGISTER_CLASS[kind]}"({kind} {value}) nounwind'


def _typed(value: ir.Value) -> str:
    return f"{value.type} {value.get_reference()}"


def _is_variable(pointer: ir.Value, arrays: dict[int, notes.NamedArray]) -> bool:
    """Whether it points into a plain variable, which ends up in registers."""
    while isinstance(pointer, ir.GEPInstr | ir.CastInstr):
        pointer = pointer.operands[0]
    return isinstance(pointer, ir.AllocaInstr) and id(pointer) not in arrays
