"""Keeps a float4 and its kin whole: one wide load or store, as under nvcc.

clang writes the copy of a struct as a memcpy, which the optimiser takes apart into as many accesses as it likes.
Here such a copy becomes one vector access on each side that is memory, and single values on a side that is a local
variable. In between, the values pass through empty assembly, so that none of them looks unused or unchanged.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from gpulab.frontends.cuda.ir import ALLOCA, NAME, PURE, REGISTER_CLASS, Definition, Module, location_suffix

COPY = re.compile(
    r"  call void @llvm\.memcpy\.p0\.p0\.i64\(ptr align (?P<target_align>\d+) (?P<target>.+), "
    r"ptr align (?P<source_align>\d+) (?P<source>.+), i64 (?P<size>4|8|16|32), i1 false\)"
)
STRUCT = re.compile(rf"^(%{NAME}) = type {{ (.*) }}$", re.MULTILINE)
ALIGNED_STRUCT = re.compile(r'DICompositeType\(.*?name: "(.+?)".*, align: (\d+),.* identifier: (".+")\)')
STRUCT_POINTER = re.compile(rf"  (%{NAME}) = (?:alloca|getelementptr[a-z ]*) (%{NAME}), (align|ptr \S+ i64)")
ELEMENT = re.compile(rf"  (%{NAME}) = getelementptr .*?, ptr (%{NAME}),")
LANE_BYTES = {"i8": 1, "i16": 2, "i32": 4, "float": 4, "i64": 8, "double": 8}
LANE_BYTES |= {"%struct.__half": 2, "%struct.__nv_bfloat16": 2}
WIDEST_ACCESS_BYTES = 16


@dataclass
class _Move:
    """The instructions of one copy. Its values are named after `name`."""

    name: str
    count: int
    lane_bytes: int
    where: str

    def __post_init__(self) -> None:
        self.lane = f"i{8 * self.lane_bytes}"
        self.vector = f"<{self.count} x {self.lane}>"
        self.align_bytes = min(self.count * self.lane_bytes, WIDEST_ACCESS_BYTES)

    def as_one_value(self, source: str, target: str) -> Iterator[str]:
        yield f"{self.name} = load {self.vector}, ptr {source}, align {self.align_bytes}"
        yield f"store {self.vector} {self.name}, ptr {target}, align {self.align_bytes}"

    def as_one_word(self, source: str, target: str) -> Iterator[str]:
        yield f"{self.name} = load i32, ptr {source}, align 4"
        yield f'{self.name}.all = call i32 asm "", "=r,0"(i32 {self.name}) {PURE}'
        yield f"store i32 {self.name}.all, ptr {target}, align 4"

    def load(self, source: str, is_variable: bool) -> Iterator[str]:
        if not is_variable:
            yield f"{self.name} = load {self.vector}, ptr {source}, align {self.align_bytes}"
        for lane in range(self.count):
            if is_variable:
                yield f"{self.name}.from{lane} = getelementptr {self.lane}, ptr {source}, i64 {lane}"
                yield f"{self.name}.in{lane} = load {self.lane}, ptr {self.name}.from{lane}, align {self.lane_bytes}"
            else:
                yield f"{self.name}.in{lane} = extractelement {self.vector} {self.name}, i32 {lane}"

    def hide(self) -> Iterator[str]:
        lanes, group = range(self.count), "{ " + ", ".join([self.lane] * self.count) + " }"
        constraints = ",".join([f"={REGISTER_CLASS[self.lane]}"] * self.count + [str(lane) for lane in lanes])
        arguments = ", ".join(f"{self.lane} {self.name}.in{lane}" for lane in lanes)
        yield f'{self.name}.all = call {group} asm "", "{constraints}"({arguments}) {PURE}'
        for lane in lanes:
            yield f"{self.name}.out{lane} = extractvalue {group} {self.name}.all, {lane}"

    def store(self, target: str, is_variable: bool, values: str) -> Iterator[str]:
        so_far = "poison"
        for lane in range(self.count):
            value, step = f"{self.lane} {self.name}.{values}{lane}", f"{self.name}.to{lane}"
            if is_variable:
                yield f"{step} = getelementptr {self.lane}, ptr {target}, i64 {lane}"
                yield f"store {value}, ptr {step}, align {self.lane_bytes}"
            else:
                yield f"{step} = insertelement {self.vector} {so_far}, {value}, i32 {lane}"
                so_far = step
        if not is_variable:
            yield f"store {self.vector} {so_far}, ptr {target}, align {self.align_bytes}"

    def lines(self, source: str, target: str, variables: set[str]) -> list[str]:
        if self.lane_bytes == 1 and source not in variables:  # a pixel, of which not all channels may be used
            code = [*self.as_one_word(source, target)]
        elif self.lane_bytes < 4:  # bytes and halves travel packed in words
            code = [*self.as_one_value(source, target)]
        elif source in variables and target in variables:
            code = [*self.load(source, True), *self.store(target, True, "in")]
        else:
            code = [*self.load(source, source in variables), *self.hide()]
            code += self.store(target, target in variables, "out")
        return [f"  {instruction}{self.where}" for instruction in code]


class VectorCopies:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.members = {name: members.split(", ") for name, members in STRUCT.findall(module.rest)}
        self.aligned = {tag: (name, int(bits) // 8) for name, bits, tag in ALIGNED_STRUCT.findall(module.rest)}
        self.numbers = itertools.count()

    def rewrite(self, definition: Definition) -> Iterator[str]:
        struct_at: dict[str, str] = {}
        variables: set[str] = set()  # pointers into local variables
        for line in definition.body:
            if pointer := STRUCT_POINTER.match(line):
                struct_at[pointer[1]] = pointer[2]
            if slot := ALLOCA.match(line):
                variables.add(slot[1])
            elif (element := ELEMENT.match(line)) and element[2] in variables:
                variables.add(element[1])
            copy = COPY.match(line)
            move = self._plan(copy, struct_at) if copy else None
            yield from move.lines(copy["source"], copy["target"], variables) if copy and move else [line]

    def _plan(self, copy: re.Match[str], struct_at: dict[str, str]) -> _Move | None:
        """None unless the struct is aligned like a vector. One whose members are unknown is taken for a float4."""
        name, declared_bytes = self._copied_type(copy.string)
        struct = f"%struct.{name}" if name else struct_at.get(copy["target"]) or struct_at.get(copy["source"], "")
        members, size_bytes = self.members.get(struct, []), int(copy["size"])
        align_bytes = max(declared_bytes, min(int(copy["target_align"]), int(copy["source_align"])))
        lane_bytes = LANE_BYTES.get(members[0], 0) if members else 4 * (size_bytes >= 16 or bool(name))
        if align_bytes < min(size_bytes, WIDEST_ACCESS_BYTES) or "ptr" in members or lane_bytes in (0, size_bytes):
            return None
        if size_bytes >= 8:
            lane_bytes = max(lane_bytes, 4)
        values = f"%vector.{next(self.numbers)}"
        return _Move(values, size_bytes // lane_bytes, lane_bytes, location_suffix(copy.string))

    def _copied_type(self, line: str) -> tuple[str, int]:
        """The name and alignment of a copy's type. In `*(float4*)&tile[i]` the memcpy knows only the array's."""
        tag = re.search(r"!tbaa (!\d+)", line)
        described = self.module.node(tag[1]).items()[1].text if tag else ""
        identifier = re.search(r'"_ZTS[^"]+"', described)
        return self.aligned.get(identifier[0] if identifier else "", ("", 0))
