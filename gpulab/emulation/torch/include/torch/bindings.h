// What stands in for pybind11: functions by number, whose arguments and results pass through a mailbox of words.
// process.py and messages.py are the other end. A part of extension.h.
#pragma once

namespace __gpulab::bindings {

enum Tag { NONE, BOOL, INT, FLOAT, TEXT, TENSOR, LIST, TUPLE };
enum Outcome { RETURNED, WRONG_ARGUMENTS, THREW };
constexpr int64_t MAILBOX_WORDS = 1 << 16, LIST_NAMES = -1, FORGET_RESULT = -2;

struct WrongArguments : std::runtime_error { using runtime_error::runtime_error; };

template <class T, template <class...> class Kind> constexpr bool is_a = false;
template <template <class...> class Kind, class... Parts> constexpr bool is_a<Kind<Parts...>, Kind> = true;

struct Mailbox {
    int64_t count, words[MAILBOX_WORDS];
    int64_t taken;
    std::vector<at::Tensor> results;  // alive until gpulab has read them

    int64_t take() { return words[taken++]; }

    void expect(Tag tag, const char* what) {
        if (take() != tag) throw WrongArguments(std::string("incompatible function arguments: expected ") + what);
    }

    template <class T> T read() {
        if constexpr (is_a<T, std::optional>) {
            if (words[taken] == NONE) return take(), T();
            return read<typename T::value_type>();
        } else if constexpr (std::is_arithmetic_v<T>) {
            if (std::is_floating_point_v<T> && words[taken] == FLOAT) return take(), T(__builtin_bit_cast(double, take()));
            expect(words[taken] == BOOL ? BOOL : INT, std::is_integral_v<T> ? "an int" : "a float");
            int64_t value = take();
            if (std::is_integral_v<T> && int64_t(T(value)) != value) throw WrongArguments("an int is out of range");
            return T(value);
        } else if constexpr (std::is_same_v<T, std::string>) {
            expect(TEXT, "a str");
            std::string text(take(), ' ');
            for (char& each : text) each = take();
            return text;
        } else if constexpr (std::is_same_v<T, at::Tensor>) {
            expect(TENSOR, "a tensor");
            at::Tensor tensor;
            tensor.storage_.reset((char*)take(), [](char*) {});
            tensor.storage_bytes_ = take();
            tensor.options_ = take() ? at::kCUDA : at::kCPU;
            tensor.options_.dtype_ = at::ScalarType(take());
            tensor.offset_ = take();
            tensor.sizes_ = tensor.strides_ = std::vector<int64_t>(take());
            for (int64_t& size : tensor.sizes_) size = take();
            for (int64_t& stride : tensor.strides_) stride = take();
            return tensor;
        } else {
            static_assert(is_a<T, std::vector> || std::is_same_v<T, at::IntArrayRef>,
                          "gpulab passes an extension only tensors, numbers, strings, and vectors or optionals of them");
            expect(LIST, "a list");
            T list;
            for (int64_t left = take(); left--;) list.push_back(read<typename T::value_type>());
            return list;
        }
    }

    template <class... Words> void put(Words... more) {
        TORCH_CHECK(count + sizeof...(more) <= MAILBOX_WORDS, "The result is too long for gpulab: return a tensor.");
        ((words[count++] = int64_t(more)), ...);
    }

    template <class T> void write(const T& value) {
        if constexpr (is_a<T, std::optional>) {
            value ? write(*value) : put(NONE);
        } else if constexpr (std::is_integral_v<T>) {
            put(std::is_same_v<T, bool> ? BOOL : INT, value);
        } else if constexpr (std::is_floating_point_v<T>) {
            put(FLOAT, __builtin_bit_cast(int64_t, double(value)));
        } else if constexpr (std::is_convertible_v<T, std::string>) {
            std::string text = value;
            put(TEXT, text.size());
            for (unsigned char each : text) put(each);
        } else if constexpr (std::is_same_v<T, at::Tensor>) {
            if (!value.defined()) return put(NONE);
            results.push_back(value);
            put(TENSOR, value.storage_.get(), value.storage_bytes_, value.is_cuda(), value.dtype(), value.offset_);
            put(value.dim());
            for (int64_t size : value.sizes_) put(size);
            for (int64_t stride : value.strides_) put(stride);
        } else if constexpr (is_a<T, std::tuple> || is_a<T, std::pair>) {
            put(TUPLE, std::tuple_size_v<T>);
            std::apply([&](const auto&... parts) { (write(parts), ...); }, value);
        } else {
            static_assert(is_a<T, std::vector> || std::is_same_v<T, at::IntArrayRef>,
                          "gpulab takes from an extension only tensors, numbers, strings, and vectors or tuples of them");
            put(LIST, value.size());
            for (const auto& part : value) write(part);
        }
    }

    void begin_reply(Outcome outcome) { count = 0, put(outcome); }
};

inline Mailbox mailbox;

template <class Result, class... Parameters>
void call(const std::function<Result(Parameters...)>& function) {
    mailbox.expect(LIST, "a list");
    if (int64_t given = mailbox.take(); given != sizeof...(Parameters)) {
        throw WrongArguments("takes " + std::to_string(sizeof...(Parameters)) + " arguments, not " + std::to_string(given));
    }
    std::tuple<std::decay_t<Parameters>...> arguments{mailbox.read<std::decay_t<Parameters>>()...};  // in order
    mailbox.begin_reply(RETURNED);
    if constexpr (std::is_void_v<Result>) std::apply(function, arguments), mailbox.put(NONE);
    else mailbox.write(std::apply(function, arguments));
}

struct Module {
    std::vector<std::string> names;
    std::vector<std::function<void()>> functions;
    std::string doc_;

    template <class Function> Module& def(const char* name, Function function, const char* = "") {
        names.push_back(name);
        functions.push_back([function] { call(std::function(function)); });
        return *this;
    }
    std::string& doc() { return doc_; }
};

inline Module extension;

inline void serve(void*) {
    mailbox.taken = 0;
    try {
        int64_t number = mailbox.take();
        if (number == FORGET_RESULT) return mailbox.results.clear();
        if (number == LIST_NAMES) mailbox.begin_reply(RETURNED), mailbox.write(extension.names);
        else extension.functions[number]();
    } catch (const WrongArguments& error) {
        mailbox.begin_reply(WRONG_ARGUMENTS), mailbox.write(error.what());
    } catch (const std::exception& error) {
        mailbox.begin_reply(THREW), mailbox.write(error.what());
    }
    cudaDeviceSynchronize();
    std::cout.flush(), fflush(stdout);
}

}  // namespace __gpulab::bindings

namespace pybind11 {
using module = __gpulab::bindings::Module;
using module_ = module;
}  // namespace pybind11
namespace py = pybind11;

#define PYBIND11_MODULE(name, variable)                                                         \
    static void __gpulab_define(py::module&);                                                   \
    int main() {                                                                                \
        __gpulab_define(__gpulab::bindings::extension);                                         \
        cudaLaunchHostFunc(nullptr, __gpulab::bindings::serve, &__gpulab::bindings::mailbox);   \
    }                                                                                           \
    static void __gpulab_define(py::module& variable)
