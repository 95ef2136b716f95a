#pragma once
typedef unsigned long u_int64_t;
