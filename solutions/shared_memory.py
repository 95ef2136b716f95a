"""Lesson 10: shared memory."""

turns_of_a_column = {"right": 8, "wrong": {1: "factor", 4: "banks"}}

PADDED = """
__global__ void row_max(const float* scores, float* best) {
    __shared__ float tile[32][33];
    int lane = threadIdx.x, top = blockIdx.x * 32;
    for (int row = 0; row < 32; ++row) tile[row][lane] = scores[(top + row) * 32 + lane];
    __syncthreads();
    float most = tile[lane][0];
    for (int k = 1; k < 32; ++k) most = fmaxf(most, tile[lane][k]);
    best[top + lane] = most;
}"""

clear_the_conflicts = {
    "right": PADDED,
    "wrong": {
        PADDED.replace("[32][33]", "[33][32]"): "*last* dimension",
        """
__global__ void row_max(const float* scores, float* best) {
    int row = blockIdx.x * 32 + threadIdx.x;
    float most = scores[row * 32];
    for (int k = 1; k < 32; ++k) most = fmaxf(most, scores[row * 32 + k]);
    best[row] = most;
}""": "Without the tile",
    },
}


def row_max(body):
    return f"""__global__ void row_max(const float* s, float* best) {{
    int lane = threadIdx.x, top = blockIdx.x * 32;
    {body}
}}"""


BY_SHUFFLES = """for (int row = 0; row < 32; ++row) {
    float m = s[(top + row) * 32 + lane];
    for (int gap = 16; gap > 0; gap /= 2) m = fmaxf(m, __shfl_xor_sync(~0u, m, gap));
    if (lane == 0) best[top + row] = m;
}"""
clear_the_conflicts["wrong"] |= {
    row_max(BY_SHUFFLES): "[FAIL] Speed-up",  # each load waits for the store before it
    PADDED.replace("most = tile[lane][0]", "most = fmaxf(0, tile[lane][0])"): "cannot start from 0",
    PADDED.replace("most = tile[lane][0]", "most = fmaxf(-1e30f, tile[lane][0])"): "Wrong results",
    PADDED.replace("k < 32", "k < 31"): "Wrong results",
    PADDED.replace("[32][33]", "[32][40]"): "An odd length",
    row_max("""if (lane == 0) for (int r = top; r < top + 32; r++) {
        float m = s[r * 32];
        for (int k = 1; k < 32; k++) m = fmaxf(m, s[r * 32 + k]);
        best[r] = m; }"""): "[FAIL] Speed-up",
}

ALSO_RIGHT = {
    "clear_the_conflicts": [
        PADDED.replace("[32][33]", "[32][34]"),
        PADDED.replace("[32][33]", "[32][36]"),
        PADDED.replace("[32][33]", "[32][35]").replace("__syncthreads", "__syncwarp"),
        PADDED.replace("[33]", "[32]")
        .replace("[row][lane]", "[row][lane ^ row]")
        .replace("[lane][0]", "[lane][lane]")
        .replace("[lane][k]", "[lane][k ^ lane]"),
        row_max(
            "float mine;"
            + BY_SHUFFLES.replace("(lane == 0) best[top + row]", "(lane == row) mine")
            + "best[top + lane] = mine;"
        ),
    ]
}
