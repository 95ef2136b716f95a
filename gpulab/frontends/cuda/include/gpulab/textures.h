// Textures and surfaces are left out. They are declared so that a file's other kernels still load, and so that a
// kernel which uses one is refused with the line.
#pragma once

#include "language.h"

typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;
typedef struct cudaArray* cudaArray_t;

enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };
enum cudaTextureFilterMode { cudaFilterModePoint, cudaFilterModeLinear };
enum cudaTextureAddressMode { cudaAddressModeWrap, cudaAddressModeClamp, cudaAddressModeMirror, cudaAddressModeBorder };
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };
enum cudaResourceType { cudaResourceTypeArray, cudaResourceTypeMipmappedArray, cudaResourceTypeLinear, cudaResourceTypePitch2D };
enum cudaChannelFormatKind { cudaChannelFormatKindSigned, cudaChannelFormatKindUnsigned, cudaChannelFormatKindFloat };

struct cudaChannelFormatDesc { int x, y, z, w; cudaChannelFormatKind f; };
template <class T = void, class... Arguments> cudaChannelFormatDesc cudaCreateChannelDesc(Arguments...) { return {}; }

struct cudaResourceDesc {
    cudaResourceType resType;
    union {
        struct { cudaArray_t array; } array;
        struct { void* devPtr; cudaChannelFormatDesc desc; size_t sizeInBytes, width, height, pitchInBytes; } linear, pitch2D;
    } res;
};

struct cudaTextureDesc {
    cudaTextureAddressMode addressMode[3];
    cudaTextureFilterMode filterMode;
    cudaTextureReadMode readMode;
    int normalizedCoords;
};

#define GPULAB_TEXTURE(name, feature)                                       \
    template <class T = float, class... Arguments> GPULAB_DEVICE T name(Arguments...) { \
        GPULAB_UNSUPPORTED(feature);                                        \
        return {};                                                          \
    }

GPULAB_TEXTURE(tex1Dfetch, textures) GPULAB_TEXTURE(tex1D, textures) GPULAB_TEXTURE(tex2D, textures)
GPULAB_TEXTURE(tex3D, textures) GPULAB_TEXTURE(tex1DLayered, textures) GPULAB_TEXTURE(tex2DLayered, textures)
GPULAB_TEXTURE(surf1Dread, surfaces) GPULAB_TEXTURE(surf2Dread, surfaces) GPULAB_TEXTURE(surf3Dread, surfaces)
GPULAB_TEXTURE(surf1Dwrite, surfaces) GPULAB_TEXTURE(surf2Dwrite, surfaces) GPULAB_TEXTURE(surf3Dwrite, surfaces)
