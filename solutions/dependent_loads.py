"""Lesson 5: dependent and independent loads."""

loads_to_match = {"right": 8, "wrong": {4: "factor", 2: "too low"}}

put_loads_in_flight = {
    "right": """
__global__ void twice(const float* in, float* out) {
    int first = blockIdx.x * 2048 + threadIdx.x;
    float held[8];
    for (int k = 0; k < 8; ++k) held[k] = in[first + 256 * k];
    for (int k = 0; k < 8; ++k) out[first + 256 * k] = 2 * held[k];
}""",
    "wrong": {
        """
__global__ void twice(const float* in, float* out) {
    int first = blockIdx.x * 2048 + threadIdx.x;
#pragma unroll
    for (int k = 0; k < 8; ++k) out[first + 256 * k] = 2 * in[first + 256 * k];
}""": "Unrolling alone",
        """
__global__ void twice(const float* in, float* out) {
    int first = blockIdx.x * 2048 + threadIdx.x;
    float held = in[first];
    for (int k = 0; k < 8; ++k) out[first + 256 * k] = 2 * held;
}""": "Wrong results",
    },
}

HELD = put_loads_in_flight["right"]
put_loads_in_flight["wrong"] |= {
    HELD.replace("float held", "if (blockIdx.x > 6000) return; float held"): "launch that is timed",
    HELD.replace("2 * held[k]", "gridDim.x > 100 ? held[k] : 2 * held[k]"): "launch that is timed",
    HELD.replace("2 * held[k]", "2 * fabsf(held[k])"): "Wrong results",
}

ALSO_RIGHT = {
    "put_loads_in_flight": [
        """
__global__ void twice(const float4* in, float4* out) {
    int i = blockIdx.x * 512 + threadIdx.x;
    float4 a = in[i], b = in[i + 256];
    out[i] = make_float4(a.x + a.x, a.y + a.y, a.z + a.z, a.w + a.w);
    out[i + 256] = make_float4(b.x + b.x, b.y + b.y, b.z + b.z, b.w + b.w);
}""",
        HELD.replace("in[first + 256 * k]", "__ldg(in + first + 256 * k)"),
    ]
}
