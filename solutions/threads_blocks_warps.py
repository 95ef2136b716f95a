"""Lesson 2: threads, blocks and warps."""

warps_of_a_picture = {"right": 9 * 6 * 5, "wrong": {243: "whole warps"}}

MIRROR = """
__global__ void mirror(const float* picture, float* out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) out[y * width + x] = picture[y * width + width - 1 - x];
}"""

mirror_a_picture = {
    "right": MIRROR,
    "wrong": {
        MIRROR.replace("if (x < width && y < height) ", ""): "outside the picture",
        MIRROR.replace("width - 1 - x", "x"): "Column 0",
    },
}


def mirror(body):
    return f"""__global__ void mirror(const float* p, float* o, int w, int h) {{
    int t = threadIdx.y * 16 + threadIdx.x, i = (blockIdx.y * gridDim.x + blockIdx.x) * 256 + t;
    {body}
}}"""


PIXEL = "o[i] = p[i / w * w + w - 1 - i % w];"
mirror_a_picture["wrong"] |= {
    MIRROR.replace("blockIdx.x * blockDim.x + ", "").replace("blockIdx.y * blockDim.y + ", ""): "need `blockIdx` too",
    MIRROR.replace("x < width &&", "x < width && blockIdx.x < 8 &&"): "Wrong results",
    mirror(f"if (i == 0) for (; i < w * h; i++) {PIXEL}"): "[FAIL] One thread's share",
    mirror(f"if (i < 32) for (; i < w * h; i += 32) {PIXEL}"): "[FAIL] One warp's share",
    mirror(f"if (i < 256) for (; i < w * h; i += 256) {PIXEL}"): "[FAIL] One block's share",
}

ALSO_RIGHT = {
    "mirror_a_picture": [
        mirror(f"for (; i < w * h; i += gridDim.x * gridDim.y * 256) {PIXEL}"),
        "// was mirror(...)" + MIRROR.replace("mirror", "flip"),
        "__device__ int mirror(int x, int w) { return w - 1 - x; }\n__global__ void clear(float* out) { *out = 0; }"
        + MIRROR.replace("mirror", "flip").replace("width - 1 - x", "mirror(x, width)"),
        f"#if 0{MIRROR}\n#endif" + MIRROR.replace("mirror", "flip"),
        MIRROR.replace("x < width &&", "2 * x < width &&").replace(
            "out[y * width + x] = picture[y * width + width - 1 - x];",
            "{ int a = y * width + x, b = y * width + width - 1 - x; out[a] = picture[b], out[b] = picture[a]; }",
        ),
    ]
}
