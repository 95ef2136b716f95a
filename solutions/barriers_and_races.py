"""Lesson 8: barriers and races."""

REVERSE = """
__global__ void reverse(int* data, int n) {
    __shared__ int held[256];
    int t = threadIdx.x;
    if (t < n) held[t] = data[t];
    __syncthreads();
    if (t < n) data[t] = held[n - 1 - t];
}"""

reverse_safely = {"right": REVERSE, "wrong": {REVERSE.replace("__syncthreads();", ""): "The barrier is needed"}}

TOTALS = """
__global__ void totals(int* data) {
    __shared__ int sum[256];
    int t = threadIdx.x;
    sum[t] = data[t];
    for (int gap = 1; gap < 256; gap *= 2) {
        __syncthreads();
        int left = t >= gap ? sum[t - gap] : 0;
        __syncthreads();
        sum[t] += left;
    }
    data[t] = sum[t];
}"""

running_totals = {
    "right": TOTALS,
    "wrong": {
        TOTALS.replace("__syncthreads();\n        sum[t] += left;", "sum[t] += left; __syncthreads();"): "cannot help",
        TOTALS.replace("__syncthreads();\n        sum", "if (t >= gap) __syncthreads();\n        sum"): "skip the",
    },
}


def reverse(body):
    return f"__global__ void reverse(int* data, int n) {{\nint t = threadIdx.x;\n{body}\n}}"


def totals(body):
    return f"__global__ void totals(int* data) {{\n__shared__ int sum[256]; int t = threadIdx.x;\n{body}\n}}"


SWAP = "{ int a = data[t]; data[t] = data[n - 1 - t]; data[n - 1 - t] = a; }"
reverse_safely["wrong"] |= {
    reverse(f"if (t == 0) for (; t < n / 2; t++) {SWAP}"): "One thread's share",
    reverse(f"if (t < 32) for (; t < n / 2; t += 32) {SWAP}"): "One warp's share",
    reverse(f"if (t < n / 2 && n % 2 == 0) {SWAP}"): "Wrong results",
    REVERSE.replace("int held", "float held"): "Wrong results",
    REVERSE.replace("if (t < n) held", "if (t >= n) return;\nheld"): "above any `return`",
    REVERSE.replace("if (t < n) held", "held"): "touch no array",
}
running_totals["wrong"] |= {
    totals("if (t == 0) for (int i = 1; i < 256; i++) data[i] += data[i - 1];"): "One thread's share",
    totals("""sum[t] = data[t]; __syncthreads();
        if (t == 0) for (int i = 1; i < 256; i++) sum[i] += sum[i - 1];
        __syncthreads(); data[t] = sum[t];"""): "One thread's share",
    TOTALS.replace("int sum", "float sum"): "Wrong results",
    TOTALS.replace("= data[t]", "= abs(data[t])"): "Wrong results",
}

ALSO_RIGHT = {
    "reverse_safely": [
        reverse(f"if (t < n / 2) {SWAP}"),
        reverse("int mine = t < n ? data[t] : 0; __syncthreads(); if (t < n) data[n - 1 - t] = mine;"),
        "#include <cooperative_groups.h>"
        + REVERSE.replace("__syncthreads()", "cooperative_groups::this_thread_block().sync()"),
    ],
    "running_totals": [
        totals("""int x = data[t];
            for (int gap = 1; gap < 32; gap *= 2) { int y = __shfl_up_sync(~0u, x, gap); if (t % 32 >= gap) x += y; }
            if (t % 32 == 31) sum[t / 32] = x;
            __syncthreads();
            if (t == 0) for (int w = 1; w < 8; w++) sum[w] += sum[w - 1];
            __syncthreads();
            data[t] = x + (t >= 32 ? sum[t / 32 - 1] : 0);"""),
        totals("""sum[t] = data[t];
            for (int gap = 1; gap < 256; gap *= 2) {
                __syncthreads();
                int i = (t + 1) * 2 * gap - 1;
                if (i < 256) sum[i] += sum[i - gap];
            }
            for (int gap = 64; gap > 0; gap /= 2) {
                __syncthreads();
                int i = (t + 1) * 2 * gap - 1;
                if (i + gap < 256) sum[i + gap] += sum[i];
            }
            __syncthreads(); data[t] = sum[t];"""),
        totals("sum[t] = data[t]; __syncthreads(); int x = 0; for (int i = 0; i <= t; i++) x += sum[i]; data[t] = x;"),
    ],
}
