// Every function of curand_kernel.h that gpulab has, from several seeds, subsequences and offsets.
#include <curand_kernel.h>
#include <stdio.h>

struct Start { unsigned long long seed, subsequence, offset; };
struct Drawn { unsigned words[8]; double exact[8], close[32]; };

__device__ void draw_fours(curandState*, Drawn&) {}

__device__ void draw_fours(curandStatePhilox4_32_10_t* state, Drawn& d) {
    uint4 words = curand4(state);
    d.words[4] = words.x, d.words[5] = words.y, d.words[6] = words.z, d.words[7] = words.w;
    float4 uniform = curand_uniform4(state), normal = curand_normal4(state), log_normal = curand_log_normal4(state, 1, 0.5f);
    double2 wide = curand_uniform2_double(state);
    double4 wider = curand_uniform4_double(state), normals = curand_normal4_double(state);
    d.exact[2] = uniform.x, d.exact[3] = uniform.w, d.exact[4] = wide.x, d.exact[5] = wide.y, d.exact[6] = wider.w;
    d.close[18] = normal.x, d.close[19] = normal.w, d.close[20] = log_normal.y, d.close[21] = normals.z;
}

template <class State> __global__ void set_up(const Start* starts, State* states) {
    Start start = starts[threadIdx.x];
    curand_init(start.seed, start.subsequence, start.offset, &states[threadIdx.x]);
}

template <class State> __global__ void draw(State* states, Drawn* all) {
    State state = states[threadIdx.x];
    Drawn& d = all[threadIdx.x];
    d.words[0] = curand(&state), d.words[1] = curand(&state);
    d.exact[0] = curand_uniform(&state), d.exact[1] = curand_uniform_double(&state);
    for (int i = 0; i < 3; i++) {  // an odd number, so that one of a pair is left over
        d.close[i] = curand_normal(&state), d.close[3 + i] = curand_normal_double(&state);
    }
    for (int i = 0; i < 3; i++) {
        d.close[6 + i] = curand_log_normal(&state, 0.5f, 0.25f), d.close[9 + i] = curand_log_normal_double(&state, -1, 2);
    }
    d.close[12] = curand_normal(&state), d.close[13] = curand_normal_double(&state);
    d.close[14] = curand_normal2(&state).y, d.close[15] = curand_normal2_double(&state).y;
    d.close[16] = curand_log_normal2(&state, 1, 0.5f).x, d.close[17] = curand_log_normal2_double(&state, 1, 0.5).y;
    draw_fours(&state, d);
    skipahead(1003ull, &state);
    d.words[2] = curand(&state);
    skipahead_sequence(77ull, &state);
    d.words[3] = curand(&state);
}

template <class State> void show(const char* name) {
    const Start starts[] = {{0, 0, 0}, {1234, 1, 1}, {1234, 270335, 2}, {~0ull, ~0ull, ~0ull},
                            {0x123456789abcdef0, 0xfedcba9876543210, 0x0f1e2d3c4b5a6978}};
    const int count = sizeof starts / sizeof *starts;
    Start* on_device; State* states; Drawn* drawn;
    cudaMalloc(&on_device, sizeof starts), cudaMalloc(&states, count * sizeof(State)), cudaMallocManaged(&drawn, count * sizeof(Drawn));
    cudaMemcpy(on_device, starts, sizeof starts, cudaMemcpyHostToDevice);
    cudaMemset(drawn, 0, count * sizeof(Drawn));
    set_up<<<1, count>>>(on_device, states);
    draw<<<1, count>>>(states, drawn);
    cudaDeviceSynchronize();
    printf("%s: %zu bytes, aligned to %zu\n", name, sizeof(State), alignof(State));
    for (int t = 0; t < count; t++) {
        for (unsigned word : drawn[t].words) printf("%u ", word);
        for (int i = 0; i < 7; i++) printf("%a ", drawn[t].exact[i]);
        printf("\nabout");
        for (int i = 0; i < 22; i++) printf(" %.7g", drawn[t].close[i]);
        printf("\n");
    }
}

int main() {
    show<curandState>("XORWOW");
    show<curandStatePhilox4_32_10_t>("Philox");
}
