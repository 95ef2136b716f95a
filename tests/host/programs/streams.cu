// Streams, events and callbacks. Times are printed as comparisons that hold with a wide margin.
#include <stdio.h>
#include <stdlib.h>

const int CHUNKS = 8, CHUNK = 1 << 21, TOUCHED = 1024;
const size_t BYTES = sizeof(int) * CHUNK * CHUNKS;
cudaEvent_t start, stop;

__global__ void increment(int* values) { values[blockIdx.x * blockDim.x + threadIdx.x]++; }

void begin() { cudaEventRecord(start); }
float end() {
    float ms;
    cudaEventRecord(stop);
    cudaEventSynchronize(stop);
    cudaEventElapsedTime(&ms, start, stop);
    return ms;
}

float round_trip(int* host, int* device, cudaStream_t* streams, int stream_count) {
    begin();
    for (int c = 0; c < CHUNKS; c++) {
        cudaStream_t stream = streams[c % stream_count];
        cudaMemcpyAsync(device + c * CHUNK, host + c * CHUNK, BYTES / CHUNKS, cudaMemcpyHostToDevice, stream);
        increment<<<TOUCHED / 256, 256, 0, stream>>>(device + c * CHUNK);
        cudaMemcpyAsync(host + c * CHUNK, device + c * CHUNK, BYTES / CHUNKS, cudaMemcpyDeviceToHost, stream);
    }
    return end();
}

void CUDART_CB report(cudaStream_t, cudaError_t status, void* data) { printf("callback %d sees %d\n", status, *(int*)data); }
void CUDART_CB double_it(void* data) { *(int*)data *= 2; }

int main() {
    int *pinned, *device, *pageable = (int*)calloc(BYTES, 1);
    cudaStream_t streams[4];
    cudaMallocHost(&pinned, BYTES);
    cudaMalloc(&device, BYTES);
    cudaMemset(pinned, 0, BYTES);
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    for (int s = 0; s < 4; s++) cudaStreamCreate(&streams[s]);

    round_trip(pinned, device, streams, 4);
    float serial = round_trip(pinned, device, streams, 1), overlapped = round_trip(pinned, device, streams, 4);
    printf("values: %d %d %d\n", pinned[0], pinned[7 * CHUNK + TOUCHED - 1], pinned[TOUCHED]);
    printf("streams overlap: %d\n", overlapped < 0.9f * serial && overlapped > 0.4f * serial);

    begin();
    cudaMemcpy(device, pinned, BYTES, cudaMemcpyHostToDevice);
    float pinned_ms = end();
    begin();
    cudaMemcpy(device, pageable, BYTES, cudaMemcpyHostToDevice);
    float pageable_ms = end(), gb_per_s = BYTES / pinned_ms / 1e6;
    printf("pinned is faster: %d, and within PCIe 5.0: %d\n", pinned_ms < pageable_ms, gb_per_s > 20 && gb_per_s < 63);
    begin();
    increment<<<4, 256>>>(device);
    float kernel_ms = end();
    printf("a small kernel takes microseconds: %d\n", kernel_ms > 0.001f && kernel_ms < 0.2f);

    cudaEvent_t arrived;
    cudaEventCreateWithFlags(&arrived, cudaEventDisableTiming);
    cudaMemcpyAsync(device, pinned, BYTES, cudaMemcpyHostToDevice, streams[0]);
    cudaEventRecord(arrived, streams[0]);
    printf("at once: %s\n", cudaGetErrorName(cudaEventQuery(arrived)));
    cudaStreamWaitEvent(streams[1], arrived, 0);
    increment<<<1, 1, 0, streams[1]>>>(device);
    cudaMemcpyAsync(pinned, device, sizeof(int), cudaMemcpyDeviceToHost, streams[1]);
    cudaLaunchHostFunc(streams[1], double_it, pinned);
    cudaStreamAddCallback(streams[1], report, pinned, 0);
    while (cudaStreamQuery(streams[1]) == cudaErrorNotReady) {}
    printf("after polling: %s, %s\n", cudaGetErrorName(cudaEventQuery(arrived)), cudaGetErrorName(cudaGetLastError()));
    for (int s = 0; s < 4; s++) cudaStreamDestroy(streams[s]);
    cudaEventDestroy(arrived);
}
