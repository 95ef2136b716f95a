// All of this header is part of reduce.h.
#pragma once

#include <cooperative_groups/reduce.h>
