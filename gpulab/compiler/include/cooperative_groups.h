// Cooperative groups, which gpulab/groups.h defines.
#pragma once

#include <cuda_runtime.h>

namespace cooperative_groups { using namespace __gpulab::groups; }
