"""What a kernel's name stands for after its %%cuda cell has failed, so that the kernel before it cannot pass for it."""

from typing import NoReturn

from gpulab.errors import CompileError


class FailedCell:
    """Takes the place of a cell's kernels and of its `program`. Any use of it says what went wrong."""

    def __init__(self, name: str, source: str, problem: str, error: str = "") -> None:
        self.source = source
        self.summary = f"The cell that defined `{name}` {problem}"
        self.error = error

    def refuse(self) -> NoReturn:
        raise CompileError(repr(self))

    def __getattr__(self, attribute: str) -> NoReturn:
        if attribute.startswith("_"):  # IPython asks for ways to display it
            raise AttributeError(attribute)
        self.refuse()

    def __getitem__(self, template_arguments: object) -> NoReturn:
        self.refuse()

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.error}".strip()
