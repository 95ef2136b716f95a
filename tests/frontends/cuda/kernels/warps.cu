#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include "expect.h"

using namespace cooperative_groups;
namespace cg = cooperative_groups;
const unsigned ALL = 0xffffffff;
const int block_size = 64;  // a name that the headers must leave free

__global__ void __launch_bounds__(64) shuffles() {
    int t = threadIdx.x, lane = t % warpSize;
    EXPECT(t - lane + 3, __shfl_sync(ALL, t, 35));
    EXPECT(t / 8 * 8 + 2, __shfl_sync(ALL, t, 2, 8));
    EXPECT(lane < 2 ? t : t - 2, __shfl_up_sync(ALL, t, 2));
    EXPECT(t % 16 < 12 ? t + 4.0f : t, __shfl_down_sync(ALL, float(t), 4, 16));
    EXPECT((t ^ 5) + 0.1, __shfl_xor_sync(ALL, t + 0.1, 5));
    EXPECT((long long)(t ^ 1) << 40, __shfl_xor_sync(ALL, (long long)t << 40, 1));
    EXPECT(t ^ 1, __shfl_xor_sync(ALL, short(t), 1));
    if (lane < 4) EXPECT(t ^ 3, __shfl_xor_sync(0xf, t, 3));
}

__global__ void __launch_bounds__(64) votes_and_reductions() {
    int t = threadIdx.x, lane = t % 32, same;
    EXPECT(0xaaaaaaaau, __ballot_sync(ALL, t & 1));
    EXPECT(t < 32, __all_sync(ALL, t < 40));
    EXPECT(t >= 32, __any_sync(ALL, t == 40));
    EXPECT(0x11111111u << t % 4, __match_any_sync(ALL, t % 4));
    EXPECT(ALL, __match_all_sync(ALL, 1.0 * (t / 32), &same));
    EXPECT(1, same);
    EXPECT(t < 32 ? 496 : 1520, __reduce_add_sync(ALL, t));
    EXPECT(-31, __reduce_min_sync(ALL, -lane));
    EXPECT(ALL, __reduce_max_sync(ALL, unsigned(-lane)));
    EXPECT(31u, __reduce_or_sync(ALL, lane));
    if (lane % 8 == 0) EXPECT(0x01010101u, __activemask());
    EXPECT(22, __syncthreads_count(t % 3 == 0));
    EXPECT(false, bool(__syncthreads_and(t != 50)));
    EXPECT(true, bool(__syncthreads_or(t == 50)));
}

__device__ int sum(thread_group group, int* space, int value) {
    for (int gap = group.size() / 2; gap > 0; gap /= 2) {
        space[group.thread_rank()] = value;
        group.sync();
        value += space[group.thread_rank() ^ gap];
        group.sync();
    }
    return value;
}

__global__ void __launch_bounds__(64) blocks_and_tiles() {
    __shared__ int space[block_size];
    int t = threadIdx.x;
    thread_block block = this_thread_block();
    EXPECT(true, block.size() == 64 && block.thread_rank() == t && this_grid().thread_rank() == t);
    EXPECT(2016, sum(block, space, t));
    EXPECT(t / 4 * 16 + 6, sum(tiled_partition(block, 4), space + t / 4 * 4, t));
    thread_block_tile<32> warp = tiled_partition<32>(block);
    auto eight = tiled_partition<8>(warp);
    EXPECT(true, warp.meta_group_rank() == t / 32 && eight.meta_group_rank() == t % 32 / 8 && eight.meta_group_size() == 4);
    EXPECT(t / 8 * 8 + 7, eight.shfl(t, 7));
    EXPECT(t % 8 == 7 ? t : t + 1, eight.shfl_down(t, 1));
    EXPECT(0xaau, eight.ballot(t & 1));
    EXPECT(t / 8 == 1, bool(eight.any(t == 9)));
    EXPECT(float(t ^ 1), warp.shfl_xor(make_float3(0, 0, t), 1).z);
}

__global__ void __launch_bounds__(64) collectives() {
    int t = threadIdx.x;
    auto warp = tiled_partition<32>(this_thread_block());
    auto four = tiled_partition<4>(warp);
    EXPECT(t < 32 ? 496 : 1520, cg::reduce(warp, t, cg::plus<int>()));
    EXPECT(t | 3, cg::reduce(four, t, cg::greater<int>()));
    EXPECT(double(t & ~3), cg::reduce(four, double(t), cg::less<double>()));
    EXPECT(16, cg::reduce(four, v(2), [](int a, int b) { return a * b; }));
    EXPECT(t % 32 + 1, cg::inclusive_scan(warp, v(1)));
    EXPECT(t % 4 * 2.0f, cg::exclusive_scan(four, v(2.0f), cg::plus<float>()));
    auto thirds = labeled_partition(warp, t % 32 % 3);
    EXPECT(t % 32 / 3, thirds.thread_rank());
    EXPECT(t % 32 % 3 == 2 ? 10.0f : 11.0f, cg::reduce(thirds, v(1.0f), cg::plus<float>()));
    if (t % 4 == 1) {
        coalesced_group active = coalesced_threads();
        EXPECT(true, active.size() == 8 && active.thread_rank() == t % 32 / 4);
        EXPECT(t / 32 * 32 + 9, active.shfl(t, 2));
    }
}
