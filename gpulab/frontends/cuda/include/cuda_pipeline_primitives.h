// All of this header is part of cuda/pipeline.
#pragma once

#include <cuda/pipeline>
