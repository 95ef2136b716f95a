"""Any command line gives Flags or a gpulab.Error."""

import contextlib

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import gpulab
from gpulab.host.flags import SWITCHES, WITH_A_VALUE, parse_flags

SEEDED = settings(max_examples=300, derandomize=True, database=None, deadline=None)
NAME = st.sampled_from([*WITH_A_VALUE, *sorted(SWITCHES)])
VALUE = st.text(max_size=5) | st.sampled_from(["32", "-1", "²", "a,b", "=", "\0", "9" * 5000, "x" * 5000, "\udc80"])
FLAG = st.tuples(st.sampled_from(["-", "--"]), NAME, st.sampled_from(["", "="]), st.just("") | VALUE).map("".join)


@SEEDED
@given(st.lists(FLAG | VALUE, max_size=4))
@example(["-maxrregcount", "9" * 5000])
@example(["-L", "x" * 5000])
def test_any_words_give_flags_or_an_error(words):
    with contextlib.suppress(gpulab.Error):
        assert set(parse_flags(words).operands) <= set(words)


@SEEDED
@given(st.sampled_from(list(WITH_A_VALUE)), VALUE)
def test_the_spellings_of_a_flag_mean_the_same(name, value):
    def outcome(*words):
        with contextlib.suppress(gpulab.Error):
            return parse_flags(words)

    assert outcome(f"-{name}", value) == outcome(f"-{name}={value}") == outcome(f"--{name}={value}")


@pytest.mark.parametrize("words", [["-I", "a\0b"], ["-maxrregcount", 32]])
def test_a_word_that_no_shell_could_pass_is_refused(words):
    with pytest.raises(gpulab.CompileError, match="is not a word of a command line"):
        parse_flags(words)
