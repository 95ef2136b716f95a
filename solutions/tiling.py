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
HALO = "if (t < 32) tile[256 + t] = signal[i + 256];"
tile_the_window["wrong"] |= {
    TILED.replace(HALO, "if (t == 0) for (int k = 0; k < 32; k++) tile[256 + k] = signal[i + 256 + k];"): "32 in one",
    TILED.replace("tile[t + k]", "signal[i + k]"): "must read the tile",
    TILED.replace("out[i] =", "if (blockIdx.x < 1000) out[i] ="): "launch that is timed",
    TILED.replace("+= tile[t + k]", "+= fabsf(tile[t + k])"): "Wrong results",
    TILED.replace("float sum", "if (t) return; for (; t < 256; t++, i++) { float sum") + "}": "[FAIL] One thread",
}

ALSO_RIGHT = {
    "tile_the_window": [
        TILED.replace("tile[t] = signal[i];", "").replace(
            HALO, "for (int k = t; k < 288; k += 256) tile[k] = signal[i - t + k];"
        ),
        TILED.replace("tile[t] = signal[i];", "")
        .replace("float tile", "__align__(16) float tile")
        .replace(HALO, "if (t < 72) ((float4*)tile)[t] = ((const float4*)(signal + i - t))[t];"),
        TILED.replace("+= tile[t + k]", "+= tile[t + 32 - k] * (1.f / 33)").replace("sum / 33", "sum"),
        """
__global__ void smooth(const float* signal, float* out) {
    int i = blockIdx.x * 256 + threadIdx.x, lane = i % 32;
    float own = signal[i], next = signal[i + 32], sum = own + next;
    for (int k = 1; k < 32; ++k) sum += __shfl_sync(~0u, lane < k ? next : own, lane + k);
    out[i] = sum / 33;
}""",
    ]
}
