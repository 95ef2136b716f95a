"""Lesson 7: divergence."""

from gpulab.course.divergence import regroup_the_threads as exercise

lanes_at_work = {"right": 100 * (1 * 300 + 31 * 100) / (32 * 400), "wrong": {50: "three times"}}

regroup_the_threads = {
    "right": exercise.starter.replace("+ threadIdx.x;", "+ 2 * (threadIdx.x % 128) + threadIdx.x / 128;"),
    "wrong": {
        exercise.starter.replace("i % 2", "(i / 32) % 2"): "Changing the condition",
        """
__global__ void evolve(float* data, int steps) {
    int i = blockIdx.x * 256 + threadIdx.x;
    float x = data[i], y = x;
    for (int s = 0; s < steps; ++s) {
        x = 0.99f * x + 0.01f;
        y -= 0.01f * y * y;
    }
    data[i] = i % 2 == 0 ? x : y;
}""": "thrown away",
    },
}


def evolve(body):
    return f"__global__ void evolve(float* d, int steps) {{\nint i = blockIdx.x * 256 + threadIdx.x;\n{body}\n}}"


PAIR = """{ float x = d[2 * j], y = d[2 * j + 1];
    for (int s = 0; s < steps; s++) x = 0.99f * x + 0.01f, y -= 0.01f * y * y;
    d[2 * j] = x, d[2 * j + 1] = y; }"""
REGROUPED = regroup_the_threads["right"]
regroup_the_threads["wrong"] |= {
    REGROUPED.replace("s < steps", "s < 100"): "Wrong results",
    REGROUPED.replace("float x", "if (blockIdx.x >= 64) return; float x"): "launch that is timed",
    evolve(f"if (i < 32) for (int j = i; j < gridDim.x * 128; j += 32) {PAIR}"): "One warp's share",
    evolve(f"if (i < 256) for (int j = i; j < gridDim.x * 128; j += 256) {PAIR}"): "[FAIL] Speed-up",
}

ALSO_RIGHT = {
    "regroup_the_threads": [
        evolve(f"int j = blockIdx.x * 128 + threadIdx.x; if (threadIdx.x < 128) {PAIR}"),
        evolve(f"int j = i; if (j < gridDim.x * 128) {PAIR}"),
        evolve("""float x = d[i], a = i % 2 ? -0.01f : 0, b = i % 2 ? 1 : 0.99f, c = i % 2 ? 0 : 0.01f;
            for (int s = 0; s < steps; s++) x = (a * x + b) * x + c;
            d[i] = x;"""),
        REGROUPED.replace(
            "for (int s = 0; s < steps; ++s) x = 0.99f * x + 0.01f;", "x = 1 + (x - 1) * powf(0.99f, steps);"
        ),
    ]
}
