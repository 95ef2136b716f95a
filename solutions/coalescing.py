"""Lesson 9: memory and coalescing."""

sectors_of_points = {"right": 12, "wrong": {4: "side by side", 32: "share"}}

coalesce_the_image = {
    "right": """
__global__ void invert(const float* image, float* out, int width, int height) {
    int row = blockIdx.y * 32 + threadIdx.y;
    int col = blockIdx.x * 32 + threadIdx.x;
    if (row < height && col < width) out[row * width + col] = 1 - image[row * width + col];
}""",
    "wrong": {
        """
__global__ void invert(const float* image, float* out, int width, int height) {
    int col = blockIdx.y * 32 + threadIdx.x;
    int row = blockIdx.x * 32 + threadIdx.y;
    if (row < height && col < width) out[row * width + col] = 1 - image[row * width + col];
}""": "The grid has not changed",
    },
}


def invert(body):
    return f"""__global__ void invert(const float* a, float* o, int w, int h) {{
    int t = threadIdx.y * 32 + threadIdx.x, b = blockIdx.y * gridDim.x + blockIdx.x, i = b * 1024 + t, n = w * h;
    {body}
}}"""


FLOAT4 = """if (i < n / 4) {
    float4 v = ((const float4*)a)[i];
    ((float4*)o)[i] = make_float4(1 - v.x, 1 - v.y, 1 - v.z, 1 - v.w);
}"""
coalesce_the_image["wrong"] |= {
    invert(FLOAT4): "Wrong results",
    invert("if (i == 0) for (; i < n; i++) o[i] = 1 - a[i];"): "[FAIL] Speed-up",
    invert("if (i < 32) for (; i < n; i += 32) o[i] = 1 - a[i];"): "[FAIL] Speed-up",
    invert("if (b == 0) for (; i < n; i += 1024) o[i] = 1 - a[i];"): "[FAIL] Speed-up",
    invert("for (int k = 4 * i; k < min(4 * i + 4, n); k++) o[k] = 1 - a[k];"): "[FAIL] Wasted bytes",
    invert("if (i < n && b != 777) o[i] = 1 - a[i];"): "launch that is timed",
    invert("if (i < n) o[i] = fabsf(1 - a[i]);"): "Wrong results",
    invert("if (i < n) o[i] += 1 - a[i];"): "Wrong results",
    invert("if (i < n) o[i] = ((float*)a)[i] = 1 - a[i];"): "wrote to image",
}

ALSO_RIGHT = {
    "coalesce_the_image": [
        invert(FLOAT4 + "if (i < n % 4) o[n - 1 - i] = 1 - a[n - 1 - i];"),
        invert("for (; i < n; i += gridDim.x * gridDim.y * 1024) o[i] = -(a[i] - 1.0);"),
        invert("""__shared__ float tile[32][33];
            int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
            if (x < w && y < h) tile[threadIdx.x][threadIdx.y] = a[y * w + x];
            __syncthreads();
            if (x < w && y < h) o[y * w + x] = 1 - tile[threadIdx.x][threadIdx.y];"""),
    ]
}
