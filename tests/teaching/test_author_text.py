"""Authors' text as HTML."""

import html

import pytest

from gpulab.teaching import author_text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the *same* bank", "the <em>same</em> bank"),
        ("(*same*), **warp**s", "(<em>same</em>), <b>warp</b>s"),
        ("*not `a*b`*", "<em>not <code>a*b</code></em>"),
        ("`a < b && *p`", "<code>a &lt; b &amp;&amp; *p</code>"),
    ],
)
def test_marks_become_html(text, expected):
    assert author_text.inline(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "a * b * c",
        "a*b*c",
        "x[i]*y[i]*2",
        "(a+b)*(c+d)*(e+f)",
        "*p = a*b",
        "2**n + 2**m",
        "float* x, float* y",
        "__global__ and _x_",
        "<script>alert('&amp;')</script>",
        "[a](b) <http://c> ![d](e) C:\\_f\\*",
        "# 1. > -",
    ],
)
def test_code_and_html_outside_backticks_stay_text(text):
    assert author_text.prose(text) == f'<div style="margin:4px 0">{html.escape(text)}</div>'


def test_paragraphs_and_fenced_code():
    page = author_text.prose("One\r\n\r\nTwo:\n```c++\n*a* < b\n\nc\n```\nThree")
    assert page.count("<div") == 3
    assert author_text.preformatted("*a* < b\n\nc") in page
