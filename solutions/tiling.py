"""Lesson 11: tiling and the roofline."""

speed_of_saxpy = {"right": 559, "wrong": {838: "twice", 279: "two operations"}}

TILED = """
__global__ void smooth(const float* signal, float* out) {
    __shared__ float tile[256 + 32];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    tile[t] = signal[i];
    if (t < 32) tile[256 + t] = signal[i + 256];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k <= 32; ++k) sum += tile[t + k];
    out[i] = sum / 33;
}"""

tile_the_window = {
    "right": TILED,
    "wrong": {
        TILED.replace("__syncthreads();", ""): "between the copying and the sum",
        TILED.replace("if (t < 32) tile[256 + t] = signal[i + 256];", ""): "never filled",
    },
}
