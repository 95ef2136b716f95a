__constant__ float factor;

__device__ int scale(int value) { return value * factor; }

static __global__ void add(int* values) { values[0] += 100; }

void add_hundred(int* values) { add<<<1, 1>>>(values); }
