"""An author's text as HTML. It may hold `code`, **bold**, fenced code and paragraphs; all else stays text."""

import html
import re
import textwrap

from gpulab.charts.palette import Color

# A word or a mark always says what the colour says.
ASKED, RIGHT, WRONG, NEUTRAL = Color.MODEL, Color.WORK, Color.WASTE, Color.OVERHEAD


def tidy(text: str) -> str:
    """Without the indentation of the Python file that it was written in."""
    return textwrap.dedent(text).strip()


def inline(text: str) -> str:
    def styled(match: re.Match[str]) -> str:
        return f"<code>{match[1]}</code>" if match[1] else f"<b>{match[2]}</b>"

    return re.sub(r"`([^`]+)`|(?<!\w)\*\*(\w[^*`]*)\*\*", styled, html.escape(text))


def preformatted(text: str) -> str:
    return f'<pre style="margin:4px 0;padding:4px 8px;line-height:1.35;white-space:pre-wrap">{html.escape(text)}</pre>'


def prose(text: str) -> str:
    parts = re.split(r"```\w*\n(.*?)\n?```", text, flags=re.DOTALL)  # prose and code by turns
    return "".join(preformatted(part) if index % 2 else _paragraphs(part) for index, part in enumerate(parts))


def _paragraphs(text: str) -> str:
    paragraphs = (paragraph.strip() for paragraph in re.split(r"\n\s*\n", text))
    return "".join(f'<div style="margin:4px 0">{inline(paragraph)}</div>' for paragraph in paragraphs if paragraph)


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
