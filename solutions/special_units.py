"""Lesson 13: special units."""

cycles_of_a_mix = {"right": 22, "wrong": {46: "side by side", 16: "issued"}}

IN_FLOAT = """
__global__ void bell(const float* x, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float height = expf(-0.5f * x[i] * x[i]) / sqrtf(2 * (float)M_PI);
    out[i] = 0.9f * height + 0.1f;
}"""

stay_in_float = {"right": IN_FLOAT, "wrong": {IN_FLOAT.replace("0.9f", "0.9"): "each constant"}}
