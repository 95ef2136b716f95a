"""What `check` gives back: each bug once, however many threads meet it."""

import html
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Severity = Literal["error", "warning"]

TITLES = {
    "out_of_bounds": "Out of bounds",
    "misaligned": "Misaligned access",
    "race": "Race",
    "divergent_barrier": "Divergent barrier",
    "uninitialized_read": "Uninitialised read",
    "endless_loop": "Endless loop",
}
COLOURS = {"error": "#d64541", "warning": "#d98e04", "clean": "#2e9e5b"}  # each readable on light and dark
TEXT_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Finding:
    kind: str  # one of TITLES
    severity: Severity
    lines: tuple[int, ...]
    what: str
    fix: str
    variable: str = ""
    source: str = field(default="", compare=False)

    @property
    def message(self) -> str:
        return f"{self.what} {self.fix}"

    def _excerpt(self) -> list[str]:
        source = self.source.split("\n")
        return [f"{line:>4} | {source[line - 1].strip()}" for line in self.lines if 0 < line <= len(source)]

    def __repr__(self) -> str:
        what, fix = (textwrap.wrap(text, TEXT_WIDTH, break_on_hyphens=False) for text in (self.what, self.fix))
        return "\n  ".join([f"{self.severity}: {self.kind}", *what, *self._excerpt(), *fix])

    def _repr_html_(self) -> str:
        code = html.escape("\n".join(self._excerpt()))
        return _card(
            self.severity,
            f'<b>{TITLES[self.kind]}</b> <span style="opacity:.75">· {self.severity}</span>'
            f"<div>{_prose(self.what)}</div>"
            f'<pre style="margin:6px 0;padding:6px 4px;background:#8882;white-space:pre-wrap">{code}</pre>'
            f"<div><b>Fix.</b> {_prose(self.fix)}</div>",
        )


class Findings(Sequence[Finding]):
    """Errors first, then warnings, each in the order of the source. It is empty, and false, if nothing is wrong."""

    def __init__(self, findings: Iterable[Finding] = ()) -> None:
        self._findings = sorted(findings, key=lambda finding: (finding.severity != "error", finding.lines))

    def __getitem__(self, index: Any) -> Any:
        return self._findings[index]

    def __len__(self) -> int:
        return len(self._findings)

    def __eq__(self, other: object) -> bool:
        return self._findings == list(other) if isinstance(other, Findings | list | tuple) else NotImplemented

    def _summary(self) -> str:
        counts = {name: sum(finding.severity == name for finding in self) for name in ("error", "warning")}
        counted = [f"{count} {name}{'s' * (count > 1)}" for name, count in counts.items() if count]
        return f"check found {' and '.join(counted)}." if counted else "check found nothing wrong with this launch."

    def __repr__(self) -> str:
        return "\n\n".join([self._summary(), *map(repr, self)])

    def _repr_html_(self) -> str:
        if not self:
            return _card("clean", self._summary())
        return f"<div><b>{self._summary()}</b>{''.join(finding._repr_html_() for finding in self)}</div>"


def _prose(text: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", html.escape(text))


def _card(tone: str, content: str) -> str:
    style = f"border-left:4px solid {COLOURS[tone]};background:{COLOURS[tone]}12;padding:8px 12px;margin:8px 0"
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style};max-width:56em;line-height:1.5">{content}</div>'
