// The name that this header had before version 3.
#pragma once

#include <nvtx3/nvToolsExt.h>
