"""Python's statements and functions in C. A function is translated once for each set of kinds that it is given."""

import ast
import functools
import inspect
import textwrap
from collections.abc import Callable
from pathlib import Path
from types import FunctionType

from gpulab.timing.jit.expressions import Expressions, Place, element, whole_of
from gpulab.timing.jit.values import (
    INT,
    NOTHING,
    Array,
    Global,
    Kind,
    Simple,
    Structs,
    Tuple,
    Untranslatable,
    Value,
    common,
    describe,
    item,
)

PRELUDE = Path(__file__).with_name("prelude.h")


def translate(function: Callable[..., object], kinds: list[Kind]) -> tuple[str, Kind]:
    """The C of a library whose `entry` calls the function with the fields of a struct, and the kind of its result."""
    assert isinstance(function, FunctionType)
    library = _Library()
    called = library.function(function, kinds)
    if not isinstance(called.kind, Simple):
        raise Untranslatable(f"{function.__name__} must return a number or nothing, not {describe(called.kind)}")
    given = Value("given", Tuple(tuple(kinds), function.__code__.co_varnames[: len(kinds)]))
    call = f"{called.c}({', '.join(item(given, index).c for index in range(len(kinds)))})"
    entry = f"EXPORT {called.kind.c} entry({library.structs.type_of(given.kind)} given) {{ return {call}; }}\n"
    parts = [PRELUDE.read_text(encoding="utf-8"), *library.structs.declarations, *library.definitions, entry]
    return "\n".join(parts), called.kind


class _Library:
    def __init__(self) -> None:
        self.structs = Structs()
        self.definitions: list[str] = []
        self.translated: dict[tuple[object, ...], Value] = {}
        self.under_way: list[FunctionType] = []

    def function(self, function: FunctionType, kinds: list[Kind]) -> Value:
        """Its name in C, and the kind of its result."""
        key = (function, *kinds)
        if key not in self.translated:
            if function in self.under_way:
                raise Untranslatable(f"{function.__name__} calls itself, which cannot be compiled")
            self.under_way.append(function)
            body = _Function(function, self.structs, self.function)
            text = body.translate(kinds)
            self.under_way.pop()
            name, returns = f"{function.__name__}_{len(self.translated)}", body.returns or NOTHING
            self.definitions.append(f"\nstatic inline {self.structs.type_of(returns)} {name}{text}")
            self.translated[key] = Value(name, returns)
        return self.translated[key]


class _Located(Untranslatable):
    """One that already names its line."""


class _Function(Expressions):
    returns: Kind | None = None
    widened = False

    def translate(self, kinds: list[Kind]) -> str:
        """The parameters and the body. If a variable turns out wider than was thought, it starts again."""
        definition = _definition(self.function)
        names = [parameter.arg for parameter in definition.args.args]
        if len(names) != len(kinds):
            raise Untranslatable(f"{self.function.__name__} must be given all of its {len(names)} arguments")
        self.variables = dict(zip(names, kinds, strict=True))
        self.widened = True
        while self.widened:
            self.lines, self.widened = [], False
            self._statements(definition.body)
        if self.returns not in (None, NOTHING) and not _always_returns(definition.body):
            raise Untranslatable(f"{self.function.__name__} can end without returning its value")
        parameters = []
        for name, kind in zip(names, kinds, strict=True):
            unchanging = "restrict " if isinstance(kind, Tuple) and kind.names else ""
            parameters.append(f"{self.structs.type_of(kind)} {unchanging}p_{name}")
        variables = [
            f"  {self.structs.type_of(kind)} v_{name} = "
            f"{self.structs.convert(Value(f'p_{name}', kinds[names.index(name)]), kind) if name in names else '{0}'};"
            for name, kind in self.variables.items()
        ]
        return "\n".join([f"({', '.join(parameters)}) {{", *variables, *self.lines, "}"])

    def _widen(self, before: Kind | None, kind: Kind) -> Kind:
        wide = common(before or kind, kind)
        self.widened |= before is not None and wide != before
        return wide

    def _statements(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            try:
                self._statement(statement)
            except _Located:
                raise
            except Untranslatable as error:
                code = self.function.__code__
                line = code.co_firstlineno + statement.lineno - 1
                raise _Located(f"{code.co_filename}, line {line}, in {code.co_name}: {error}") from None

    def _statement(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Expr(ast.Constant(str())) | ast.Pass():
                pass
            case ast.Expr(expression):
                self.value(expression)
            case ast.Assign(targets, expression):
                value = self.value(expression)
                if isinstance(expression, ast.Name):  # which one of the targets may be
                    value = self.new(value.c, value.kind)
                for target in targets:
                    self._assign(target, value)
            case ast.AugAssign(ast.Name() as target, operator, expression):
                self._assign(target, self.operate(operator, self.value(target), self.value(expression)))
            case ast.AugAssign(target, operator, expression):
                place = self._place(target)
                self.store(place, self.operate(operator, self.read(place), self.value(expression)))
            case ast.If(test, body, otherwise):
                with self.block(f"if ({self.truth(test).c})"):
                    self._statements(body)
                if otherwise:
                    with self.block("else"):
                        self._statements(otherwise)
            case ast.While(test, body, []):
                with self.block("for (;;)"):
                    self.write(f"if (!{self.truth(test).c}) break;")
                    self._statements(body)
            case ast.For(target, ast.Call(callee, bounds, []), body, []) if self.value(callee).kind == Global(range):
                self._for_range(target, [self.new(self.number(bound, INT).c, INT).c for bound in bounds], body)
            case ast.For(target, sequence, body, []):
                self._for_each(target, self.value(sequence), body)
            case ast.Break():
                self.write("break;")
            case ast.Continue():
                self.write("continue;")
            case ast.Return(expression):
                value = self.value(expression) if expression else Value("", NOTHING)
                self.returns = self._widen(self.returns, value.kind)
                self.write(f"return {self.structs.convert(value, self.returns)};")
            case _:
                raise Untranslatable(f"`{ast.unparse(statement).splitlines()[0]}` cannot be compiled")

    def _assign(self, target: ast.expr, value: Value) -> None:
        match target, value.kind:
            case _ if value.kind is NOTHING:
                raise Untranslatable("None is not a value that compiled code can hold")
            case ast.Name(name), _:
                self.structs.type_of(value.kind)  # refuses what C cannot hold
                kind = self.variables[name] = self._widen(self.variables.get(name), value.kind)
                self.write(f"v_{name} = {self.structs.convert(value, kind)};")
            case ast.Tuple(targets), Tuple(items) if len(targets) == len(items):
                for index, each in enumerate(targets):
                    self._assign(each, item(value, index))
            case _:
                self.store(self._place(target), value)

    def _place(self, target: ast.expr) -> Place:
        place = self.part(target) if isinstance(target, ast.Attribute | ast.Subscript) else None
        if not isinstance(place, Place):
            raise Untranslatable(f"`{ast.unparse(target)}` cannot be given this value in compiled code")
        return place

    def _for_range(self, target: ast.expr, bounds: list[str], body: list[ast.stmt]) -> None:
        if not 1 <= len(bounds) <= 3:
            raise Untranslatable("range takes one to three arguments")
        start, stop, stride = ["0", *bounds, "1"] if len(bounds) == 1 else [*bounds, "1"][:3]
        i = self.new(start, INT)
        with self.block(f"for (; {stride} > 0 ? {i.c} < {stop} : {i.c} > {stop}; {i.c} += {stride})"):
            self._assign(target, i)
            self._statements(body)

    def _for_each(self, target: ast.expr, sequence: Value, body: list[ast.stmt]) -> None:
        if not isinstance(sequence.kind, Array):
            raise Untranslatable(f"`for` goes over a range or an array, not {describe(sequence.kind)}")
        array, i = whole_of(self.new(sequence.c, sequence.kind)), self.new("0", INT).c
        with self.block(f"for (; {i} < {array.shape[0]}; {i}++)"):
            self._assign(target, self.read(element(array, i)))
            self._statements(body)


@functools.cache
def _definition(function: FunctionType) -> ast.FunctionDef:
    definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    if not isinstance(definition, ast.FunctionDef):
        raise Untranslatable(f"{function.__name__} must be written with `def`")
    return definition


def _always_returns(statements: list[ast.stmt]) -> bool:
    match statements:
        case [*_, ast.Return()]:
            return True
        case [*_, ast.If(_, body, otherwise)]:
            return _always_returns(body) and _always_returns(otherwise)
    return False
