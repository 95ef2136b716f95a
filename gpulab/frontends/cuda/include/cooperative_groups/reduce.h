// Reductions and scans over a group, which gpulab/groups.h defines.
#pragma once

#include <cooperative_groups.h>

namespace cooperative_groups { using namespace __gpulab::collectives; }
