// Stencils, particles and equations.

//// box_stencil  REAL=float|double  R=1|2|3  THREADS=256
__global__ void KERNEL(const REAL* __restrict__ in, const REAL* __restrict__ mask, REAL* out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < R || y < R || x >= width - R || y >= height - R) return;
    REAL sum = 0;
    for (int j = -R; j <= R; ++j)
        for (int i = -R; i <= R; ++i) sum += in[(y + j) * width + x + i] * mask[(j + R) * (2 * R + 1) + i + R];
    out[y * width + x] = sum;
}

//// marching_stencil  REAL=float|double  R=1|2|4|8  THREADS=256|512
__global__ void KERNEL(const REAL* in, REAL* out, int nx, int ny, int nz) {
    __shared__ REAL plane[THREADS / 32 + 2 * R][32 + 2 * R];
    int x = threadIdx.x + R, y = threadIdx.y + R, slice = nx * ny;
    int at = (blockIdx.y * blockDim.y + y) * nx + blockIdx.x * 32 + x;
    REAL column[2 * R + 1];
    for (int k = 0; k < 2 * R; ++k) column[k + 1] = in[at + k * slice];
    for (int z = R; z < nz - R; ++z) {
        for (int k = 0; k < 2 * R; ++k) column[k] = column[k + 1];
        int here = at + z * slice;
        column[2 * R] = in[here + R * slice];
        __syncthreads();
        plane[y][x] = column[R];
        if (threadIdx.x < R) plane[y][x - R] = in[here - R], plane[y][x + 32] = in[here + 32];
        if (threadIdx.y < R) plane[y - R][x] = in[here - R * nx], plane[y + THREADS / 32][x] = in[here + THREADS / 32 * nx];
        __syncthreads();
        REAL sum = column[R];
        for (int k = 1; k <= R; ++k)
            sum += REAL(0.3) / k * (column[R - k] + column[R + k] + plane[y - k][x] + plane[y + k][x] +
                                    plane[y][x - k] + plane[y][x + k]);
        out[here] = sum;
    }
}

//// sliding_filter  held_out  TAPS=8|16|24  EACH=4|8|16  THREADS=128|256
__global__ void KERNEL(const float* signal, const float* taps, float* out, int n) {
    float weights[TAPS];
    for (int k = 0; k < TAPS; ++k) weights[k] = taps[k];
    for (int at = (blockIdx.x * THREADS + threadIdx.x) * EACH; at < n; at += gridDim.x * THREADS * EACH) {
        float sums[EACH] = {};
        for (int k = 0; k < TAPS; ++k)
            for (int i = 0; i < EACH; ++i) sums[i] += weights[k] * signal[at + i + k];
        for (int i = 0; i < EACH; ++i) out[at + i] = sums[i];
    }
}

//// n_body  REAL=float|float|double  BODIES=1|2|4|8  THREADS=128|256
__global__ void KERNEL(const REAL* bodies, REAL* forces, int n) {
    __shared__ REAL tile[THREADS][4];
    int first = blockIdx.x * THREADS * BODIES + threadIdx.x;
    REAL own[BODIES][3], force[BODIES][3] = {};
    for (int b = 0; b < BODIES; ++b)
        for (int c = 0; c < 3; ++c) own[b][c] = bodies[4 * (first + b * THREADS) + c];
    for (int at = 0; at < n; at += THREADS) {
        for (int c = 0; c < 4; ++c) tile[threadIdx.x][c] = bodies[4 * (at + threadIdx.x) + c];
        __syncthreads();
        for (int j = 0; j < THREADS; ++j)
            for (int b = 0; b < BODIES; ++b) {
                REAL dx = tile[j][0] - own[b][0], dy = tile[j][1] - own[b][1], dz = tile[j][2] - own[b][2];
                REAL inverse = rsqrt(dx * dx + dy * dy + dz * dz + REAL(1e-3));
                REAL pull = tile[j][3] * inverse * inverse * inverse;
                force[b][0] += pull * dx, force[b][1] += pull * dy, force[b][2] += pull * dz;
            }
        __syncthreads();
    }
    for (int b = 0; b < BODIES; ++b)
        for (int c = 0; c < 3; ++c) forces[3 * (first + b * THREADS) + c] = force[b][c];
}

//// neighbour_forces  held_out  REAL=float|double  THREADS=128|256
__global__ void KERNEL(const REAL* x, const REAL* y, const REAL* z, const int* lists, REAL* out, int n, int most, REAL cut) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    REAL fx = 0, fy = 0, fz = 0;
    for (int k = 0; k < most; ++k) {
        int j = lists[k * n + i];
        REAL dx = x[i] - x[j], dy = y[i] - y[j], dz = z[i] - z[j], square = dx * dx + dy * dy + dz * dz;
        if (square < cut) {
            REAL r2 = 1 / square, r6 = r2 * r2 * r2, f = r2 * r6 * (48 * r6 - 24);
            fx += f * dx, fy += f * dy, fz += f * dz;
        }
    }
    out[i] = fx, out[n + i] = fy, out[2 * n + i] = fz;
}

//// runge_kutta  REAL=float|double  N=4|8|12|20  THREADS=128|256
__global__ void KERNEL(REAL* states, int n, int steps, REAL h) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    REAL y[N], probe[N], slope[N], sum[N];
    for (int i = 0; i < N; ++i) y[i] = states[i * n + t];
    for (int s = 0; s < steps; ++s) {
        for (int i = 0; i < N; ++i) probe[i] = y[i], sum[i] = 0;
#pragma unroll
        for (int stage = 0; stage < 4; ++stage) {
            for (int i = 0; i < N; ++i)
                slope[i] = (probe[(i + 1) % N] - probe[(i + N - 2) % N]) * probe[(i + N - 1) % N] - probe[i] + 8;
            for (int i = 0; i < N; ++i)
                sum[i] += (stage % 3 ? 2 : 1) * slope[i], probe[i] = y[i] + (stage < 2 ? h / 2 : h) * slope[i];
        }
        for (int i = 0; i < N; ++i) y[i] += h / 6 * sum[i];
    }
    for (int i = 0; i < N; ++i) states[i * n + t] = y[i];
}

//// lattice_gas  held_out  REAL=float|double  Q=9|19|27  THREADS=128|256
__global__ void KERNEL(const REAL* __restrict__ from, REAL* __restrict__ to, int nx, int ny, int cells, REAL rate) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= cells) return;
    REAL f[Q], density = 0, u = 0, v = 0, w = 0;
#pragma unroll
    for (int q = 0; q < Q; ++q) {
        int cx = q % 3 - 1, cy = q / 3 % 3 - 1, cz = q / 9 - 1;
        f[q] = from[q * cells + at - cx - (cy + cz * ny) * nx];
        density += f[q], u += cx * f[q], v += cy * f[q], w += cz * f[q];
    }
    u /= density, v /= density, w /= density;
#pragma unroll
    for (int q = 0; q < Q; ++q) {
        REAL along = 3 * ((q % 3 - 1) * u + (q / 3 % 3 - 1) * v + (q / 9 - 1) * w);
        REAL balance = density * REAL(1.0 / Q) * (1 + along + along * along / 2 - REAL(1.5) * (u * u + v * v + w * w));
        to[q * cells + at] = f[q] + rate * (balance - f[q]);
    }
}

//// option_prices  REAL=float|double  EACH=1|2|4  THREADS=128|256
__global__ void KERNEL(const REAL* price, const REAL* strike, const REAL* years, REAL* calls, REAL rate, REAL spread) {
    for (int k = 0; k < EACH; ++k) {
        int i = (blockIdx.x * EACH + k) * blockDim.x + threadIdx.x;
        REAL width = spread * sqrt(years[i]);
        REAL d = (log(price[i] / strike[i]) + (rate + spread * spread / 2) * years[i]) / width;
        REAL near = (1 + erf(d * REAL(0.70710678))) / 2, far = (1 + erf((d - width) * REAL(0.70710678))) / 2;
        calls[i] = price[i] * near - strike[i] * exp(-rate * years[i]) * far;
    }
}

//// oscillators  REAL=float|double  N=1|4|12  CALL=sin|exp|log|atan  THREADS=128|256
__global__ void KERNEL(REAL* phases, int n, int steps) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    REAL p[N];
    for (int i = 0; i < N; ++i) p[i] = phases[i * n + t];
    for (int s = 0; s < steps; ++s) {
#pragma unroll
        for (int i = 0; i < N; ++i) p[i] += REAL(0.1) * CALL(p[(i + 1) % N] + p[i]);
    }
    for (int i = 0; i < N; ++i) phases[i * n + t] = p[i];
}

//// fourier_sums  held_out  REAL=float|double  EACH=1|2|6  THREADS=128|256
__global__ void KERNEL(const REAL* signal, REAL* out, int n) {
    int first = (blockIdx.x * blockDim.x + threadIdx.x) * EACH;
    REAL re[EACH] = {}, im[EACH] = {}, unit = REAL(6.283185307) / n;
    for (int j = 0; j < n; ++j) {
#pragma unroll
        for (int k = 0; k < EACH; ++k) {
            REAL angle = unit * j * (first + k);
            re[k] += signal[j] * cos(angle), im[k] -= signal[j] * sin(angle);
        }
    }
    for (int k = 0; k < EACH; ++k) out[first + k] = sqrt(re[k] * re[k] + im[k] * im[k]);
}

//// coupled_values  REAL=float|float|double  N=24|40|56|90  GAP=1|3|7  THREADS=128|256
__global__ void KERNEL(const REAL* in, REAL* out, int n, int steps) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    if (t >= n) return;
    REAL v[N];
#pragma unroll
    for (int k = 0; k < N; ++k) v[k] = in[t + k * n];
    for (int s = 0; s < steps; ++s) {
#pragma unroll
        for (int k = 0; k < N; ++k) v[k] = v[k] * REAL(0.99) + v[(k + GAP) % N];
    }
#pragma unroll
    for (int k = 0; k < N; ++k) out[t + k * n] = v[k];
}

//// power_sums  REAL=float|double  N=8|20|36|64  THREADS=128|256
__global__ void KERNEL(const REAL* samples, REAL* out, int n) {
    int t = blockIdx.x * blockDim.x + threadIdx.x, threads = gridDim.x * blockDim.x;
    REAL sums[N] = {};
    for (int i = t; i < n; i += threads) {
        REAL power = 1;
#pragma unroll
        for (int k = 0; k < N; ++k) sums[k] += power *= samples[i];
    }
#pragma unroll
    for (int k = 0; k < N; ++k) atomicAdd(&out[k], sums[k]);
}
