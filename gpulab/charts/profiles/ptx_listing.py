"""The source with the PTX that each line became."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from html import escape

from gpulab.charts.kinds.chart import FULL_WIDTH, Chart, Table
from gpulab.charts.kinds.panels import kernel_span
from gpulab.charts.render import markup
from gpulab.timing.profile import Profile

UNFOLDED = 8  # instructions of a line that a page shows at first. An unrolled loop can have thousands


@dataclass(frozen=True, repr=False)
class PtxListing(Chart):
    source: str
    kernel: str
    ptx: Mapping[int, Sequence[str]]  # by source line
    _: KW_ONLY
    width: int = FULL_WIDTH

    def rows(self) -> list[tuple[int, str, Sequence[str]]]:
        """The kernel's lines, and any others that gave it code. Line 0 is code from a header."""
        texts = dict(enumerate(self.source.rstrip().split("\n"), 1))
        numbers = {index + 1 for index in kernel_span(list(texts.values()), self.kernel)} | self.ptx.keys()
        return [(number, texts.get(number, "").rstrip(), self.ptx.get(number, ())) for number in sorted(numbers)]

    def table(self) -> Table:
        """For a picture, which has no room for all of a long line's instructions."""
        rows = []
        for number, text, ptx in self.rows():
            shown = [*ptx[:UNFOLDED], f"… and {len(ptx) - UNFOLDED:,} more"] if len(ptx) > UNFOLDED + 1 else ptx
            first, *others = shown or [""]
            rows += [(number or "", text.strip(), first), *(("", "", each) for each in others)]
        return Table(self.title, ("Line", "Source", "PTX"), rows, note=self.note)

    def summary(self) -> str:
        lines = (
            (f"{number or '':>4}  {text}", *(f"{'':8}| {each}" for each in ptx)) for number, text, ptx in self.rows()
        )
        return "\n".join(line for group in lines for line in group)


def ptx_listing(profile: Profile) -> PtxListing:
    note = "before the assembler fuses, expands and reorders it"
    return PtxListing("PTX, line by line", profile.source, profile.kernel, profile.ptx, note=note)


@markup.body.register
def _html(chart: PtxListing) -> str:
    code, rows = ["", *markup.highlighted(chart.source)], []
    for number, _, ptx in chart.rows():
        shown, folded = (ptx, ()) if len(ptx) <= UNFOLDED + 1 else (ptx[:UNFOLDED], ptx[UNFOLDED:])
        more = f"<details><summary>{len(folded):,} more</summary>{_code(folded)}</details>" if folded else ""
        source = f"<small>{number or ''}</small><code>{code[number] if number < len(code) else ''}</code>"
        rows.append(f"<div>{source}<div>{_code(shown)}{more}</div></div>")
    return f'<div class="gl-listing gl-scroll gl-ptx" tabindex="0">{"".join(rows)}</div>'


def _code(instructions: Sequence[str]) -> str:
    return "".join(f"<code>{escape(each)}</code>" for each in instructions)
