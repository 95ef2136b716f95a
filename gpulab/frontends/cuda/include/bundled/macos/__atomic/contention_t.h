// The C++ library is built with Apple's own int64_t, and this is where that shows in the names of its functions.
#pragma once
#include <__atomic/support.h>
#include <cstdint>

#define int64_t long long
#include_next <__atomic/contention_t.h>
#undef int64_t
