// Cooperative groups: a block, a tile of a warp, or whichever lanes are active, with collectives over them.
#pragma once

#include "intrinsics.h"
#include "threads.h"

namespace __gpulab::groups {

GPULAB_DEVICE unsigned __lane() { return __nvvm_read_ptx_sreg_laneid(); }
GPULAB_DEVICE unsigned __block_size() { return blockDim.x * blockDim.y * blockDim.z; }
GPULAB_DEVICE unsigned __block_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }

// Any group: some lanes of one warp, or with no lanes named, the whole block.
struct thread_group {
    unsigned __lanes;

    GPULAB_DEVICE explicit thread_group(unsigned lanes) : __lanes(lanes) {}
    GPULAB_DEVICE unsigned num_threads() const { return __lanes ? __popc(__lanes) : __block_size(); }
    GPULAB_DEVICE unsigned size() const { return num_threads(); }
    GPULAB_DEVICE unsigned thread_rank() const { return __lanes ? __popc(__lanes & ((1u << __lane()) - 1)) : __block_rank(); }
    GPULAB_DEVICE void sync() const { __lanes ? __syncwarp(__lanes) : __syncthreads(); }
};

struct thread_block : thread_group {
    GPULAB_DEVICE thread_block() : thread_group(0) {}
    static GPULAB_DEVICE unsigned num_threads() { return __block_size(); }
    static GPULAB_DEVICE unsigned size() { return __block_size(); }
    static GPULAB_DEVICE unsigned thread_rank() { return __block_rank(); }
    static GPULAB_DEVICE void sync() { __syncthreads(); }
    static GPULAB_DEVICE dim3 group_index() { return blockIdx; }
    static GPULAB_DEVICE dim3 thread_index() { return threadIdx; }
    static GPULAB_DEVICE dim3 dim_threads() { return blockDim; }
    static GPULAB_DEVICE dim3 group_dim() { return blockDim; }
};

struct grid_group {
    using Count = unsigned long long;
    static GPULAB_DEVICE Count num_blocks() { return Count(gridDim.x) * gridDim.y * gridDim.z; }
    static GPULAB_DEVICE Count block_rank() { return (Count(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
    static GPULAB_DEVICE Count num_threads() { return num_blocks() * __block_size(); }
    static GPULAB_DEVICE Count size() { return num_threads(); }
    static GPULAB_DEVICE Count thread_rank() { return block_rank() * __block_size() + __block_rank(); }
    static GPULAB_DEVICE dim3 dim_blocks() { return gridDim; }
    static GPULAB_DEVICE dim3 group_dim() { return gridDim; }
    static GPULAB_DEVICE dim3 block_index() { return blockIdx; }
    static GPULAB_DEVICE bool is_valid() {
        unsigned is_cooperative;
        GPULAB_PURE_ASM("mov.u32 %0, %%is_cooperative;" : "=r"(is_cooperative));
        return is_cooperative;
    }
    static GPULAB_DEVICE void sync() { asm volatile("barrier.grid.aligned;" : : : "memory"); }
};

struct cluster_group : thread_block {
    static GPULAB_DEVICE unsigned block_rank() { return 0; }
    static GPULAB_DEVICE unsigned num_blocks() { return 1; }
    static GPULAB_DEVICE dim3 dim_blocks() { return 1; }
    template <class T> static GPULAB_DEVICE T* map_shared_rank(T* address, int) { return address; }
};

// Lanes of one warp. `Group` says how ranks map to lanes; votes and matches answer in ranks.
template <class Group> struct __warp_group : thread_group {
    unsigned __index, __count;  // this group's place among those its parent was cut into

    GPULAB_DEVICE __warp_group(unsigned lanes, unsigned index, unsigned count) : thread_group(lanes), __index(index), __count(count) {}
    GPULAB_DEVICE unsigned meta_group_rank() const { return __index; }
    GPULAB_DEVICE unsigned meta_group_size() const { return __count; }
    GPULAB_DEVICE void sync() const { __syncwarp(__lanes); }
    GPULAB_DEVICE int any(int predicate) const { return __any_sync(__lanes, predicate); }
    GPULAB_DEVICE int all(int predicate) const { return __all_sync(__lanes, predicate); }
    GPULAB_DEVICE unsigned ballot(int predicate) const { return __ranks(__ballot_sync(__lanes, predicate)); }
    template <class T> GPULAB_DEVICE unsigned match_any(T value) const { return __ranks(__match_any_sync(__lanes, value)); }
    template <class T> GPULAB_DEVICE unsigned match_all(T value, int& same) const {
        return __ranks(__match_all_sync(__lanes, value, &same));
    }
    GPULAB_DEVICE unsigned __ranks(unsigned lanes) const { return static_cast<const Group*>(this)->__as_ranks(lanes & __lanes); }
};

struct coalesced_group : __warp_group<coalesced_group> {
    GPULAB_DEVICE explicit coalesced_group(unsigned lanes, unsigned index = 0, unsigned count = 1) : __warp_group(lanes, index, count) {}
    GPULAB_DEVICE unsigned num_threads() const { return __popc(__lanes); }
    GPULAB_DEVICE unsigned size() const { return num_threads(); }
    GPULAB_DEVICE unsigned thread_rank() const { return __popc(__lanes & ((1u << __lane()) - 1)); }

    template <class T> GPULAB_DEVICE T shfl(T value, unsigned rank) const {
        unsigned lanes = __lanes, from = __fns(lanes, 0, rank % size() + 1);
        return move_words(value, [=](int word) GPULAB_HIDDEN { return __shfl_sync(lanes, word, from); });
    }
    template <class T> GPULAB_DEVICE T shfl_up(T value, unsigned by) const {
        return shfl(value, thread_rank() - (thread_rank() >= by ? by : 0));
    }
    template <class T> GPULAB_DEVICE T shfl_down(T value, unsigned by) const {
        return shfl(value, thread_rank() + (thread_rank() + by < size() ? by : 0));
    }
    GPULAB_DEVICE unsigned __as_ranks(unsigned lanes) const {
        unsigned ranks = 0;
        for (; lanes; lanes &= lanes - 1) ranks |= 1u << __popc(__lanes & ((lanes & -lanes) - 1));
        return ranks;
    }
};

#define GPULAB_TILE_SHUFFLE(name)                                                                           \
    template <class T> GPULAB_DEVICE T name(T value, unsigned operand) const {                              \
        unsigned lanes = this->__lanes;                                                                     \
        return move_words(value, [=](int word) GPULAB_HIDDEN { return __##name##_sync(lanes, word, operand, Size); }); \
    }

template <unsigned Size, class Parent = void> struct thread_block_tile : __warp_group<thread_block_tile<Size, Parent>> {
    static_assert(Size > 0 && (Size & (Size - 1)) == 0, "the size of a tile must be a power of two");
    static constexpr unsigned __width = Size < 32 ? Size : 32;

    GPULAB_DEVICE thread_block_tile(unsigned index, unsigned count)
        : __warp_group<thread_block_tile>(~0u >> (32 - __width) << __first_lane(), index, count) {
        if constexpr (Size > 32) GPULAB_UNSUPPORTED(wide_tiles);
    }
    template <class Other> GPULAB_DEVICE thread_block_tile(const thread_block_tile<Size, Other>& tile)
        : thread_block_tile(tile.__index, tile.__count) {}

    static GPULAB_DEVICE constexpr unsigned num_threads() { return Size; }
    static GPULAB_DEVICE constexpr unsigned size() { return Size; }
    static GPULAB_DEVICE unsigned thread_rank() { return __block_rank() % Size; }
    GPULAB_TILE_SHUFFLE(shfl) GPULAB_TILE_SHUFFLE(shfl_up) GPULAB_TILE_SHUFFLE(shfl_down) GPULAB_TILE_SHUFFLE(shfl_xor)

    static GPULAB_DEVICE unsigned __first_lane() { return __width == 32 ? 0 : __lane() & -__width; }
    static GPULAB_DEVICE unsigned __as_ranks(unsigned lanes) { return lanes >> __first_lane(); }
};

// ---- Making groups ----

GPULAB_DEVICE thread_block this_thread_block() { return {}; }
GPULAB_DEVICE grid_group this_grid() { return {}; }
GPULAB_DEVICE cluster_group this_cluster() { GPULAB_UNSUPPORTED(clusters); return {}; }
GPULAB_DEVICE coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }
GPULAB_DEVICE thread_block_tile<1> this_thread() { return {__block_rank(), __block_size()}; }

template <unsigned Size, class Parent> GPULAB_DEVICE thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
    return {parent.thread_rank() / Size, (parent.size() + Size - 1) / Size};
}

GPULAB_DEVICE coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
    assert(size > 0 && size <= 32 && (size & (size - 1)) == 0 && "the size of a tile must be a power of two, up to 32");
    unsigned index = parent.thread_rank() / size, count = (parent.size() + size - 1) / size;
    unsigned lanes = parent.__lanes ? __match_any_sync(parent.__lanes, index)
                                    : ~0u >> (32 - min(size, __block_size() - index * size)) << (__lane() & -size);
    return coalesced_group(lanes, index, count);
}

template <class Group, class Label> GPULAB_DEVICE coalesced_group labeled_partition(const Group& parent, Label label) {
    unsigned lanes = __match_any_sync(parent.__lanes, (unsigned long long)label), first = __ffs(lanes) - 1;
    unsigned leaders = __ballot_sync(parent.__lanes, __lane() == first);
    return coalesced_group(lanes, __popc(leaders & ((1u << first) - 1)), __popc(leaders));
}

template <class Group> GPULAB_DEVICE coalesced_group binary_partition(const Group& parent, bool side) {
    return labeled_partition(parent, side);
}

// ---- Collectives ----

template <class Group> GPULAB_DEVICE void sync(const Group& group) { group.sync(); }
template <class Group> GPULAB_DEVICE void synchronize(const Group& group) { group.sync(); }
template <class Group> GPULAB_DEVICE auto thread_rank(const Group& group) { return group.thread_rank(); }
template <class Group> GPULAB_DEVICE auto group_size(const Group& group) { return group.size(); }

template <class Group, class Function, class... Arguments>
GPULAB_DEVICE void invoke_one(const Group& group, Function&& function, Arguments&&... arguments) {
    if (group.thread_rank() == 0) function(arguments...);
}

template <class Group, class Function, class... Arguments>
GPULAB_DEVICE auto invoke_one_broadcast(const Group& group, Function&& function, Arguments&&... arguments) {
    decltype(function(arguments...)) result{};
    if (group.thread_rank() == 0) result = function(arguments...);
    return group.shfl(result, 0);
}

}  // namespace __gpulab::groups

// These have headers of their own, and without those a program may use the names for itself.
namespace __gpulab::collectives {

// `instruction` reduces 32-bit integers across a warp.
#define GPULAB_COMBINER(name, result, instruction)                                                           \
    template <class T> struct name {                                                                         \
        GPULAB_DEVICE T operator()(T a, T b) const { return result; }                                        \
        static GPULAB_DEVICE T __in_one_step(unsigned lanes, T value) { return __reduce_##instruction##_sync(lanes, value); } \
    };

GPULAB_COMBINER(plus, a + b, add)
GPULAB_COMBINER(less, b < a ? b : a, min)
GPULAB_COMBINER(greater, a < b ? b : a, max)
GPULAB_COMBINER(bit_and, a & b, and)
GPULAB_COMBINER(bit_or, a | b, or)
GPULAB_COMBINER(bit_xor, a ^ b, xor)

template <class Combine, class T, class = void> constexpr bool __has_instruction = false;
template <class Combine, class T>
constexpr bool __has_instruction<Combine, T, decltype(void(sizeof(&Combine::__in_one_step)))> = __is_same(T, int) || __is_same(T, unsigned);

template <class Group, class T, class Combine = plus<T>>
GPULAB_DEVICE T inclusive_scan(const Group& group, T value, Combine combine = {}) {
    for (unsigned gap = 1; gap < group.size(); gap *= 2) {
        T before = group.shfl_up(value, gap);
        if (group.thread_rank() >= gap) value = combine(before, value);
    }
    return value;
}

template <class Group, class T, class Combine = plus<T>>
GPULAB_DEVICE T exclusive_scan(const Group& group, T value, Combine combine = {}) {
    T before = group.shfl_up(inclusive_scan(group, value, combine), 1);
    return group.thread_rank() == 0 ? T{} : before;
}

template <class Group, class T, class Combine> GPULAB_DEVICE T reduce(const Group& group, T value, Combine combine) {
    if constexpr (__has_instruction<Combine, T>) {
        return Combine::__in_one_step(group.__lanes, value);
    } else if constexpr (__is_same(Group, groups::coalesced_group)) {
        return group.shfl(inclusive_scan(group, value, combine), group.size() - 1);
    } else {
        for (unsigned gap = Group::size() / 2; gap > 0; gap /= 2) value = combine(value, group.shfl_xor(value, gap));
        return value;
    }
}

}  // namespace __gpulab::collectives
