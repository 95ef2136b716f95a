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
