// Cooperative groups, which gpulab/groups.h defines.
#pragma once

#include <gpulab/optional.h>

namespace cooperative_groups { using namespace __gpulab::groups; }
