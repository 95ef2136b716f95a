// Every kind of memory: pinned, mapped, registered, managed, pitched, and symbols.
#include <stdio.h>
#include <stdlib.h>

__constant__ int weights[4];
__device__ int launches = 100;
__device__ float table[8];
__managed__ int shared_with_host = 5;

struct Node { int value; Node* next; };

__global__ void add(int* values, int amount) { values[threadIdx.x] += amount; }
__global__ void walk(Node* node, int* total) { for (; node; node = node->next) *total += node->value; }
__global__ void weigh() {
    table[threadIdx.x] = weights[threadIdx.x % 4] * 0.5f;
    if (threadIdx.x == 0) launches++, shared_with_host *= 3;
}
__global__ void number_rows(char* rows, size_t pitch) {
    ((int*)(rows + blockIdx.x * pitch))[threadIdx.x] += 100 * blockIdx.x;
}

void show(const char* what, const int* values, int n) {
    printf("%s:", what);
    for (int i = 0; i < n; i++) printf(" %d", values[i]);
    printf("\n");
}

int type_of(const void* pointer) {
    cudaPointerAttributes attributes;
    cudaPointerGetAttributes(&attributes, pointer);
    return attributes.type;
}

int main() {
    int *pinned, *mapped, *device, *managed, plain[12];
    cudaHostAlloc(&pinned, 16, cudaHostAllocMapped);
    for (int i = 0; i < 4; i++) pinned[i] = i;
    cudaHostGetDevicePointer(&mapped, pinned, 0);
    add<<<1, 4>>>(mapped, 10);
    cudaDeviceSynchronize();
    show("mapped", pinned, 4);

    int* registered = (int*)calloc(1024, sizeof(int));
    cudaHostRegister(registered, 4096, cudaHostRegisterMapped);
    cudaHostGetDevicePointer(&mapped, registered, 0);
    registered[1] = 1;
    add<<<1, 4>>>(mapped, 20);
    cudaDeviceSynchronize();
    show("registered", registered, 4);
    cudaHostUnregister(registered);

    Node* list = NULL;
    for (int i = 1; i <= 4; i++) {
        Node* node;
        cudaMallocManaged(&node, sizeof(Node));
        *node = {i, list};
        list = node;
    }
    cudaMallocManaged(&managed, sizeof(int));
    *managed = 1000;
    walk<<<1, 1>>>(list, managed);
    cudaDeviceSynchronize();
    show("managed list", managed, 1);

    cudaMalloc(&device, 32);
    cudaMemset(device, 1, 32);
    cudaMemcpy(device + 1, pinned, 8, cudaMemcpyDefault);
    cudaMemcpy(device + 4, device, 16, cudaMemcpyDeviceToDevice);
    cudaMemcpy(plain, device, 32, cudaMemcpyDefault);
    show("set and copied", plain, 8);
    printf("types: %d %d %d %d\n", type_of(plain), type_of(pinned), type_of(device + 3), type_of(managed));

    size_t pitch;
    char* rows;
    for (int i = 0; i < 12; i++) plain[i] = i;
    cudaMallocPitch(&rows, &pitch, 4 * sizeof(int), 3);
    cudaMemcpy2D(rows, pitch, plain, 16, 16, 3, cudaMemcpyHostToDevice);
    cudaMemset2D(rows + 12, pitch, 0, 4, 3);
    number_rows<<<3, 4>>>(rows, pitch);
    cudaMemcpy2D(plain + 1, 16, rows + 4, pitch, 12, 3, cudaMemcpyDeviceToHost);
    printf("pitch %zu\n", pitch);
    show("rows", plain, 12);

    cudaPitchedPtr box;
    cudaMalloc3D(&box, make_cudaExtent(8, 2, 3));
    cudaMemset3D(box, 0, make_cudaExtent(8, 2, 3));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(plain, 8, 2, 2);
    copy.srcPos = make_cudaPos(4, 0, 1);
    copy.dstPtr = box;
    copy.extent = make_cudaExtent(4, 2, 2);
    copy.kind = cudaMemcpyHostToDevice;
    cudaMemcpy3D(&copy);
    cudaMemcpy2D(plain, 8, box.ptr, box.pitch, 8, 6, cudaMemcpyDeviceToHost);
    show("box", plain, 12);

    int host_weights[4] = {2, 4, 6, 8}, count;
    float last[2];
    size_t size;
    void* address;
    cudaMemcpyToSymbol(weights, host_weights, sizeof host_weights);
    shared_with_host += 2;
    weigh<<<1, 8>>>();
    weigh<<<1, 8>>>();
    cudaMemcpyFromSymbol(&count, launches, sizeof count);
    cudaMemcpyFromSymbol(last, table, sizeof last, 6 * sizeof(float));
    cudaGetSymbolSize(&size, table);
    printf("symbols: %d, %g %g, %zu bytes, managed %d\n", count, last[0], last[1], size, shared_with_host);
    cudaGetSymbolAddress(&address, launches);
    add<<<1, 1>>>((int*)address, 50);
    cudaMemcpy(&count, address, sizeof count, cudaMemcpyDeviceToHost);
    printf("through its address: %d\n", count);

    size_t before, after, total;
    cudaMemGetInfo(&before, &total);
    cudaMalloc(&address, 64 << 20);
    cudaMemGetInfo(&after, &total);
    printf("allocating took %zu MiB\n", (before - after) >> 20);
    cudaFreeHost(pinned);
    cudaFree(managed);
    printf("%s\n", cudaGetErrorName(cudaGetLastError()));
}
