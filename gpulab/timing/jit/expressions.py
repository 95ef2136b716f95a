"""Python's expressions in C.

Every operation puts its result in a new variable. So things happen in Python's order, which C would not promise for
one long expression, and clang removes the variables again.
"""

import ast
import builtins
import contextlib
import enum
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType

import numpy as np

from gpulab.timing.jit.marks import STEPS, wrapped
from gpulab.timing.jit.values import (
    BOOL,
    ELEMENTS,
    FLOAT,
    INT,
    NOTHING,
    NUMBERS,
    Array,
    Global,
    Kind,
    Record,
    Structs,
    Tuple,
    Untranslatable,
    Value,
    common,
    describe,
    item,
    kind_of,
)

# Each operator's C, the narrowest kind that it gives, and the widest that it takes.
OPERATORS: dict[type, tuple[str, Kind, Kind]] = {
    ast.Add: ("{} + {}", INT, FLOAT),
    ast.Sub: ("{} - {}", INT, FLOAT),
    ast.Mult: ("{} * {}", INT, FLOAT),
    ast.Div: ("(double){} / {}", FLOAT, FLOAT),
    ast.FloorDiv: ("floor_divide({}, {})", INT, INT),
    ast.Mod: ("modulo({}, {})", INT, INT),
    ast.LShift: ("shift_left({}, {})", INT, INT),
    ast.RShift: ("shift_right({}, {})", INT, INT),
    ast.BitAnd: ("{} & {}", BOOL, INT),
    ast.BitOr: ("{} | {}", BOOL, INT),
    ast.BitXor: ("{} ^ {}", BOOL, INT),
    ast.USub: ("-{}", INT, FLOAT),
    ast.Invert: ("~{}", INT, INT),
}
COMPARISONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
# Functions of one number, and what they give.
FUNCTIONS: dict[object, tuple[str, Kind]] = {
    int: ("(Int){}", INT),
    float: ("(double){}", FLOAT),
    wrapped: ("{}", INT),
    math.ceil: ("ceiling({})", INT),
    math.exp: ("exp_function({})", FLOAT),
}


@dataclass(frozen=True)
class Place:
    """Where an element, a field or a part of an array lies."""

    address: str
    dtype: np.dtype
    shape: tuple[str, ...] = ()


class Expressions:
    """Writes the lines of one C function. `call_step` translates a step, and gives its name and result."""

    def __init__(
        self, function: FunctionType, structs: Structs, call_step: Callable[[FunctionType, list[Kind]], Value]
    ) -> None:
        self.function, self.structs, self.call_step = function, structs, call_step
        self.variables: dict[str, Kind] = {}
        self.lines: list[str] = []
        self.depth = 1

    def write(self, line: str) -> None:
        self.lines.append("  " * self.depth + line)

    @contextlib.contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.write(head + " {")
        self.depth += 1
        yield
        self.depth -= 1
        self.write("}")

    def new(self, c: str, kind: Kind) -> Value:
        name = f"t{len(self.lines)}"
        self.write(f"{self.structs.type_of(kind)} {name} = {c};")
        return Value(name, kind)

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(constant):
                return _constant(constant)
            case ast.Name(name):
                return self._name(name)
            case ast.Attribute() | ast.Subscript():
                part = self.part(node)
                return self.read(part) if isinstance(part, Place) else part
            case ast.BinOp(left, operator, right):
                return self.operate(operator, self.value(left), self.value(right))
            case ast.UnaryOp(ast.Not(), operand):
                return self.new(f"!{self.truth(operand).c}", BOOL)
            case ast.UnaryOp(operator, operand):
                return self.operate(operator, self.value(operand))
            case ast.BoolOp(operator, operands):
                return self._short_circuit(operator, operands, lambda operand: self.number(operand, BOOL))
            case ast.Compare(left, [ast.In()], [ast.Tuple(choices)]):
                sought = self.number(left)
                return self.new(" | ".join(f"({sought.c} == {self.number(each).c})" for each in choices), BOOL)
            case ast.Compare(left, operators, rights) if all(type(each) in COMPARISONS for each in operators):
                return self._compare(self.number(left), operators, rights)
            case ast.IfExp(test, chosen, otherwise):
                return self._choose(test, chosen, otherwise)
            case ast.Tuple(elements):
                items = [self.value(element) for element in elements]
                return self.new(f"{{{', '.join(each.c for each in items)}}}", Tuple(tuple(each.kind for each in items)))
            case ast.Call(callee, arguments, []):
                return self._call(self.value(callee).kind, [self.value(argument) for argument in arguments], node)
        raise Untranslatable(f"`{ast.unparse(node)}` cannot be compiled")

    def number(self, node: ast.expr, widest: Kind = FLOAT) -> Value:
        return require_number(self.value(node), widest)

    def truth(self, node: ast.expr) -> Value:
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node.op, node.values, self.truth)
        value = self.number(node)
        return value if value.kind is BOOL else self.new(f"{value.c} != 0", BOOL)

    def operate(self, operator: ast.AST, *operands: Value) -> Value:
        if type(operator) not in OPERATORS:
            raise Untranslatable(f"the operator {type(operator).__name__} cannot be compiled")
        c, kind, widest = OPERATORS[type(operator)]
        for operand in operands:
            kind = common(kind, require_number(operand, widest).kind)
        return self.new(c.format(*(operand.c for operand in operands)), kind)

    def _name(self, name: str) -> Value:
        if name in self.variables:
            return Value(f"v_{name}", self.variables[name])
        code = self.function.__code__
        if name not in code.co_varnames + code.co_freevars:
            for scope in (self.function.__globals__, vars(builtins)):
                if name in scope:
                    return _constant(scope[name])
        raise Untranslatable(f"`{name}` is neither a global nor a variable that has been set")

    def _short_circuit(self, operator: ast.boolop, nodes: list[ast.expr], truth: Callable[[ast.expr], Value]) -> Value:
        result = self.new(truth(nodes[0]).c, BOOL)
        for node in nodes[1:]:
            with self.block(f"if ({'!' * isinstance(operator, ast.Or)}{result.c})"):
                self.write(f"{result.c} = {truth(node).c};")
        return result

    def _compare(self, left: Value, operators: list[ast.cmpop], rights: list[ast.expr]) -> Value:
        right = self.number(rights[0])
        result = self.new(f"{left.c} {COMPARISONS[type(operators[0])]} {right.c}", BOOL)
        if operators[1:]:
            with self.block(f"if ({result.c})"):
                self.write(f"{result.c} = {self._compare(right, operators[1:], rights[1:]).c};")
        return result

    def _choose(self, test: ast.expr, chosen: ast.expr, otherwise: ast.expr) -> Value:
        """The result's kind is known last, so the lines that name it are filled in then."""
        condition, branches = self.truth(test), []
        name, declaration = f"t{len(self.lines)}", len(self.lines)
        self.write("")
        for head, node in ((f"if ({condition.c})", chosen), ("else", otherwise)):
            with self.block(head):
                branches.append((self.value(node), len(self.lines)))
                self.write("")
        kind = common(*(value.kind for value, _ in branches))
        self.lines[declaration] += f"{self.structs.type_of(kind)} {name};"
        for value, line in branches:
            self.lines[line] += f"{name} = {self.structs.convert(value, kind)};"
        return Value(name, kind)

    def _call(self, callee: Kind, arguments: list[Value], node: ast.expr) -> Value:
        function = callee.thing if isinstance(callee, Global) else None
        match arguments:
            case _ if isinstance(function, FunctionType) and function in STEPS:
                step = self.call_step(function, [argument.kind for argument in arguments])
                c = f"{step.c}({', '.join(argument.c for argument in arguments)})"
                if step.kind is not NOTHING:
                    return self.new(c, step.kind)
                self.write(c + ";")
                return Value("", NOTHING)
            case [Value(c, Array())] if function is len:
                return self.new(f"{c}.shape[0]", INT)
            case [x] if function is abs:
                c = "__builtin_fabs({0})" if require_number(x).kind is FLOAT else "{0} < 0 ? -{0} : {0}"
                return self.new(c.format(x.c), common(x.kind, INT))
            case [x] if callable(function) and function in FUNCTIONS:
                c, kind = FUNCTIONS[function]
                return self.new(c.format(require_number(x).c), kind)
            case [best, _, *_] if function is min or function is max:
                for x in arguments[1:]:
                    c = f"{x.c} {'<' if function is min else '>'} {best.c} ? {x.c} : {best.c}"
                    best = self.new(c, common(require_number(best).kind, x.kind))
                return best
        raise Untranslatable(f"the call `{ast.unparse(node)}` cannot be compiled; a helper must be marked with @step")

    # Arrays and records.

    def part(self, node: ast.Attribute | ast.Subscript) -> Place | Value:
        """What follows a dot or stands in brackets. A Place can be assigned to."""
        whole = self.value(node.value)
        match node, whole.kind:
            case ast.Attribute(_, "value"), _ if whole.kind is INT:  # of an IntEnum
                return whole
            case ast.Attribute(_, name), Global(thing) if hasattr(thing, name):
                return _constant(getattr(thing, name))
            case ast.Attribute(_, name), Tuple(_, names) if name in names:
                return item(whole, names.index(name))
            case ast.Attribute(_, name), Record(dtype) if dtype.fields and name in dtype.fields:
                field, offset = dtype.fields[name][:2]
                return Place(f"{whole.c} + {offset} /* {name} */", field.base, tuple(map(str, field.shape)))
            case ast.Attribute(_, "shape"), Array(_, ndim):
                return self.new(f"{{{', '.join(whole_of(whole).shape)}}}", Tuple((INT,) * ndim))
            case ast.Subscript(_, ast.Constant(int(index))), Tuple(items) if index < len(items):
                return item(whole, index)
            case ast.Subscript(_, ast.Slice(lower, upper, None)), Array():
                return self._slice(whole_of(whole), lower, upper)
            case ast.Subscript(_, index), Array():
                place = whole_of(whole)
                for each in index.elts if isinstance(index, ast.Tuple) else [index]:
                    place = self._index(place, self.value(each))
                return place
        raise Untranslatable(f"this {describe(whole.kind)} has no `{ast.unparse(node)}` in compiled code")

    def _index(self, array: Place, index: Value) -> Place:
        if not array.shape:
            raise Untranslatable("there are more indices than the array has dimensions")
        if index.kind is not INT:
            raise Untranslatable(f"an index must be an int, not {describe(index.kind)}")
        return element(array, f"position({index.c}, {array.shape[0]})")

    def _slice(self, array: Place, lower: ast.expr | None, upper: ast.expr | None) -> Place:
        length = array.shape[0]
        start = self.new(f"bound({self.number(lower, INT).c}, {length})", INT).c if lower else "0"
        stop = self.new(f"bound({self.number(upper, INT).c}, {length})", INT).c if upper else length
        rows = f"({stop} > {start} ? {stop} - {start} : 0)"
        return Place(element(array, start).address, array.dtype, (rows, *array.shape[1:]))

    def read(self, place: Place) -> Value:
        if place.shape:
            return self.new(f"{{{place.address}, {{{', '.join(place.shape)}}}}}", Array(place.dtype, len(place.shape)))
        if place.dtype.names:
            return self.new(place.address, Record(place.dtype))
        c, kind = _number_in(place)
        return self.new(f"*({c} *)({place.address})", kind)

    def store(self, place: Place, value: Value) -> None:
        """A number goes into every element of an array."""
        c, kind = _number_in(place)
        require_number(value, kind)
        if not place.shape:
            self.write(f"*({c} *)({place.address}) = {value.c};")
            return
        with self.block(f"for (Int i = 0; i < {' * '.join(place.shape)}; i++)"):
            self.write(f"(({c} *)({place.address}))[i] = {value.c};")


def whole_of(array: Value) -> Place:
    assert isinstance(array.kind, Array)
    shape = tuple(f"{array.c}.shape[{axis}]" for axis in range(array.kind.ndim))
    return Place(f"{array.c}.data", array.kind.dtype, shape)


def element(array: Place, index: str) -> Place:
    """Along the first axis."""
    offset = " * ".join([index, *array.shape[1:], str(array.dtype.itemsize)])
    return Place(f"{array.address} + {offset}", array.dtype, array.shape[1:])


def require_number(value: Value, widest: Kind = FLOAT) -> Value:
    if value.kind not in NUMBERS or common(value.kind, widest) is not widest:
        needed = "a number" if widest is FLOAT else describe(widest)
        raise Untranslatable(f"{needed} is needed here, not {describe(value.kind)}")
    return value


def _number_in(place: Place) -> tuple[str, Kind]:
    if place.dtype not in ELEMENTS:
        raise Untranslatable(f"compiled code cannot read or write a whole {place.dtype}")
    return ELEMENTS[place.dtype]


def _constant(thing: object) -> Value:
    if isinstance(thing, enum.Enum):
        thing = thing.value
    if isinstance(thing, int) and -(2**63) < thing < 2**63:
        return Value(f"({int(thing)}LL)", kind_of(thing))
    if isinstance(thing, float) and math.isfinite(thing):
        return Value(f"({float(thing)!r})", FLOAT)
    if isinstance(thing, int | float | str):
        raise Untranslatable(f"{thing!r} is not a number of 64 bits")
    return Value("", NOTHING if thing is None else Global(thing))
