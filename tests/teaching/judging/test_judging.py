"""What makes an exercise hard to fool, as an author uses it."""

import dataclasses
import math

import numpy as np
import pytest

from gpulab import LazyArray
from gpulab.errors import LessonError
from gpulab.teaching import Advice, Call, KernelExercise, ProgramExercise


def kernel(body):
    return f"""
    __global__ void twice(const float* a, float* out, int n) {{
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        {body}
    }}"""


def real(n):
    return lambda rng: {"a": rng.random(n, np.float32), "out": np.zeros(n, np.float32), "n": n}


def lazy(n):
    return lambda _: {"a": LazyArray(n, np.float32), "out": LazyArray(n, np.float32), "n": n}


def failed(verdict):
    return [point.name for point in verdict.points if not point.passed]


RIGHT = kernel("if (i < n) out[i] = 2 * a[i];")
STRIDED = kernel("int j = i % 32 * (n / 32) + i / 32; if (i < n) out[j] = 2 * a[j];")
TWICE = KernelExercise(
    "Double every element.",
    starter=STRIDED,
    inputs=real(1024),
    profile_inputs=lazy(2**18),
    grid=lambda n: -(-n // 256),
    block=256,
    reference=lambda a: {"out": 2 * a},
    limits={"sectors_per_request": 4},
)


def variant(**changes):
    return dataclasses.replace(TWICE, **changes)


@pytest.mark.parametrize(
    "body",
    [
        "if (n < 5000) out[i] = 2 * a[i];",
        "if (blockIdx.x != 1000) out[i] = 2 * a[i];",
        "out[i] = n < 5000 ? 2 * a[i] : a[i];",
    ],
)
def test_the_timed_launch_must_be_right_though_its_arrays_are_lazy_zeros(body):
    assert TWICE.check(RIGHT)
    verdict = TWICE.check(kernel(body))
    assert failed(verdict) == ["results"] and "launch that is timed" in repr(verdict)


@pytest.mark.parametrize(
    "changes",
    [
        {"profile_inputs": lazy(2**30)},
        {"reference": lambda a: {"out": 2 * a.reshape(32, 32)}},
        {"reference": lambda a: {"out": [math.fsum([x, x]) for x in a.tolist()]}, "profile_inputs": lazy(2**21)},
        {"reference": lambda a, n: {"out": 2 * a * (np.arange(n) < 1024)}},
    ],
    ids=["too large", "reference fails", "reference loops", "reference is wrong"],
)
def test_a_timed_launch_that_cannot_be_compared_says_so_and_must_still_touch_its_arrays(changes):
    exercise = variant(**changes)
    verdict = exercise.check(RIGHT)
    assert verdict and "could not be compared" in repr(verdict)
    assert not exercise.check(kernel("if (n < 5000 || blockIdx.x % 4 == 3) out[i] = 3 * a[i] - a[i] * (n < 5000);"))


def test_data_that_must_be_sorted_is_not_drawn_at_random():
    exercise = variant(
        starter=kernel(""),
        inputs=lambda rng: {**real(1024)(rng), "a": np.sort(rng.random(1024, np.float32))},
        reference=lambda a: {"out": np.maximum.accumulate(a)},
    )
    assert exercise.check(kernel("out[i] = a[i];"))


def test_an_input_that_the_starter_takes_as_const_must_stay():
    overwrites = kernel("out[i] = 2 * a[i]; a[i] = 0;").replace("const ", "")
    assert "wrote to a" in repr(TWICE.check(overwrites))
    assert variant(starter=STRIDED.replace("const ", "")).check(overwrites)


def test_every_case_that_a_function_yields_is_compared():
    exercise = variant(inputs=lambda rng: (real(n)(rng) for n in (1024, 256, 512)))
    assert "n = 512" in repr(exercise.check(kernel("if (n != 512) out[i] = 2 * a[i];")))


def test_each_case_starts_with_fresh_device_variables():
    source = "__device__ int calls[2048];" + kernel("if (i >= 2048 || calls[i]++ == 0) out[i] = 2 * a[i];")
    assert variant(inputs=[real(1024), real(256)]).check(source)


@pytest.mark.parametrize(
    ("workers", "broken"),
    [
        (1024, []),
        (256, ["busiest_block"]),
        (32, ["busiest_warp", "busiest_block"]),
        (1, ["busiest_thread", "busiest_warp", "busiest_block"]),
    ],
)
def test_limits_on_cooperation(workers, broken):
    limits = {"busiest_thread": 0.15, "busiest_warp": 0.75, "busiest_block": 0.5}
    source = kernel(f"if (i < {workers}) for (; i < n; i += {workers}) out[i] = 2 * a[i];")
    assert failed(variant(limits=limits).check(source)) == broken


def test_limits_on_the_aim_allow_float4_and_refuse_a_slow_answer():
    exercise = variant(limits={"wasted_bytes": 0.1, "speedup": 1})
    wide = "float4 v = ((float4*)a)[i]; ((float4*)out)[i] = make_float4(2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w);"
    assert exercise.check(kernel(f"if (i < n / 4) {{ {wide} }}"))
    assert "87.5%" in repr(exercise.check(STRIDED))
    assert failed(exercise.check(kernel("if (i < 256) for (; i < n; i += 256) out[i] = 2 * a[i];"))) == ["speedup"]


def test_barriers_and_shuffles_are_counted_for_each_warp():
    source = kernel("""__shared__ float s[256]; float x = a[i];
        for (int k = 0; k < 4; k++) x = __shfl_xor_sync(~0u, x, 1);
        for (int k = 0; k < 2; k++) { s[threadIdx.x] = x; __syncthreads(); x = s[255 - threadIdx.x]; __syncthreads(); }
        out[i] = 2 * x;""")
    assert variant(limits={"barriers": (4, 4), "shuffles": (4, 4)}).check(source)
    assert failed(variant(limits={"barriers": 3, "shuffles": 0}).check(source)) == ["barriers", "shuffles"]
    assert variant(limits={"barriers": 0, "shuffles": 0}).check(RIGHT)


TWO_KERNELS = """
__global__ void add_up(const int* x, int* total) { atomicAdd(total, x[blockIdx.x * 64 + threadIdx.x]); }
__global__ void shift(int* x, const int* total, int by) { x[blockIdx.x * 32 + threadIdx.x] += by * *total; }"""
IN_TURN = KernelExercise(
    "Take the sum of all from each.",
    starter=TWO_KERNELS.replace("+=", "="),
    inputs=lambda rng: {"x": rng.integers(-9, 9, 128, np.int32), "total": np.zeros(1, np.int32)},
    calls=[Call("add_up", ["x", "total"], grid=2, block=64), Call("shift", ["x", "total", -1], grid=4)],
    reference=lambda x: {"x": x - x.sum()},
    limits={"global_loads": (12, 12)},  # 4 warps load once, and then 4 twice
    rules={"Two launches": lambda profiles: [each.kernel for each in profiles] == ["add_up", "shift"]},
)


def test_an_exercise_spans_kernels_launched_in_turn():
    wrong = {
        TWO_KERNELS.replace("atomicAdd(total, x", "*total += (x"): "fault in add_up",
        TWO_KERNELS.replace("* 32", "* 33"): "fault in shift",
        TWO_KERNELS.replace("shift", "move"): 'no kernel named "shift"',
    }
    IN_TURN.verify(TWO_KERNELS, wrong)
    assert dataclasses.replace(IN_TURN, calls=lambda x: iter(IN_TURN.calls)).check(TWO_KERNELS)


@pytest.mark.parametrize(
    ("source", "credit"),
    [
        (RIGHT, 1),
        (STRIDED, 0.8),
        (kernel("if (n < 5000) out[i] = 2 * a[i];"), 0.1),
        (kernel(""), 0.1),
        ("__global__ void twice(", 0),
        (None, 0),
    ],
)
def test_partial_credit(source, credit):
    exercise = variant(
        limits={"sectors_per_request": 4, "barriers": 0},
        partial_credit={"compiles": 0.1, "results": 0.5, "barriers": 0.2},
    )
    assert exercise._credit(exercise.check(source)) == credit
    assert TWICE._credit(TWICE.check(source)) == (credit == 1)


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("__shared__ float s; s = a[i]; out[i] = s;", "About s."),
        ("out[0]+=a[i];", "About that line."),
        ("out[i / 2] = a[i]; // out[0] += a[i]", "Any other race."),
        ("out[i] = a[i];", "Not doubled."),
        ("out[i] = 3 * a[i];", ""),
    ],
)
def test_advice_is_tied_to_its_cause(body, advice):
    mistakes = {
        "race": [Advice("About s.", variable="s"), Advice("About that line.", line="out[0] +="), "Any other race."],
        "results": Advice("Not doubled.", when=lambda found, a: (found["out"] == a).all()),
    }
    assert variant(mistakes=mistakes).check(kernel(body)).explanation == advice


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        ({"partial_credit": {"speed": 0.5}}, "does not test"),
        ({"partial_credit": {"results": 0.7, "check": 0.7}}, "add up to 1.4"),
        ({"partial_credit": {"results": "half"}}, "shares from 0 to 1"),
        ({"limits": {"wasted_bytes": 25}}, "0.25 for 25%"),
        ({"limits": {"speedup": 1}, "starter": "__global__ void twice("}, "starter that runs"),
        ({"calls": ["twice"]}, "list of launches"),
        ({"calls": [Call("twice", ["b"])]}, "passes 'b'"),
        ({"mistakes": {"race": 3}}, "must be text"),
        ({"inputs": lambda rng: [np.zeros(3)]}, "by name and in order"),
    ],
)
def test_an_authors_slip_is_named(slip, words):
    with pytest.raises(LessonError, match=words):
        variant(**slip).check(RIGHT)


def test_a_program_earns_partial_credit():
    source = '#include <stdio.h>\nint main() { puts("done"); }'
    exercise = ProgramExercise(
        "Launch something.",
        starter=source,
        prints="done",
        rules={"It launches": lambda run: run.launches},
        partial_credit={"results": 0.25},
    )
    assert [exercise._credit(exercise.check(each)) for each in (source, source.replace("done", "no"))] == [0.25, 0]
