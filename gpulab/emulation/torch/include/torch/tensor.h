// Tensors: their shapes, their memory, and how they are made and copied. A part of extension.h.
#pragma once

namespace at {

enum class DeviceType { CPU, CUDA };
constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA;

struct Device {
    DeviceType type_;
    Device(DeviceType type, int = 0) : type_(type) {}
    Device(const char* name) : type_(strncmp(name, "cuda", 4) ? kCPU : kCUDA) {}
    DeviceType type() const { return type_; }
    bool is_cuda() const { return type_ == kCUDA; }
    bool is_cpu() const { return !is_cuda(); }
    int index() const { return is_cuda() ? 0 : -1; }
    friend bool operator==(Device a, Device b) { return a.type_ == b.type_; }
    friend bool operator!=(Device a, Device b) { return a.type_ != b.type_; }
    friend std::ostream& operator<<(std::ostream& out, Device it) { return out << (it.is_cuda() ? "cuda:0" : "cpu"); }
};

struct TensorOptions {
    optional<ScalarType> dtype_;
    optional<Device> device_;
    TensorOptions() = default;
    TensorOptions(ScalarType dtype) : dtype_(dtype) {}
    TensorOptions(Device device) : device_(device) {}
    TensorOptions(DeviceType device) : device_(device) {}
    TensorOptions dtype(ScalarType dtype) const { return TensorOptions(dtype).or_else(*this); }
    TensorOptions device(Device device, int = 0) const { return TensorOptions(device).or_else(*this); }
    ScalarType dtype() const { return dtype_.value_or(kFloat); }
    Device device() const { return device_.value_or(kCPU); }
    TensorOptions or_else(TensorOptions other) const {
        if (dtype_) other.dtype_ = dtype_;
        if (device_) other.device_ = device_;
        return other;
    }
    // For the older x.type().
    bool is_cuda() const { return device().is_cuda(); }
    ScalarType scalarType() const { return dtype(); }
    operator ScalarType() const { return dtype(); }
};
inline TensorOptions dtype(ScalarType dtype) { return dtype; }
inline TensorOptions device(Device device) { return device; }

struct IntArrayRef : std::vector<int64_t> {
    IntArrayRef() = default;
    IntArrayRef(int64_t size) : vector{size} {}
    IntArrayRef(std::vector<int64_t> sizes) : vector(std::move(sizes)) {}
    template <class... Sizes, class = std::enable_if_t<(sizeof...(Sizes) > 1) && (std::is_integral_v<Sizes> && ...)>>
    IntArrayRef(Sizes... sizes) : vector{int64_t(sizes)...} {}
    std::vector<int64_t> vec() const { return *this; }
    friend std::ostream& operator<<(std::ostream& out, const IntArrayRef& sizes) {
        out << '[';
        for (size_t axis = 0; axis < sizes.size(); axis++) out << (axis ? ", " : "") << sizes[axis];
        return out << ']';
    }
};

struct Tensor {
    std::shared_ptr<char> storage_;
    int64_t storage_bytes_ = 0, offset_ = 0;  // the offset counts elements
    TensorOptions options_;
    IntArrayRef sizes_, strides_;

    Tensor() = default;

    // A contiguous one, with no values. On the CPU it is pinned memory, which gpulab can reach.
    Tensor(IntArrayRef sizes, TensorOptions options) : options_(options.dtype(options.dtype()).device(options.device())) {
        for (int64_t size : sizes) TORCH_CHECK(size >= 0, "Trying to create tensor with negative dimension ", size);
        lay_out(sizes);
        void* memory;
        storage_bytes_ = nbytes();
        size_t bytes = std::max<int64_t>(storage_bytes_, 1);
        C10_CUDA_CHECK(is_cuda() ? cudaMalloc(&memory, bytes) : cudaMallocHost(&memory, bytes));
        storage_.reset((char*)memory, [on_gpu = is_cuda()](char* it) { on_gpu ? cudaFree(it) : cudaFreeHost(it); });
    }

    bool defined() const { return bool(storage_); }
    int64_t dim() const { return sizes_.size(); }
    int64_t ndimension() const { return dim(); }
    const IntArrayRef& sizes() const { return sizes_; }
    const IntArrayRef& strides() const { return strides_; }
    int64_t size(int64_t axis) const { return sizes_[wrapped(axis)]; }
    int64_t stride(int64_t axis) const { return strides_[wrapped(axis)]; }
    int64_t element_size() const { return elementSize(dtype()); }
    int64_t nbytes() const { return numel() * element_size(); }
    int64_t numel() const {
        int64_t count = 1;
        for (int64_t size : sizes_) count *= size;
        return count;
    }
    bool is_contiguous() const {
        for (int64_t axis = dim(), step = 1; axis--; step *= sizes_[axis]) {
            if (sizes_[axis] != 1 && strides_[axis] != step) return numel() == 0;
        }
        return true;
    }

    TensorOptions options() const { return options_; }
    TensorOptions type() const { return options_; }
    ScalarType dtype() const { return options_.dtype(); }
    ScalarType scalar_type() const { return dtype(); }
    Device device() const { return options_.device(); }
    int64_t get_device() const { return device().index(); }
    bool is_cuda() const { return device().is_cuda(); }
    bool is_cpu() const { return device().is_cpu(); }

    void* data_ptr() const { return storage_.get() + offset_ * element_size(); }
    template <class T> T* data_ptr() const {
        constexpr ScalarType wanted = ScalarTypeOf<std::remove_const_t<T>>::value;
        TORCH_CHECK(dtype() == wanted, "expected scalar type ", wanted, " but found ", dtype());
        return (T*)data_ptr();
    }
    template <class T> T* data() const { return data_ptr<T>(); }
    template <class T> T* mutable_data_ptr() const { return data_ptr<T>(); }
    template <class T> const T* const_data_ptr() const { return data_ptr<T>(); }

    template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
    TensorAccessor<T, N, Traits, Index> packed_accessor() const {
        TORCH_CHECK(dim() == N, "TensorAccessor expected ", N, " dims but tensor has ", dim());
        return {data_ptr<T>(), sizes_.data(), strides_.data()};
    }
    template <class T, size_t N> auto accessor() const { return packed_accessor<T, N>(); }
    template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
    auto packed_accessor32() const { return packed_accessor<T, N, Traits, int32_t>(); }
    template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
    auto packed_accessor64() const { return packed_accessor<T, N, Traits>(); }

    Tensor reshape(IntArrayRef sizes) const {
        Tensor result = contiguous();
        int64_t known = 1;
        for (int64_t size : sizes) known *= size == -1 ? 1 : size;
        IntArrayRef filled = sizes;
        std::replace(filled.begin(), filled.end(), int64_t(-1), known ? numel() / known : 0);
        result.lay_out(filled);
        TORCH_CHECK(result.numel() == numel(), "shape '", sizes, "' is invalid for input of size ", numel());
        return result;
    }
    Tensor view(IntArrayRef sizes) const {
        TORCH_CHECK(is_contiguous(), "gpulab's view() needs a contiguous tensor. Use reshape().");
        return reshape(sizes);
    }
    Tensor transpose(int64_t a, int64_t b) const {
        Tensor result = *this;
        std::swap(result.sizes_[wrapped(a)], result.sizes_[wrapped(b)]);
        std::swap(result.strides_[wrapped(a)], result.strides_[wrapped(b)]);
        return result;
    }
    Tensor t() const { return transpose(0, -1); }

    Tensor contiguous() const { return is_contiguous() ? *this : copy_on(device()); }
    Tensor clone() const { return alike().copy_(*this); }
    Tensor to(Device target) const { return target == device() ? *this : copy_on(target); }
    Tensor cpu() const { return to(kCPU); }
    Tensor cuda() const { return to(kCUDA); }

    // As empty_like makes it: with the same strides, unless those leave gaps or overlap.
    Tensor alike(TensorOptions options = {}) const {
        Tensor result(sizes_, options.or_else(options_));
        if (is_dense()) result.strides_ = strides_;
        return result;
    }

    const Tensor& copy_(const Tensor& from) const {
        TORCH_CHECK(sizes_ == from.sizes_ && dtype() == from.dtype(), "gpulab's copy_() needs equal shapes and types.");
        if (is_dense() && strides_ == from.strides_) {
            move(data_ptr(), from.data_ptr(), nbytes());
            return *this;
        }
        std::vector<char> source = from.span();
        return set_each([&](int64_t element) { return &source[from.place_of(element)]; });
    }
    const Tensor& zero_() const {
        if (!is_dense() || !is_cuda()) return fill_(0);
        if (numel()) C10_CUDA_CHECK(cudaMemset(data_ptr(), 0, nbytes()));
        return *this;
    }
    template <class Number> const Tensor& fill_(Number number) const {
        switch (dtype()) {
#define __GPULAB_FILL(name, Held) case k##name: return set_each([value = Held(number)](int64_t) { return &value; });
            __GPULAB_SCALARS(__GPULAB_FILL)
        }
    }
    template <class T> T item() const {
        TORCH_CHECK(numel() == 1, "a Tensor with ", numel(), " elements cannot be converted to Scalar");
        std::vector<char> bytes = span();
        switch (dtype()) {
#define __GPULAB_ITEM(name, Held) case k##name: return T(*(Held*)bytes.data());
            __GPULAB_SCALARS(__GPULAB_ITEM)
        }
    }

private:
    int64_t wrapped(int64_t axis) const {
        TORCH_CHECK(-dim() <= axis && axis < dim(), "Dimension out of range (the tensor has ", dim(), ", got ", axis, ")");
        return axis < 0 ? axis + dim() : axis;
    }
    void lay_out(const IntArrayRef& sizes) {
        sizes_ = strides_ = sizes;
        for (int64_t axis = dim(), step = 1; axis--; step *= std::max<int64_t>(sizes_[axis], 1)) strides_[axis] = step;
    }
    static void move(void* to, const void* from, int64_t bytes) {
        if (bytes) C10_CUDA_CHECK(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    }
    Tensor copy_on(Device target) const { return Tensor(sizes_, options_.device(target)).copy_(*this); }

    // In bytes from the first element.
    int64_t place_of(int64_t element) const {
        int64_t place = 0;
        for (int64_t axis = dim(); axis--; element /= sizes_[axis]) place += element % sizes_[axis] * strides_[axis];
        return place * element_size();
    }
    int64_t span_bytes() const { return numel() ? place_of(numel() - 1) + element_size() : 0; }
    bool is_dense() const { return span_bytes() == nbytes(); }
    std::vector<char> span() const {
        std::vector<char> bytes(span_bytes());
        move(bytes.data(), data_ptr(), bytes.size());
        return bytes;
    }
    template <class Source> const Tensor& set_each(Source source) const {
        std::vector<char> bytes = is_dense() ? std::vector<char>(nbytes()) : span();
        for (int64_t i = 0, count = numel(); i < count; i++) memcpy(&bytes[place_of(i)], source(i), element_size());
        move(data_ptr(), bytes.data(), bytes.size());
        return *this;
    }
};

inline Tensor empty(IntArrayRef sizes, TensorOptions options = {}) { return Tensor(sizes, options); }
inline Tensor zeros(IntArrayRef sizes, TensorOptions options = {}) { return empty(sizes, options).zero_(); }
inline Tensor ones(IntArrayRef sizes, TensorOptions options = {}) { return empty(sizes, options).fill_(1); }
template <class Number> Tensor full(IntArrayRef sizes, Number value, TensorOptions options = {}) {
    return empty(sizes, options.or_else(std::is_integral_v<Number> ? kLong : kFloat)).fill_(value);
}
inline Tensor empty_like(const Tensor& x, TensorOptions options = {}) { return x.alike(options); }
inline Tensor zeros_like(const Tensor& x, TensorOptions options = {}) { return x.alike(options).zero_(); }
inline Tensor ones_like(const Tensor& x, TensorOptions options = {}) { return x.alike(options).fill_(1); }
template <class Number> Tensor full_like(const Tensor& x, Number value, TensorOptions options = {}) {
    return x.alike(options).fill_(value);
}
inline Device device_of(const Tensor& x) { return x.device(); }

}  // namespace at
