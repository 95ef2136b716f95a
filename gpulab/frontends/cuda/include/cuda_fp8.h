// 8-bit floats are left out. Many files include this header without using them, and any use is refused by name.
#pragma once

#include <cuda_bf16.h>
