"""Whatever is done to real PTX, the reader gives an Assembly or a gpulab.Error."""

import contextlib
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulab
from gpulab.frontends.cuda import compile_source
from gpulab.ptx.reader import read_ptx
from gpulab.toolchain.clang import Deadline

SOURCE = r"""
__constant__ float weights[3] = {1, 2, 3};
__device__ int counts[2];
__device__ int* chosen = counts + 1;
__device__ __noinline__ int twice(int x) { return 2 * x; }
__global__ void k(int* out, float4* v, int n) {
    __shared__ int tile[32];
    for (int i = 0; i < n; i++) tile[i % 32] += twice(out[i]);
    __syncthreads();
    asm("{ .reg .pred p; setp.eq.s32 p, %0, 0; @p bra done; add.s32 %0, %0, 1; done: }" : "+r"(n));
    v[1] = v[0];
    *chosen = tile[n] * weights[n];
}"""
PIECES = [
    *"{ } ( ) [ ] < > , ; : @ ! | + - = % . _ 0 -1 1e999 nan 0f 0x 09 99999999999999 %p1 %r1 k done".split(),
    *".loc .reg .entry .func .global .param .align .b0 .b8 .pred .branchtargets .wide bra brx.idx call ret".split(),
    *["", " ", "\n", '"', "/*", "//", "\0", "²"],
]
EDIT = st.tuples(st.floats(0, 1), st.integers(0, 4), st.sampled_from(PIECES) | st.text(max_size=3))


def read(text):
    return read_ptx(text, set(), Deadline(600))


def body(code):
    return f".visible .entry k() {{\n.reg .b32 %r<2>;\n{code}\n}}"


@pytest.fixture(scope="module")
def tokens():
    ptx = compile_source(SOURCE).ptx
    assert len(read(ptx).functions) == 2
    return re.findall(r"\s*(?:[.%]?[\w$]+|\S)", re.sub("//.*", "", ptx))


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(edits=st.lists(EDIT, min_size=1, max_size=3))
def test_edited_ptx_gives_blocks_that_fit_together_or_an_error(tokens, edits):
    edited = list(tokens)
    for share, removed, piece in edits:
        place = int(share * len(edited))
        edited[place : place + removed] = [piece]
    with contextlib.suppress(gpulab.Error):
        for function in read("".join(edited)).functions.values():
            assert all(0 <= to < len(function.blocks) for block in function.blocks for to in block.successors)


UNREADABLE = {
    "a body without a header": "{ ret; }",
    "a header without a name": ".entry { ret; }",
    "a variable without a type": ".global .align 4 x;",
    "a parameter without a type": ".entry k(.param .align 4 x) { ret; }",
    "a value that is no number": ".global .b8 x[2] = {1, ?};",
    "an infinite integer": ".global .b8 x = 1e999;",
    "more values than elements": ".global .b8 x[1] = {1, 2};",
    "a location without a line": body(".loc 1"),
    "a call of nothing": body("call (%r0);"),
    "a table that names itself": body("t: .branchtargets t; brx.idx %r0, t;"),
    "an empty table": body("t: .branchtargets; bra t;"),
    "too many registers": body(".reg .b32 %x<99999999999999>;"),
    "endless negations": body(f"mov.b32 %r0, {'!' * 5000}%r1;"),
}


@pytest.mark.parametrize("text", UNREADABLE.values(), ids=UNREADABLE)
def test_unreadable_ptx_is_quoted(text):
    with pytest.raises(gpulab.CompileError, match=r"cannot read the .*PTX `"):
        read(text)


def test_a_huge_variable_takes_no_memory_to_read():
    variable = read(".global .b8 x[99999999999999] = {1, 2};").variables["x"]
    assert (variable.size_bytes, variable.initial) == (99999999999999, b"\1\2")
