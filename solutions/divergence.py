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
