// Times lesson 16's pipeline on a real GPU, and prints what gpulab/silicon/sets/course/h100-streams.json holds.
//
//     nvcc -O2 -arch=native streams.cu -o streams && ./streams
#include <stdio.h>
#include <stdlib.h>

#include <algorithm>

const int N = 1 << 22, REPEATS = 9;
cudaStream_t stream[4];
cudaEvent_t start, stop;

__global__ void settle(float* x, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = x[i];
    for (int s = 0; s < steps; s++) value = 0.5f * value + 1.0f;
    x[i] = value;
}

float median_ms(float* host, float* device, int steps, int chunks, int streams) {
    float ms[REPEATS];
    int n = N / chunks;
    for (float& each : ms) {
        cudaEventRecord(start);
        for (int c = 0; c < chunks; c++) {
            cudaStream_t s = stream[c % streams];
            cudaMemcpyAsync(device + c * n, host + c * n, n * sizeof(float), cudaMemcpyHostToDevice, s);
            settle<<<n / 256, 256, 0, s>>>(device + c * n, steps);
            cudaMemcpyAsync(host + c * n, device + c * n, n * sizeof(float), cudaMemcpyDeviceToHost, s);
        }
        cudaEventRecord(stop);
        cudaEventSynchronize(stop);
        cudaEventElapsedTime(&each, start, stop);
    }
    std::sort(ms, ms + REPEATS);
    return ms[REPEATS / 2];
}

int main() {
    float *pinned, *device, *pageable = (float*)malloc(N * sizeof(float));
    cudaMallocHost(&pinned, N * sizeof(float));
    cudaMalloc(&device, N * sizeof(float));
    for (int i = 0; i < N; i++) pinned[i] = pageable[i] = i;
    for (cudaStream_t& s : stream) cudaStreamCreate(&s);
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    cudaDeviceProp gpu;
    cudaGetDeviceProperties(&gpu, 0);
    median_ms(pinned, device, 65536, 1, 1);  // wakes the clocks up

    printf("{\"format\": 1, \"gpu\": \"%s\", \"elements\": %d,\n", gpu.name, N);
    printf(" \"columns\": [\"pinned\", \"steps\", \"chunks\", \"streams\", \"ms\"],\n \"rows\": [");
    const char* comma = "";
    for (bool is_pinned : {true, false})
        for (int steps : {8, 1024, 3072, 12288})
            for (int chunks = 1; chunks <= 256; chunks *= 2)
                for (int streams = 1; streams <= 4; streams++, comma = ",") {
                    float ms = median_ms(is_pinned ? pinned : pageable, device, steps, chunks, streams);
                    printf("%s\n  [%s, %d, %d, %d, %.4f]", comma, is_pinned ? "true" : "false", steps, chunks, streams, ms);
                }
    printf("\n]}\n");
    return cudaGetLastError();
}
