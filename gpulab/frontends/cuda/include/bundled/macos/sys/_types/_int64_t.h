// The headers under macos/ stand in front of Apple's, so that host code sees the types and names that device code does.
// Apple's int64_t is `long long`. Linux's is `long`: the same bits, but another type to overloads and mangled names.
#pragma once
typedef long int64_t;
