// x[i][j] on a tensor's data, by its strides. A part of extension.h.
#pragma once

#define __GPULAB_ACCESS __host__ __device__ __forceinline__

namespace at {

template <class T> struct DefaultPtrTraits { using PtrType = T*; };
template <class T> struct RestrictPtrTraits { using PtrType = T* __restrict__; };

// It holds its sizes and strides itself, so it can be passed to a kernel.
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
class TensorAccessor {
    typename Traits<T>::PtrType data_;
    Index sizes_[N], strides_[N];

public:
    template <class Given>
    __GPULAB_ACCESS TensorAccessor(T* data, const Given* sizes, const Given* strides) : data_(data) {
#pragma unroll
        for (size_t axis = 0; axis < N; axis++) sizes_[axis] = sizes[axis], strides_[axis] = strides[axis];
    }
    __GPULAB_ACCESS Index size(Index axis) const { return sizes_[axis]; }
    __GPULAB_ACCESS Index stride(Index axis) const { return strides_[axis]; }
    __GPULAB_ACCESS T* data() const { return data_; }
    __GPULAB_ACCESS decltype(auto) operator[](Index i) const {
        if constexpr (N == 1) return data_[i * strides_[0]];
        else return TensorAccessor<T, N - 1, Traits, Index>(data_ + i * strides_[0], sizes_ + 1, strides_ + 1);
    }
};

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
using GenericPackedTensorAccessor = TensorAccessor<T, N, Traits, Index>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
using PackedTensorAccessor = TensorAccessor<T, N, Traits, Index>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = TensorAccessor<T, N, Traits, int32_t>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = TensorAccessor<T, N, Traits, int64_t>;

}  // namespace at
