"""Lesson 13: special units."""

cycles_of_a_mix = {"right": 22, "wrong": {46: "side by side", 16: "issued"}}

IN_FLOAT = """
__global__ void bell(const float* x, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float height = expf(-0.5f * x[i] * x[i]) / sqrtf(2 * (float)M_PI);
    out[i] = 0.9f * height + 0.1f;
}"""

stay_in_float = {"right": IN_FLOAT, "wrong": {IN_FLOAT.replace("0.9f", "0.9"): "each constant"}}
stay_in_float["wrong"] |= {
    IN_FLOAT.replace("float height", "if (blockIdx.x > 100) return; float height"): "launch that is timed",
    IN_FLOAT.replace("sqrtf(2 * (float)M_PI)", "2.5f"): "Wrong results",
    IN_FLOAT.replace(
        "int i = blockIdx.x * blockDim.x + threadIdx.x;",
        "if (!threadIdx.x) for (int i = blockIdx.x * 256; i < blockIdx.x * 256 + 256; i++) {",
    )
    + "}": "One thread's share",
}

ALSO_RIGHT = {
    "stay_in_float": [
        IN_FLOAT.replace("expf", "__expf").replace("/ sqrtf(2 * (float)M_PI)", "* 0.39894228f"),
        IN_FLOAT.replace("expf(-0.5f", "exp2f(-0.72134752f").replace("/ sqrtf", "* rsqrtf"),
        IN_FLOAT.replace("sqrtf(2 * (float)M_PI)", "float(sqrt(2 * M_PI))"),
    ]
}
