"""What the compiler hands to the later stages: declarations, instructions, lines and the order of blocks."""

import os
import subprocess
import sys
from collections import Counter

import numpy as np

import gpulab
from gpulab.frontends.cuda import compile_source, find_kernel


def compiled(source, **options):
    return find_kernel(compile_source(source, **options))


def instructions(source, **options):
    return [each for block in compiled(source, **options).function.blocks for each in block.instructions]


def accesses(source, **options):
    """How many there are of each kind, such as "ld.shared"."""
    spaces = ("global", "shared", "local")
    found = (each for each in instructions(source, **options) if each.opcode in ("ld", "st"))
    return Counter(f"{each.opcode}.{space}" for each in found for space in spaces if space in each.modifiers)


def test_structs_pass_by_value_and_by_pointer():
    kernel = gpulab.Kernel("""
        struct Body { char tag; double mass; float at[2]; };
        __global__ void push(Body* bodies, Body by) { bodies->mass += by.mass, bodies->at[1] += by.at[by.tag]; }
    """)
    body = np.dtype([("tag", "i1"), ("mass", "f8"), ("at", "f4", 2)], align=True)
    bodies = np.array([(0, 1.5, (1, 2))], body)
    kernel.run(1, 1, [bodies, np.array([(1, 2, (10, 20))], body)[0]])
    assert (bodies["mass"][0], bodies["at"][0, 1]) == (3.5, 22)


def test_declarations_are_read():
    kernel = compiled("""
        #include <cuda_fp16.h>
        typedef unsigned char pixel;
        __global__ void __launch_bounds__(128, 2) k(const pixel* __restrict__ in, half* out, void* any, size_t n) {}
    """)
    assert [(each.name, each.pointer, each.dtype, each.read_only) for each in kernel.parameters] == [
        ("in", True, np.uint8, True),
        ("out", True, np.float16, False),
        ("any", True, None, False),
        ("n", False, np.uint64, False),
    ]
    assert (kernel.max_threads, kernel.min_blocks_per_sm, kernel.line) == (128, 2, 4)


def test_a_vector_moves_in_one_access_even_if_a_part_is_unused():
    source = "__global__ void k(const float* in, float4* out) { float4 v = *(float4*)in; v.y = 0; *out = v; }"
    moves = [each for each in instructions(source) if "global" in each.modifiers and each.opcode != "cvta"]
    assert [(each.opcode, "v4" in each.modifiers) for each in moves] == [("ld", True), ("st", True)]


def test_the_build_for_checking_keeps_every_access():
    source = """__global__ void k(int* out) {
        __shared__ int unread[32];
        int own[2];
        unread[0] = 1, unread[0] = 2;
        own[2] = *out;
        int unused = *out;
        __syncthreads(), __syncthreads();
    }"""
    assert accesses(source, for_checking=True) == {"st.shared": 2, "st.local": 1, "ld.global": 2}
    assert sum(each.opcode in ("bar", "barrier") for each in instructions(source, for_checking=True)) == 2
    assert accesses(source) == {}


def test_a_variable_that_is_never_set_is_found_in_the_kernels_that_read_it():
    source = """__device__ float total(float* x) {
        float sum;
        for (int i = 0; i < 4; i++) sum += x[i];
        return sum;
    }
    __global__ void wrong(float* x) { x[0] = total(x); }
    __global__ void right(float* x) { float v; if (x[1]) v = 1; if (x[1]) x[0] = v; }"""
    (finding,) = gpulab.Kernel(source, "wrong").check(1, 1, [np.ones(4, np.float32)])
    assert (finding.kind, finding.lines, finding.variable) == ("uninitialized_read", (3,), "sum")
    assert not gpulab.Kernel(source, "right").check(1, 1, [np.ones(4, np.float32)])


def test_the_stepper_can_watch_a_variable_of_any_name():
    source = "__global__ void k(int* out) { int red = *out; *out = red + 1; }"
    watches = [each for each in instructions(source, for_checking=True) if each.opcode == "watch"]
    assert [(each.modifiers[0], len(each.inputs)) for each in watches] == [("out", 1), ("red", 1)]


def test_every_instruction_has_a_line_of_the_users():
    source = (
        "__global__ void k(float* x) {\nfloat v = x[threadIdx.x];\nv = __shfl_xor_sync(~0u, v, 1);\n*x = sinf(v); }"
    )
    found = instructions(source)
    assert {each.line for each in found} <= {1, 2, 3, 4}
    assert [each.line for each in found if each.opcode in ("shfl", "math")] == [3, 4]


def test_blocks_are_in_an_order_that_reconverges():
    function = compiled("""__global__ void k(volatile int* x, int n) {
        for (int i = 0; i < n; i++) {
            if (x[i] == 1) continue;
            while (x[0]) { if (x[1]) goto out; if (x[2]) break; }
            __syncthreads();
        }
        out: x[3] = 1;
    }""").function
    backwards = {(to, block.index) for block in function.blocks for to in block.successors if to <= block.index}
    assert len(function.loops) == 2
    assert backwards == {(loop.first, loop.last) for loop in function.loops}


def test_a_process_compiles_a_source_once():
    source = "__global__ void k(int* out) { *out = N; }"
    assert compile_source(source, defines={"N": 1}) is compile_source(source, defines={"N": 1})
    assert compile_source(source, defines={"N": 1}).ptx != compile_source(source, defines={"N": 2}).ptx


def test_the_cache_on_disk_serves_other_processes_and_survives_damage(tmp_path):
    script = (
        "import logging, gpulab; logging.basicConfig(level='INFO');"
        "print('st.global' in gpulab.Kernel('__global__ void k(int* x) { *x = 1; }').ptx)"
    )

    def compiles():
        environment = os.environ | {"GPULAB_CACHE_DIR": str(tmp_path)}
        done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
        assert done.stdout == "True\n", done.stderr
        return "Compiling" in done.stderr

    assert [compiles(), compiles()] == [True, False]
    for entry in tmp_path.glob("*/*"):
        entry.write_bytes(entry.read_bytes()[:200])
    assert compiles()
