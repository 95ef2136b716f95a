// All of this header is part of cuda_runtime.h.
#pragma once

#include <cuda_runtime.h>
