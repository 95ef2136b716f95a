"""Takes the answers out of a lesson's Python: its cells and the modules beside it, which are read as one program."""

import ast
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from gpulab.errors import LessonError
from gpulab.teaching.handouts.code import Code, last_name, names_bound, names_used

# Each kind of question, and its arguments that are dropped.
SECRET_ARGUMENTS = {
    "Prediction": ["explanation"],
    "NumberExercise": ["explanation", "mistakes"],
    "KernelExercise": ["explanation"],
    "LaunchExercise": ["explanation"],
    "ProgramExercise": ["explanation"],
}
SCOPES = (ast.FunctionDef, ast.Lambda, ast.For, ast.ListComp, ast.DictComp, ast.GeneratorExp)


@dataclass
class Withholding:
    """Each `sources` maps a place, such as "cell 3", to its text."""

    starters: Mapping[
        str, object
    ]  # by question: source, a launch's settings as Python, or None for a number or a choice
    starter_for: Callable[[str], str | None]  # the starter of the exercise that this source solves, if it solves one
    modules: Collection[str]  # the names of those beside the lesson

    def apply(self, sources: Mapping[str, str]) -> dict[str, str]:
        codes = {place: Code(text) for place, text in sources.items()}
        self._statements = [statement for code in codes.values() for statement in code.tree.body]
        self._kinds = self._question_classes()
        self._verifiers = {"verify"} | {
            each.name
            for each in self._statements
            if isinstance(each, ast.FunctionDef) and self._only_verifies(each, {"verify"})
        }
        self._verdicts = {name for each in self._statements if self._checks(each) for name in names_bound(each)}
        self._choices: set[str] = set()  # variables that hold a prediction's choices
        for place, code in codes.items():
            for call in code.calls():
                if kind := self._kinds.get(last_name(call.func)):
                    self._withhold(place, code, call, kind)
        for code in codes.values():
            self._edit(code)
        return {place: code.edited() for place, code in codes.items()}

    def without_definitions(self, sources: Mapping[str, str], unused: set[str]) -> dict[str, str]:
        """Without the statements that only bind these names, which nothing needs any more."""
        unused = unused - {*self.starters, *self._kinds}
        codes = {place: Code(text) for place, text in sources.items()}
        for code in codes.values():
            for statement in code.tree.body:
                if isinstance(statement, ast.Import | ast.ImportFrom):
                    self._trim_import(code, statement, unused)
                elif (bound := names_bound(statement)) and bound <= unused and not self._asks(statement):
                    code.remove(statement)
        return {place: code.edited() for place, code in codes.items()}

    def _trim_import(self, code: Code, statement: ast.Import | ast.ImportFrom, unused: set[str]) -> None:
        def is_needed(alias: ast.alias) -> bool:
            package = (getattr(statement, "module", None) or alias.name).partition(".")[0]
            is_ours = package in self.modules or bool(getattr(statement, "level", None))
            return not is_ours or (alias.asname or alias.name.partition(".")[0]) not in unused

        needed = list(filter(is_needed, statement.names))
        if not needed:
            code.remove(statement)
        elif needed != statement.names:
            statement.names = needed
            code.replace(statement, ast.unparse(statement))

    def _question_classes(self) -> dict[str, str]:
        """The kind of question that each name makes, through aliases and subclasses."""
        kinds = {kind: kind for kind in SECRET_ARGUMENTS}
        for node in (node for statement in self._statements for node in ast.walk(statement)):
            if isinstance(node, ast.alias) and node.asname and node.name in kinds:
                kinds[node.asname] = kinds[node.name]
            elif isinstance(node, ast.ClassDef) and (bases := kinds.keys() & map(last_name, node.bases)):
                kinds[node.name] = kinds[min(bases)]
        return kinds

    def _withhold(self, place: str, code: Code, call: ast.Call, kind: str) -> None:
        around = [node for node in ast.walk(code.tree) if isinstance(node, SCOPES) and call in ast.walk(node)]
        parts = [part for node in around for part in ast.walk(node)]
        passed_in = {part.arg for part in parts if isinstance(part, ast.arg)}
        loops = [part.target for part in parts if isinstance(part, ast.For | ast.comprehension)]
        passed_in |= {last_name(part) for target in loops for part in ast.walk(target)}
        for argument in call.keywords:
            value = argument.value
            if argument.arg == "answer":
                if isinstance(value, ast.Name | ast.Subscript | ast.Attribute) and names_used(value) & passed_in:
                    raise LessonError(
                        f"{place}, line {value.lineno}: the answer comes from a loop or a function's argument, where "
                        "it cannot be taken out. Write it in the question itself."
                    )
                code.replace(value, "...")
            elif argument.arg in SECRET_ARGUMENTS[kind]:
                code.remove(argument)
            elif argument.arg == "choices":
                self._choices.add(last_name(value))
                _blank_values(code, value)

    def _edit(self, code: Code) -> None:
        for statement in code.tree.body:
            if self._only_verifies(statement, self._verifiers):
                code.remove(statement)
            elif isinstance(statement, ast.Assign) and names_bound(statement) & self._choices:
                _blank_values(code, statement.value)
            elif isinstance(statement, ast.Assert):
                self._drop_assertion(code, statement)
        for node in ast.walk(code.tree):
            if isinstance(node, ast.Expr) and node not in code.tree.body and self._only_verifies(node, self._verifiers):
                code.replace(node, "pass")
            elif isinstance(node, ast.Call) and self._is_check(node):
                if (blank := self._unanswered(node)) != ast.unparse(node):
                    code.replace(node, blank)
            elif isinstance(node, ast.Constant) and (starter := self.starter_for(str(node.value))):
                code.replace(node, _literal(starter))

    def _drop_assertion(self, code: Code, statement: ast.Assert) -> None:
        """An assertion about a verdict would stop the copy before it is solved. Its call of `check` stays."""
        test = statement.test
        if isinstance(test, ast.Call) and self._is_check(test):
            code.replace(statement, self._unanswered(test))
        elif names_used(test) & {*self._verdicts, *self.starters}:
            code.remove(statement)

    def _unanswered(self, check: ast.Call) -> str:
        """A call of `check` without its answer. A kernel's name stays, and so does a variable left for the student."""
        assert isinstance(check.func, ast.Attribute)
        starter = self.starters[last_name(check.func.value)]
        stubs = [each for each in self._statements if ast.unparse(each).endswith(" = ...")]
        blanks = {name for stub in stubs for name in names_bound(stub)}

        def blank(value: ast.expr, default: str = "...") -> str:
            return value.id if isinstance(value, ast.Name) and value.id in blanks else default

        if isinstance(starter, str):
            # Source that is worked out, as by `starter.replace(...)`, is the author's.
            arguments = [
                "..."
                if isinstance(value, ast.Constant | ast.BinOp | ast.JoinedStr) or "replace" in names_used(value)
                else ast.unparse(value)
                for value in check.args
            ]
        else:
            arguments = list(map(blank, check.args))
        defaults = starter if isinstance(starter, dict) else {}
        for each in check.keywords:
            arguments += [f"{each.arg}={blank(each.value, defaults.get(each.arg, '...'))}"] * bool(each.arg)
        return f"{ast.unparse(check.func)}({', '.join(arguments)})"

    def _is_check(self, call: ast.Call) -> bool:
        method = call.func
        return isinstance(method, ast.Attribute) and method.attr == "check" and last_name(method.value) in self.starters

    def _checks(self, statement: ast.stmt) -> bool:
        return any(self._is_check(call) for call in _calls(statement))

    def _asks(self, statement: ast.stmt) -> bool:
        return any(last_name(call.func) in self._kinds for call in _calls(statement))

    def _only_verifies(self, statement: ast.stmt, verifiers: set[str]) -> bool:
        verifies = any(last_name(call.func) in verifiers for call in _calls(statement))
        return verifies and (isinstance(statement, ast.Expr) or not self._asks(statement))


def _calls(node: ast.AST) -> list[ast.Call]:
    return [part for part in ast.walk(node) if isinstance(part, ast.Call)]


def _blank_values(code: Code, choices: ast.expr) -> None:
    match choices:
        case ast.Dict(values=values):
            for value in values:
                code.replace(value, '""')
        case ast.Call(func=ast.Name(id="dict"), keywords=arguments):
            for argument in arguments:
                code.replace(argument.value, '""')


def _literal(source: str) -> str:
    return repr(source) if '"' in source or "\\" in source else f'"""{source}"""'
