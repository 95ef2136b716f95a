// Hides the one header of CUB that needs textures, which gpulab leaves out. <cub/cub.cuh> includes it.
#pragma once
