"""An author's text as HTML. It may hold `code`, *emphasis*, **bold**, fenced code and paragraphs; the rest is text."""

import html
import re
import textwrap
from collections.abc import Callable

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis

from gpulab.charts.palette import Color

# A word or a mark always says what the colour says.
ASKED, RIGHT, WRONG, NEUTRAL = Color.MODEL, Color.WORK, Color.WASTE, Color.OVERHEAD


def tidy(text: str) -> str:
    """Without the indentation of the Python file that it was written in."""
    return textwrap.dedent(text).strip()


def inline(text: str) -> str:
    return _MARKDOWN.renderInline(text)


def prose(text: str) -> str:
    return _MARKDOWN.render(text)


def preformatted(text: str) -> str:
    style = "margin:4px 0;padding:4px 8px;line-height:1.35;white-space:pre-wrap;word-break:normal"
    return f'<pre style="{style}">{html.escape(text)}</pre>'


def listed(items: list[str]) -> str:
    return "".join(f'<div style="margin:2px 0 2px 16px">{inline(item)}</div>' for item in items)


def folded_hints(hints: list[str]) -> str:
    """Each hint opens on a click and uncovers the next, with no kernel behind it."""
    folded = ""
    for number, hint in reversed(list(enumerate(hints, start=1))):
        title = f"Hint {number} of {len(hints)}" if len(hints) > 1 else "Hint"
        folded = f'<details><summary style="cursor:pointer">{title}</summary>{prose(hint)}{folded}</details>'
    return folded


def card(title: str, body: str, colour: str) -> str:
    style = f"border-left:4px solid {colour};padding:4px 12px;margin:4px 0;max-width:860px;line-height:1.5"
    return f'<div style="{style}"><b>{html.escape(title)}</b>{body}</div>'


def _asterisks(state: StateInline, silent: bool) -> bool:
    """Markdown's emphasis, narrowed so that `__global__`, `a*b*c` and `2**n` survive outside backticks."""
    start, known = state.pos, len(state.delimiters)
    if state.src[start] != "*" or not emphasis.tokenize(state, silent):
        return False
    for run in state.delimiters[known:]:
        run.open &= not re.match(r"[\w)\]]", state.src[start - 1 : start])
        run.close &= run.length > 1 or not re.match(r"[\w(\[]", state.src[state.pos :])
    return True


_HTML: dict[str, Callable[[str], str]] = {  # by kind of token, from its content
    "text": html.escape,
    "code_inline": lambda code: f"<code>{html.escape(code)}</code>",
    "fence": lambda code: preformatted(code.removesuffix("\n")),
    "paragraph_open": lambda _: '<div style="margin:4px 0">',
    "paragraph_close": lambda _: "</div>",
    "strong_open": lambda _: "<b>",
    "strong_close": lambda _: "</b>",
}
_MARKDOWN = MarkdownIt("zero").enable(["backticks", "emphasis", "fence"])
_MARKDOWN.inline.ruler.at("emphasis", _asterisks)
for _kind in _HTML:
    _MARKDOWN.add_render_rule(_kind, lambda _, tokens, at, *__: _HTML[tokens[at].type](tokens[at].content))
