#pragma once
#include_next <stdint.h>

#undef INT64_C
#undef UINT64_C
#undef INT64_MAX
#undef UINT64_MAX
#define INT64_C(value) value##L
#define UINT64_C(value) value##UL
#define INT64_MAX __LONG_MAX__
#define UINT64_MAX (2UL * __LONG_MAX__ + 1)
