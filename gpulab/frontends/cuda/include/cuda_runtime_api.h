// The CUDA runtime API, as host code sees it. gpulab/host carries out the calls.
//
// This file is the one description of the API: gpulab/host/runtime/api.py reads its enums and structs (so each
// member keeps a line of its own), and gpulab/host/stub.cpp turns every __GPULAB_CALL into a definition.
// It is read as C too, where a parameter's default must be a GPULAB_DEFAULT.
#pragma once
#pragma GCC system_header

#include <stddef.h>
#include <vector_types.h>

// Other people's headers, such as the samples' helper_cuda.h, look for NVIDIA's guards.
#define __CUDA_RUNTIME_API_H__
#define __DRIVER_TYPES_H__

#define CUDART_VERSION 12080
#define CUDART_CB
#define CUDARTAPI

#ifndef __cplusplus
#define __GPULAB_ENUM_NAME(name) typedef enum name name;
__GPULAB_ENUM_NAME(cudaError) __GPULAB_ENUM_NAME(cudaMemcpyKind) __GPULAB_ENUM_NAME(cudaMemoryType)
__GPULAB_ENUM_NAME(cudaFuncAttribute) __GPULAB_ENUM_NAME(cudaLimit) __GPULAB_ENUM_NAME(cudaDeviceAttr)
__GPULAB_ENUM_NAME(cudaFuncCache) __GPULAB_ENUM_NAME(cudaSharedMemConfig) __GPULAB_ENUM_NAME(cudaMemLocationType)
GPULAB_STRUCT_NAME(cudaDeviceProp) GPULAB_STRUCT_NAME(cudaFuncAttributes) GPULAB_STRUCT_NAME(cudaPointerAttributes)
GPULAB_STRUCT_NAME(cudaExtent) GPULAB_STRUCT_NAME(cudaPos) GPULAB_STRUCT_NAME(cudaPitchedPtr)
GPULAB_STRUCT_NAME(cudaMemcpy3DParms)
#endif

// The comments are what cudaGetErrorString returns.
enum cudaError {
    cudaSuccess = 0,                             // no error
    cudaErrorInvalidValue = 1,                   // invalid argument
    cudaErrorMemoryAllocation = 2,               // out of memory
    cudaErrorInitializationError = 3,            // initialization error
    cudaErrorCudartUnloading = 4,                // driver shutting down
    cudaErrorProfilerDisabled = 5,               // profiler disabled while using external profiling tool
    cudaErrorProfilerNotInitialized = 6,         // profiler not initialized: call cudaProfilerInitialize()
    cudaErrorProfilerAlreadyStarted = 7,         // profiler already started
    cudaErrorProfilerAlreadyStopped = 8,         // profiler already stopped
    cudaErrorInvalidConfiguration = 9,           // invalid configuration argument
    cudaErrorInvalidPitchValue = 12,             // invalid pitch argument
    cudaErrorInvalidSymbol = 13,                 // invalid device symbol
    cudaErrorInvalidHostPointer = 16,            // invalid host pointer
    cudaErrorInvalidDevicePointer = 17,          // invalid device pointer
    cudaErrorInvalidTexture = 18,                // invalid texture reference
    cudaErrorInvalidTextureBinding = 19,         // texture is not bound to a pointer
    cudaErrorInvalidChannelDescriptor = 20,      // invalid channel descriptor
    cudaErrorInvalidMemcpyDirection = 21,        // invalid copy direction for memcpy
    cudaErrorAddressOfConstant = 22,             // invalid address of constant
    cudaErrorTextureFetchFailed = 23,            // fetch from texture failed
    cudaErrorTextureNotBound = 24,               // cannot fetch from a texture that is not bound
    cudaErrorSynchronizationError = 25,          // incorrect use of __syncthreads()
    cudaErrorInvalidFilterSetting = 26,          // linear filtering not supported for non-float type
    cudaErrorInvalidNormSetting = 27,            // read as normalized float not supported for data type
    cudaErrorMixedDeviceExecution = 28,          // device emulation mode and device execution mode cannot be mixed
    cudaErrorNotYetImplemented = 31,             // feature not yet implemented
    cudaErrorMemoryValueTooLarge = 32,           // memory size or pointer value too large to fit in 32 bit
    cudaErrorStubLibrary = 34,                   // CUDA driver is a stub library
    cudaErrorInsufficientDriver = 35,            // CUDA driver version is insufficient for CUDA runtime version
    cudaErrorCallRequiresNewerDriver = 36,       // API call is not supported in the installed CUDA driver
    cudaErrorInvalidSurface = 37,                // invalid surface reference
    cudaErrorDuplicateVariableName = 43,         // duplicate global variable looked up by string name
    cudaErrorDuplicateTextureName = 44,          // duplicate texture looked up by string name
    cudaErrorDuplicateSurfaceName = 45,          // duplicate surface looked up by string name
    cudaErrorDevicesUnavailable = 46,            // CUDA-capable device(s) is/are busy or unavailable
    cudaErrorIncompatibleDriverContext = 49,     // incompatible driver context
    cudaErrorMissingConfiguration = 52,          // __global__ function call is not configured
    cudaErrorPriorLaunchFailure = 53,            // unspecified launch failure in prior launch
    cudaErrorLaunchMaxDepthExceeded = 65,        // launch would exceed maximum depth of nested launches
    cudaErrorLaunchFileScopedTex = 66,           // launch failed because kernel uses unsupported, file-scoped textures (texture objects are supported)
    cudaErrorLaunchFileScopedSurf = 67,          // launch failed because kernel uses unsupported, file-scoped surfaces (surface objects are supported)
    cudaErrorSyncDepthExceeded = 68,             // cudaDeviceSynchronize failed because caller's grid depth exceeds cudaLimitDevRuntimeSyncDepth
    cudaErrorLaunchPendingCountExceeded = 69,    // launch failed because launch would exceed cudaLimitDevRuntimePendingLaunchCount
    cudaErrorInvalidDeviceFunction = 98,         // invalid device function
    cudaErrorNoDevice = 100,                     // no CUDA-capable device is detected
    cudaErrorInvalidDevice = 101,                // invalid device ordinal
    cudaErrorDeviceNotLicensed = 102,            // device doesn't have valid Grid license
    cudaErrorSoftwareValidityNotEstablished = 103, // integrity checks failed
    cudaErrorStartupFailure = 127,               // startup failure in cuda runtime
    cudaErrorInvalidKernelImage = 200,           // device kernel image is invalid
    cudaErrorDeviceUninitialized = 201,          // invalid device context
    cudaErrorMapBufferObjectFailed = 205,        // mapping of buffer object failed
    cudaErrorUnmapBufferObjectFailed = 206,      // unmapping of buffer object failed
    cudaErrorArrayIsMapped = 207,                // array is mapped
    cudaErrorAlreadyMapped = 208,                // resource already mapped
    cudaErrorNoKernelImageForDevice = 209,       // no kernel image is available for execution on the device
    cudaErrorAlreadyAcquired = 210,              // resource already acquired
    cudaErrorNotMapped = 211,                    // resource not mapped
    cudaErrorNotMappedAsArray = 212,             // resource not mapped as array
    cudaErrorNotMappedAsPointer = 213,           // resource not mapped as pointer
    cudaErrorECCUncorrectable = 214,             // uncorrectable ECC error encountered
    cudaErrorUnsupportedLimit = 215,             // limit is not supported on this architecture
    cudaErrorDeviceAlreadyInUse = 216,           // exclusive-thread device already in use by a different thread
    cudaErrorPeerAccessUnsupported = 217,        // peer access is not supported between these two devices
    cudaErrorInvalidPtx = 218,                   // a PTX JIT compilation failed
    cudaErrorInvalidGraphicsContext = 219,       // invalid OpenGL or DirectX context
    cudaErrorNvlinkUncorrectable = 220,          // uncorrectable NVLink error detected during the execution
    cudaErrorJitCompilerNotFound = 221,          // PTX JIT compiler library not found
    cudaErrorUnsupportedPtxVersion = 222,        // the provided PTX was compiled with an unsupported toolchain.
    cudaErrorJitCompilationDisabled = 223,       // PTX JIT compilation was disabled
    cudaErrorUnsupportedExecAffinity = 224,      // the provided execution affinity is not supported
    cudaErrorUnsupportedDevSideSync = 225,       // the provided PTX contains unsupported call to cudaDeviceSynchronize
    cudaErrorContained = 226,                    // Invalid access of peer GPU memory over nvlink or a hardware error
    cudaErrorInvalidSource = 300,                // device kernel image is invalid
    cudaErrorFileNotFound = 301,                 // file not found
    cudaErrorSharedObjectSymbolNotFound = 302,   // shared object symbol not found
    cudaErrorSharedObjectInitFailed = 303,       // shared object initialization failed
    cudaErrorOperatingSystem = 304,              // OS call failed or operation not supported on this OS
    cudaErrorInvalidResourceHandle = 400,        // invalid resource handle
    cudaErrorIllegalState = 401,                 // the operation cannot be performed in the present state
    cudaErrorLossyQuery = 402,                   // attempted introspection would be semantically lossy
    cudaErrorSymbolNotFound = 500,               // named symbol not found
    cudaErrorNotReady = 600,                     // device not ready
    cudaErrorIllegalAddress = 700,               // an illegal memory access was encountered
    cudaErrorLaunchOutOfResources = 701,         // too many resources requested for launch
    cudaErrorLaunchTimeout = 702,                // the launch timed out and was terminated
    cudaErrorLaunchIncompatibleTexturing = 703,  // launch uses incompatible texturing mode
    cudaErrorPeerAccessAlreadyEnabled = 704,     // peer access is already enabled
    cudaErrorPeerAccessNotEnabled = 705,         // peer access has not been enabled
    cudaErrorSetOnActiveProcess = 708,           // cannot set while device is active in this process
    cudaErrorContextIsDestroyed = 709,           // context is destroyed
    cudaErrorAssert = 710,                       // device-side assert triggered
    cudaErrorTooManyPeers = 711,                 // peer mapping resources exhausted
    cudaErrorHostMemoryAlreadyRegistered = 712,  // part or all of the requested memory range is already mapped
    cudaErrorHostMemoryNotRegistered = 713,      // pointer does not correspond to a registered memory region
    cudaErrorHardwareStackError = 714,           // hardware stack error
    cudaErrorIllegalInstruction = 715,           // an illegal instruction was encountered
    cudaErrorMisalignedAddress = 716,            // misaligned address
    cudaErrorInvalidAddressSpace = 717,          // operation not supported on global/shared address space
    cudaErrorInvalidPc = 718,                    // invalid program counter
    cudaErrorLaunchFailure = 719,                // unspecified launch failure
    cudaErrorCooperativeLaunchTooLarge = 720,    // too many blocks in cooperative launch
    cudaErrorTensorMemoryLeak = 721,             // tensor memory not completely freed
    cudaErrorNotPermitted = 800,                 // operation not permitted
    cudaErrorNotSupported = 801,                 // operation not supported
    cudaErrorSystemNotReady = 802,               // system not yet initialized
    cudaErrorSystemDriverMismatch = 803,         // system has unsupported display driver / cuda driver combination
    cudaErrorCompatNotSupportedOnDevice = 804,   // forward compatibility was attempted on non supported HW
    cudaErrorMpsConnectionFailed = 805,          // MPS client failed to connect to the MPS control daemon or the MPS server
    cudaErrorMpsRpcFailure = 806,                // the remote procedural call between the MPS server and the MPS client failed
    cudaErrorMpsServerNotReady = 807,            // MPS server is not ready to accept new MPS client requests
    cudaErrorMpsMaxClientsReached = 808,         // the hardware resources required to create MPS client have been exhausted
    cudaErrorMpsMaxConnectionsReached = 809,     // the hardware resources required to support device connections have been exhausted
    cudaErrorMpsClientTerminated = 810,          // the MPS client has been terminated by the server
    cudaErrorCdpNotSupported = 811,              // is using CUDA Dynamic Parallelism, but the current configuration, like MPS, does not support it
    cudaErrorCdpVersionMismatch = 812,           // unsupported interaction between different versions of CUDA Dynamic Parallelism
    cudaErrorStreamCaptureUnsupported = 900,     // operation not permitted when stream is capturing
    cudaErrorStreamCaptureInvalidated = 901,     // operation failed due to a previous error during capture
    cudaErrorStreamCaptureMerge = 902,           // operation would result in a merge of separate capture sequences
    cudaErrorStreamCaptureUnmatched = 903,       // capture was not ended in the same stream as it began
    cudaErrorStreamCaptureUnjoined = 904,        // capturing stream has unjoined work
    cudaErrorStreamCaptureIsolation = 905,       // dependency created on uncaptured work in another stream
    cudaErrorStreamCaptureImplicit = 906,        // operation would make the legacy stream depend on a capturing blocking stream
    cudaErrorCapturedEvent = 907,                // operation not permitted on an event last recorded in a capturing stream
    cudaErrorStreamCaptureWrongThread = 908,     // attempt to terminate a thread-local capture sequence from another thread
    cudaErrorTimeout = 909,                      // wait operation timed out
    cudaErrorGraphExecUpdateFailure = 910,       // the graph update was not performed because it included changes which violated constraints specific to instantiated graph update
    cudaErrorExternalDevice = 911,               // an async error has occured in external entity outside of CUDA
    cudaErrorInvalidClusterSize = 912,           // a kernel launch error has occurred due to cluster misconfiguration
    cudaErrorFunctionNotLoaded = 913,            // the function handle is not loaded when calling an API that requires a loaded function
    cudaErrorInvalidResourceType = 914,          // one or more resources passed in are not valid resource types for the operation
    cudaErrorInvalidResourceConfiguration = 915, // one or more resources are insufficient or non-applicable for the operation
    cudaErrorUnknown = 999,                      // unknown error
    cudaErrorApiFailureBase = 10000,             // api failure base
};
typedef cudaError cudaError_t;

enum cudaMemcpyKind {
    cudaMemcpyHostToHost = 0,
    cudaMemcpyHostToDevice = 1,
    cudaMemcpyDeviceToHost = 2,
    cudaMemcpyDeviceToDevice = 3,
    cudaMemcpyDefault = 4,
};

enum cudaMemoryType {
    cudaMemoryTypeUnregistered = 0,
    cudaMemoryTypeHost = 1,
    cudaMemoryTypeDevice = 2,
    cudaMemoryTypeManaged = 3,
};

enum cudaFuncAttribute {
    cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
    cudaFuncAttributePreferredSharedMemoryCarveout = 9,
};

enum cudaLimit {
    cudaLimitStackSize = 0,
    cudaLimitPrintfFifoSize = 1,
    cudaLimitMallocHeapSize = 2,
    cudaLimitDevRuntimeSyncDepth = 3,
    cudaLimitDevRuntimePendingLaunchCount = 4,
    cudaLimitMaxL2FetchGranularity = 5,
};

// The comments name the member of cudaDeviceProp that holds the same figure.
enum cudaDeviceAttr {
    cudaDevAttrMaxThreadsPerBlock = 1,                 // maxThreadsPerBlock
    cudaDevAttrMaxBlockDimX = 2,                       // maxThreadsDim[0]
    cudaDevAttrMaxBlockDimY = 3,                       // maxThreadsDim[1]
    cudaDevAttrMaxBlockDimZ = 4,                       // maxThreadsDim[2]
    cudaDevAttrMaxGridDimX = 5,                        // maxGridSize[0]
    cudaDevAttrMaxGridDimY = 6,                        // maxGridSize[1]
    cudaDevAttrMaxGridDimZ = 7,                        // maxGridSize[2]
    cudaDevAttrMaxSharedMemoryPerBlock = 8,            // sharedMemPerBlock
    cudaDevAttrTotalConstantMemory = 9,                // totalConstMem
    cudaDevAttrWarpSize = 10,                          // warpSize
    cudaDevAttrMaxPitch = 11,                          // memPitch
    cudaDevAttrMaxRegistersPerBlock = 12,              // regsPerBlock
    cudaDevAttrClockRate = 13,                         // clockRate
    cudaDevAttrTextureAlignment = 14,                  // textureAlignment
    cudaDevAttrGpuOverlap = 15,                        // deviceOverlap
    cudaDevAttrMultiProcessorCount = 16,               // multiProcessorCount
    cudaDevAttrKernelExecTimeout = 17,                 // kernelExecTimeoutEnabled
    cudaDevAttrIntegrated = 18,                        // integrated
    cudaDevAttrCanMapHostMemory = 19,                  // canMapHostMemory
    cudaDevAttrComputeMode = 20,                       // computeMode
    cudaDevAttrConcurrentKernels = 31,                 // concurrentKernels
    cudaDevAttrEccEnabled = 32,                        // ECCEnabled
    cudaDevAttrPciBusId = 33,                          // pciBusID
    cudaDevAttrPciDeviceId = 34,                       // pciDeviceID
    cudaDevAttrTccDriver = 35,                         // tccDriver
    cudaDevAttrMemoryClockRate = 36,                   // memoryClockRate
    cudaDevAttrGlobalMemoryBusWidth = 37,              // memoryBusWidth
    cudaDevAttrL2CacheSize = 38,                       // l2CacheSize
    cudaDevAttrMaxThreadsPerMultiProcessor = 39,       // maxThreadsPerMultiProcessor
    cudaDevAttrAsyncEngineCount = 40,                  // asyncEngineCount
    cudaDevAttrUnifiedAddressing = 41,                 // unifiedAddressing
    cudaDevAttrPciDomainId = 50,                       // pciDomainID
    cudaDevAttrComputeCapabilityMajor = 75,            // major
    cudaDevAttrComputeCapabilityMinor = 76,            // minor
    cudaDevAttrStreamPrioritiesSupported = 78,         // streamPrioritiesSupported
    cudaDevAttrGlobalL1CacheSupported = 79,            // globalL1CacheSupported
    cudaDevAttrLocalL1CacheSupported = 80,             // localL1CacheSupported
    cudaDevAttrMaxSharedMemoryPerMultiprocessor = 81,  // sharedMemPerMultiprocessor
    cudaDevAttrMaxRegistersPerMultiprocessor = 82,     // regsPerMultiprocessor
    cudaDevAttrManagedMemory = 83,                     // managedMemory
    cudaDevAttrIsMultiGpuBoard = 84,                   // isMultiGpuBoard
    cudaDevAttrSingleToDoublePrecisionPerfRatio = 87,  // singleToDoublePrecisionPerfRatio
    cudaDevAttrPageableMemoryAccess = 88,              // pageableMemoryAccess
    cudaDevAttrConcurrentManagedAccess = 89,           // concurrentManagedAccess
    cudaDevAttrComputePreemptionSupported = 90,        // computePreemptionSupported
    cudaDevAttrCooperativeLaunch = 95,                 // cooperativeLaunch
    cudaDevAttrMaxSharedMemoryPerBlockOptin = 97,      // sharedMemPerBlockOptin
    cudaDevAttrHostRegisterSupported = 99,             // hostRegisterSupported
    cudaDevAttrMaxBlocksPerMultiprocessor = 106,       // maxBlocksPerMultiProcessor
    cudaDevAttrReservedSharedMemoryPerBlock = 111,     // reservedSharedMemPerBlock
    cudaDevAttrMemoryPoolsSupported = 115,             // memoryPoolsSupported
};

// Hints and modes. gpulab accepts them, and they change nothing.
enum cudaFuncCache { cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1, cudaFuncCachePreferEqual };
enum cudaSharedMemConfig { cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeFourByte, cudaSharedMemBankSizeEightByte };
enum cudaSharedCarveout { cudaSharedmemCarveoutDefault = -1, cudaSharedmemCarveoutMaxL1, cudaSharedmemCarveoutMaxShared = 100 };
enum cudaComputeMode { cudaComputeModeDefault, cudaComputeModeExclusive, cudaComputeModeProhibited, cudaComputeModeExclusiveProcess };
enum cudaMemLocationType { cudaMemLocationTypeInvalid, cudaMemLocationTypeDevice, cudaMemLocationTypeHost };
enum cudaMemoryAdvise {
    cudaMemAdviseSetReadMostly = 1, cudaMemAdviseUnsetReadMostly,
    cudaMemAdviseSetPreferredLocation, cudaMemAdviseUnsetPreferredLocation,
    cudaMemAdviseSetAccessedBy, cudaMemAdviseUnsetAccessedBy,
};

#define cudaHostAllocDefault 0
#define cudaHostAllocPortable 1
#define cudaHostAllocMapped 2
#define cudaHostAllocWriteCombined 4
#define cudaHostRegisterDefault 0
#define cudaHostRegisterPortable 1
#define cudaHostRegisterMapped 2
#define cudaMemAttachGlobal 1
#define cudaMemAttachHost 2
#define cudaMemAttachSingle 4
#define cudaStreamDefault 0
#define cudaStreamNonBlocking 1
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)
#define cudaEventDefault 0
#define cudaEventBlockingSync 1
#define cudaEventDisableTiming 2
#define cudaEventWaitDefault 0
#define cudaDeviceScheduleAuto 0
#define cudaDeviceScheduleSpin 1
#define cudaDeviceScheduleYield 2
#define cudaDeviceScheduleBlockingSync 4
#define cudaDeviceMapHost 8
#define cudaOccupancyDefault 0
#define cudaCpuDeviceId (-1)

typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
typedef void (*cudaHostFn_t)(void* data);
typedef void (*cudaStreamCallback_t)(cudaStream_t stream, cudaError_t status, void* data);

// Members that CUDA 13 removed (clockRate, deviceOverlap and others) stay, since courses use them.
struct cudaDeviceProp {
    char name[256];
    size_t totalGlobalMem;
    size_t totalConstMem;
    size_t sharedMemPerBlock;
    size_t sharedMemPerBlockOptin;
    size_t sharedMemPerMultiprocessor;
    size_t reservedSharedMemPerBlock;
    size_t memPitch;
    size_t textureAlignment;
    size_t texturePitchAlignment;
    int major;
    int minor;
    int multiProcessorCount;
    int warpSize;
    int regsPerBlock;
    int regsPerMultiprocessor;
    int maxThreadsPerBlock;
    int maxThreadsPerMultiProcessor;
    int maxBlocksPerMultiProcessor;
    int maxThreadsDim[3];
    int maxGridSize[3];
    int clockRate;
    int memoryClockRate;
    int memoryBusWidth;
    int l2CacheSize;
    int singleToDoublePrecisionPerfRatio;
    int asyncEngineCount;
    int deviceOverlap;
    int concurrentKernels;
    int canMapHostMemory;
    int hostRegisterSupported;
    int unifiedAddressing;
    int managedMemory;
    int concurrentManagedAccess;
    int streamPrioritiesSupported;
    int globalL1CacheSupported;
    int localL1CacheSupported;
    int computePreemptionSupported;
    int pageableMemoryAccess;
    int pageableMemoryAccessUsesHostPageTables;
    int directManagedMemAccessFromHost;
    int memoryPoolsSupported;
    int cooperativeLaunch;
    int cooperativeMultiDeviceLaunch;
    int kernelExecTimeoutEnabled;
    int integrated;
    int isMultiGpuBoard;
    int computeMode;
    int ECCEnabled;
    int tccDriver;
    int pciBusID;
    int pciDeviceID;
    int pciDomainID;
    int maxTexture1D;
    int maxTexture2D[2];
    int maxTexture3D[3];
};

struct cudaFuncAttributes {
    size_t sharedSizeBytes;
    size_t constSizeBytes;
    size_t localSizeBytes;
    int maxThreadsPerBlock;
    int numRegs;
    int ptxVersion;
    int binaryVersion;
    int maxDynamicSharedSizeBytes;
    int preferredShmemCarveout;
};

struct cudaPointerAttributes {
    cudaMemoryType type;
    int device;
    void* devicePointer;
    void* hostPointer;
};

struct cudaMemLocation { cudaMemLocationType type; int id; };
struct cudaExtent { size_t width, height, depth; };
struct cudaPos { size_t x, y, z; };
struct cudaPitchedPtr { void* ptr; size_t pitch, xsize, ysize; };
typedef struct cudaArray* cudaArray_t;

struct cudaMemcpy3DParms {
    cudaArray_t srcArray;
    cudaPos srcPos;
    cudaPitchedPtr srcPtr;
    cudaArray_t dstArray;
    cudaPos dstPos;
    cudaPitchedPtr dstPtr;
    cudaExtent extent;
    cudaMemcpyKind kind;
};

static __inline__ cudaExtent make_cudaExtent(size_t x, size_t y, size_t z) { return GPULAB_MAKE(cudaExtent, x, y, z); }
static __inline__ cudaPos make_cudaPos(size_t x, size_t y, size_t z) { return GPULAB_MAKE(cudaPos, x, y, z); }
static __inline__ cudaPitchedPtr make_cudaPitchedPtr(void* p, size_t pitch, size_t x, size_t y) {
    return GPULAB_MAKE(cudaPitchedPtr, p, pitch, x, y);
}

// __GPULAB_CALL(name, (parameters), the values that gpulab/host is sent)
#ifndef __GPULAB_CALL
#define __GPULAB_CALL(name, parameters, ...) GPULAB_EXTERN_C cudaError_t name parameters __GPULAB_STREAM_VARIANT(name);
#endif

// Under --default-stream per-thread a file calls each function's twin, for which stream 0 is the thread's own.
#define __GPULAB_LABEL(prefix, name) __GPULAB_LABEL_NOW(prefix, name)
#define __GPULAB_LABEL_NOW(prefix, name) __asm__(#prefix #name)
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define __GPULAB_STREAM_VARIANT(name) __GPULAB_LABEL(__USER_LABEL_PREFIX__, name##_ptsz)
#else
#define __GPULAB_STREAM_VARIANT(name)
#endif

// Errors
GPULAB_EXTERN_C const char* cudaGetErrorString(cudaError_t error);
GPULAB_EXTERN_C const char* cudaGetErrorName(cudaError_t error);
__GPULAB_CALL(cudaGetLastError, (void))
__GPULAB_CALL(cudaPeekAtLastError, (void))

// The device
__GPULAB_CALL(cudaGetDeviceCount, (int* count), count)
__GPULAB_CALL(cudaGetDevice, (int* device), device)
__GPULAB_CALL(cudaSetDevice, (int device), device)
__GPULAB_CALL(cudaChooseDevice, (int* device, const cudaDeviceProp*), device)
__GPULAB_CALL(cudaGetDeviceProperties, (cudaDeviceProp* properties, int device), properties, device)
__GPULAB_CALL(cudaDeviceGetAttribute, (int* value, cudaDeviceAttr attribute, int device), value, attribute, device)
__GPULAB_CALL(cudaDeviceCanAccessPeer, (int* can, int device, int peer), can, device, peer)
__GPULAB_CALL(cudaDeviceSetLimit, (cudaLimit limit, size_t value), limit, value)
__GPULAB_CALL(cudaDeviceGetLimit, (size_t* value, cudaLimit limit), value, limit)
__GPULAB_CALL(cudaDriverGetVersion, (int* version), version)
__GPULAB_CALL(cudaRuntimeGetVersion, (int* version), version)
__GPULAB_CALL(cudaDeviceSynchronize, (void))
__GPULAB_CALL(cudaThreadSynchronize, (void))
__GPULAB_CALL(cudaDeviceReset, (void))
__GPULAB_CALL(cudaThreadExit, (void))

// Memory
__GPULAB_CALL(__gpulabShortBuffer, (const void* start, size_t room), start, room)  // see gpulab/host_buffers.h
__GPULAB_CALL(cudaMalloc, (void** out, size_t bytes), out, bytes)
__GPULAB_CALL(cudaMallocAsync, (void** out, size_t bytes, cudaStream_t stream), out, bytes, stream)
__GPULAB_CALL(cudaMallocManaged, (void** out, size_t bytes, unsigned GPULAB_DEFAULT(cudaMemAttachGlobal)), out, bytes)
__GPULAB_CALL(cudaMallocHost, (void** out, size_t bytes), out, bytes)
__GPULAB_CALL(cudaHostAlloc, (void** out, size_t bytes, unsigned), out, bytes)
__GPULAB_CALL(cudaMallocPitch, (void** out, size_t* pitch, size_t width, size_t height), out, pitch, width, height)
__GPULAB_CALL(cudaMalloc3D, (cudaPitchedPtr* out, cudaExtent extent), out, extent.width, extent.height, extent.depth)
__GPULAB_CALL(cudaFree, (void* pointer), pointer)
__GPULAB_CALL(cudaFreeAsync, (void* pointer, cudaStream_t stream), pointer, stream)
__GPULAB_CALL(cudaFreeHost, (void* pointer), pointer)
__GPULAB_CALL(cudaHostRegister, (void* pointer, size_t bytes, unsigned), pointer, bytes)
__GPULAB_CALL(cudaHostUnregister, (void* pointer), pointer)
__GPULAB_CALL(cudaHostGetDevicePointer, (void** out, void* pointer, unsigned), out, pointer)
__GPULAB_CALL(cudaPointerGetAttributes, (cudaPointerAttributes* out, const void* pointer), out, pointer)
__GPULAB_CALL(cudaMemGetInfo, (size_t* available, size_t* total), available, total)
__GPULAB_CALL(cudaGetSymbolAddress, (void** out, const void* symbol), out, symbol)
__GPULAB_CALL(cudaGetSymbolSize, (size_t* out, const void* symbol), out, symbol)

// Copies and sets
__GPULAB_CALL(cudaMemcpy, (void* to, const void* from, size_t bytes, cudaMemcpyKind kind), to, from, bytes, kind)
__GPULAB_CALL(cudaMemcpyAsync, (void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream GPULAB_DEFAULT(0)),
              to, from, bytes, kind, stream)
__GPULAB_CALL(cudaMemcpy2D, (void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                             size_t height, cudaMemcpyKind kind),
              to, to_pitch, from, from_pitch, width, height, kind)
__GPULAB_CALL(cudaMemcpy2DAsync, (void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                                  size_t height, cudaMemcpyKind kind, cudaStream_t stream GPULAB_DEFAULT(0)),
              to, to_pitch, from, from_pitch, width, height, kind, stream)
__GPULAB_CALL(cudaMemcpy3D, (const cudaMemcpy3DParms* copy), copy)
__GPULAB_CALL(cudaMemcpy3DAsync, (const cudaMemcpy3DParms* copy, cudaStream_t stream GPULAB_DEFAULT(0)), copy, stream)
__GPULAB_CALL(cudaMemcpyToSymbol, (const void* symbol, const void* from, size_t bytes, size_t offset GPULAB_DEFAULT(0),
                                   cudaMemcpyKind kind GPULAB_DEFAULT(cudaMemcpyHostToDevice)),
              symbol, from, bytes, offset, kind)
__GPULAB_CALL(cudaMemcpyToSymbolAsync, (const void* symbol, const void* from, size_t bytes, size_t offset,
                                        cudaMemcpyKind kind, cudaStream_t stream GPULAB_DEFAULT(0)),
              symbol, from, bytes, offset, kind, stream)
__GPULAB_CALL(cudaMemcpyFromSymbol, (void* to, const void* symbol, size_t bytes, size_t offset GPULAB_DEFAULT(0),
                                     cudaMemcpyKind kind GPULAB_DEFAULT(cudaMemcpyDeviceToHost)),
              to, symbol, bytes, offset, kind)
__GPULAB_CALL(cudaMemcpyFromSymbolAsync, (void* to, const void* symbol, size_t bytes, size_t offset,
                                          cudaMemcpyKind kind, cudaStream_t stream GPULAB_DEFAULT(0)),
              to, symbol, bytes, offset, kind, stream)
__GPULAB_CALL(cudaMemset, (void* to, int value, size_t bytes), to, value, bytes)
__GPULAB_CALL(cudaMemsetAsync, (void* to, int value, size_t bytes, cudaStream_t stream GPULAB_DEFAULT(0)), to, value, bytes, stream)
__GPULAB_CALL(cudaMemset2D, (void* to, size_t pitch, int value, size_t width, size_t height),
              to, pitch, value, width, height)
__GPULAB_CALL(cudaMemset2DAsync, (void* to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream GPULAB_DEFAULT(0)),
              to, pitch, value, width, height, stream)
__GPULAB_CALL(cudaMemset3D, (cudaPitchedPtr to, int value, cudaExtent extent),
              to.ptr, to.pitch, to.ysize, value, extent.width, extent.height, extent.depth)

// Streams and events
__GPULAB_CALL(cudaStreamCreate, (cudaStream_t* out), out)
__GPULAB_CALL(cudaStreamCreateWithFlags, (cudaStream_t* out, unsigned flags), out, flags)
__GPULAB_CALL(cudaStreamCreateWithPriority, (cudaStream_t* out, unsigned flags, int), out, flags)
__GPULAB_CALL(cudaDeviceGetStreamPriorityRange, (int* least, int* greatest), least, greatest)
__GPULAB_CALL(cudaStreamDestroy, (cudaStream_t stream), stream)
__GPULAB_CALL(cudaStreamSynchronize, (cudaStream_t stream), stream)
__GPULAB_CALL(cudaStreamQuery, (cudaStream_t stream), stream)
__GPULAB_CALL(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned GPULAB_DEFAULT(0)), stream, event)
__GPULAB_CALL(cudaStreamAddCallback, (cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned),
              stream, callback, data)
__GPULAB_CALL(cudaLaunchHostFunc, (cudaStream_t stream, cudaHostFn_t function, void* data), stream, function, data)
__GPULAB_CALL(cudaEventCreate, (cudaEvent_t* out), out)
__GPULAB_CALL(cudaEventCreateWithFlags, (cudaEvent_t* out, unsigned flags), out, flags)
__GPULAB_CALL(cudaEventDestroy, (cudaEvent_t event), event)
__GPULAB_CALL(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream GPULAB_DEFAULT(0)), event, stream)
__GPULAB_CALL(cudaEventSynchronize, (cudaEvent_t event), event)
__GPULAB_CALL(cudaEventQuery, (cudaEvent_t event), event)
__GPULAB_CALL(cudaEventElapsedTime, (float* milliseconds, cudaEvent_t start, cudaEvent_t end), milliseconds, start, end)

// Kernels. clang turns <<<...>>> into the first of these calls, or into the second when it only reads device code.
GPULAB_EXTERN_C unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared GPULAB_DEFAULT(0), cudaStream_t stream GPULAB_DEFAULT(0))
    __GPULAB_STREAM_VARIANT(__cudaPushCallConfiguration);
GPULAB_EXTERN_C cudaError_t cudaConfigureCall(dim3 grid, dim3 block, size_t shared GPULAB_DEFAULT(0), cudaStream_t stream GPULAB_DEFAULT(0));
__GPULAB_CALL(cudaLaunchKernel, (const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared GPULAB_DEFAULT(0),
                                 cudaStream_t stream GPULAB_DEFAULT(0)),
              kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, arguments, shared, stream)
__GPULAB_CALL(cudaLaunchCooperativeKernel, (const void* kernel, dim3 grid, dim3 block, void** arguments,
                                            size_t shared GPULAB_DEFAULT(0), cudaStream_t stream GPULAB_DEFAULT(0)),
              kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, arguments, shared, stream)
__GPULAB_CALL(cudaFuncSetAttribute, (const void* kernel, cudaFuncAttribute attribute, int value), kernel, attribute, value)
__GPULAB_CALL(cudaFuncGetAttributes, (cudaFuncAttributes* out, const void* kernel), out, kernel)
__GPULAB_CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor, (int* blocks, const void* kernel, int block_size, size_t shared),
              blocks, kernel, block_size, shared)
__GPULAB_CALL(cudaOccupancyMaxPotentialBlockSize, (int* grid_size, int* block_size, const void* kernel,
                                                   size_t shared GPULAB_DEFAULT(0), int largest_block GPULAB_DEFAULT(0)),
              grid_size, block_size, kernel, shared, largest_block)

// C++ forms, which take typed pointers, variables and kernels. Without debug information of their own, they leave
// a mistake on the line of their caller.
#define __GPULAB_INLINE static __inline__ GPULAB_HIDDEN

#ifdef __cplusplus
template <class T> __GPULAB_INLINE cudaError_t cudaMalloc(T** out, size_t bytes) { return cudaMalloc((void**)out, bytes); }
template <class T> __GPULAB_INLINE cudaError_t cudaMallocAsync(T** out, size_t bytes, cudaStream_t stream) {
    return cudaMallocAsync((void**)out, bytes, stream);
}
template <class T> __GPULAB_INLINE cudaError_t cudaMallocManaged(T** out, size_t bytes, unsigned flags = cudaMemAttachGlobal) {
    return cudaMallocManaged((void**)out, bytes, flags);
}
template <class T> __GPULAB_INLINE cudaError_t cudaMallocHost(T** out, size_t bytes, unsigned = 0) {
    return cudaMallocHost((void**)out, bytes);
}
template <class T> __GPULAB_INLINE cudaError_t cudaHostAlloc(T** out, size_t bytes, unsigned flags) {
    return cudaHostAlloc((void**)out, bytes, flags);
}
template <class T> __GPULAB_INLINE cudaError_t cudaMallocPitch(T** out, size_t* pitch, size_t width, size_t height) {
    return cudaMallocPitch((void**)out, pitch, width, height);
}
template <class T> __GPULAB_INLINE cudaError_t cudaHostGetDevicePointer(T** out, void* pointer, unsigned flags) {
    return cudaHostGetDevicePointer((void**)out, pointer, flags);
}
__GPULAB_INLINE cudaError_t cudaEventCreate(cudaEvent_t* out, unsigned flags) { return cudaEventCreateWithFlags(out, flags); }

template <class T> __GPULAB_INLINE cudaError_t cudaGetSymbolAddress(void** out, const T& symbol) {
    return cudaGetSymbolAddress(out, (const void*)&symbol);
}
template <class T> __GPULAB_INLINE cudaError_t cudaGetSymbolSize(size_t* out, const T& symbol) {
    return cudaGetSymbolSize(out, (const void*)&symbol);
}
template <class T>
__GPULAB_INLINE cudaError_t cudaMemcpyToSymbol(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                                               cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
    return cudaMemcpyToSymbol((const void*)&symbol, from, bytes, offset, kind);
}
template <class T>
__GPULAB_INLINE cudaError_t cudaMemcpyToSymbolAsync(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                                                    cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t stream = 0) {
    return cudaMemcpyToSymbolAsync((const void*)&symbol, from, bytes, offset, kind, stream);
}
template <class T>
__GPULAB_INLINE cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                                 cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
    return cudaMemcpyFromSymbol(to, (const void*)&symbol, bytes, offset, kind);
}
template <class T>
__GPULAB_INLINE cudaError_t cudaMemcpyFromSymbolAsync(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                                      cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t stream = 0) {
    return cudaMemcpyFromSymbolAsync(to, (const void*)&symbol, bytes, offset, kind, stream);
}

template <class T>
__GPULAB_INLINE cudaError_t cudaLaunchKernel(T* kernel, dim3 grid, dim3 block, void** arguments, size_t shared = 0,
                                             cudaStream_t stream = 0) {
    return cudaLaunchKernel((const void*)kernel, grid, block, arguments, shared, stream);
}
template <class T>
__GPULAB_INLINE cudaError_t cudaLaunchCooperativeKernel(T* kernel, dim3 grid, dim3 block, void** arguments,
                                                        size_t shared = 0, cudaStream_t stream = 0) {
    return cudaLaunchCooperativeKernel((const void*)kernel, grid, block, arguments, shared, stream);
}
template <class T> __GPULAB_INLINE cudaError_t cudaFuncSetAttribute(T* kernel, cudaFuncAttribute attribute, int value) {
    return cudaFuncSetAttribute((const void*)kernel, attribute, value);
}
template <class T> __GPULAB_INLINE cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* out, T* kernel) {
    return cudaFuncGetAttributes(out, (const void*)kernel);
}
template <class T>
__GPULAB_INLINE cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, T* kernel, int block_size, size_t shared) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void*)kernel, block_size, shared);
}
template <class T>
__GPULAB_INLINE cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, T* kernel, int block_size,
                                                                                   size_t shared, unsigned) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void*)kernel, block_size, shared);
}
template <class T>
__GPULAB_INLINE cudaError_t cudaOccupancyMaxPotentialBlockSize(int* grid_size, int* block_size, T* kernel,
                                                               size_t shared = 0, int largest_block = 0) {
    return cudaOccupancyMaxPotentialBlockSize(grid_size, block_size, (const void*)kernel, shared, largest_block);
}
#endif

// A function that takes whatever it is given.
#if defined(__cplusplus)
#define __GPULAB_ANY_CALL(Result, name) template <class... T> Result name(T...)
#elif __STDC_VERSION__ > 201710L
#define __GPULAB_ANY_CALL(Result, name) Result name(...)
#else
#define __GPULAB_ANY_CALL(Result, name) Result name()
#endif

// Hints: they tune a real GPU and change no result, so they succeed and do nothing.
#define __GPULAB_HINT(name) __GPULAB_ANY_CALL(__GPULAB_INLINE cudaError_t, name) { return cudaSuccess; }
__GPULAB_HINT(cudaSetDeviceFlags)
__GPULAB_HINT(cudaDeviceSetCacheConfig)
__GPULAB_HINT(cudaDeviceSetSharedMemConfig)
__GPULAB_HINT(cudaFuncSetCacheConfig)
__GPULAB_HINT(cudaFuncSetSharedMemConfig)
__GPULAB_HINT(cudaMemAdvise)
__GPULAB_HINT(cudaMemPrefetchAsync)
__GPULAB_HINT(cudaStreamAttachMemAsync)
__GPULAB_HINT(cudaProfilerStart)
__GPULAB_HINT(cudaProfilerStop)
__GPULAB_INLINE cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* out) { return *out = cudaFuncCachePreferNone, cudaSuccess; }
__GPULAB_INLINE cudaError_t cudaDeviceGetSharedMemConfig(cudaSharedMemConfig* out) {
    return *out = cudaSharedMemBankSizeFourByte, cudaSuccess;
}

// Calls that gpulab leaves out. The kernels of a file that uses them still load; building it as a program names the call.
#if (defined(__GPULAB_PROGRAM__) || !defined(__CUDA__)) && __has_attribute(unavailable)
#define __GPULAB_UNAVAILABLE __attribute__((unavailable("gpulab's runtime leaves this call out")))
#else
#define __GPULAB_UNAVAILABLE
#endif
#define __GPULAB_LEFT_OUT(name) __GPULAB_ANY_CALL(cudaError_t, name) __GPULAB_UNAVAILABLE;

typedef struct CUgraph_st* cudaGraph_t;
typedef struct CUgraphExec_st* cudaGraphExec_t;
typedef struct CUgraphNode_st* cudaGraphNode_t;
enum cudaStreamCaptureMode { cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal, cudaStreamCaptureModeRelaxed };
struct cudaKernelNodeParams { void* func; dim3 gridDim, blockDim; unsigned sharedMemBytes; void **kernelParams, **extra; };
__GPULAB_LEFT_OUT(cudaStreamBeginCapture)
__GPULAB_LEFT_OUT(cudaStreamEndCapture)
__GPULAB_LEFT_OUT(cudaGraphCreate)
__GPULAB_LEFT_OUT(cudaGraphAddKernelNode)
__GPULAB_LEFT_OUT(cudaGraphAddChildGraphNode)
__GPULAB_LEFT_OUT(cudaGraphGetNodes)
__GPULAB_LEFT_OUT(cudaGraphInstantiate)
__GPULAB_LEFT_OUT(cudaGraphLaunch)
__GPULAB_LEFT_OUT(cudaGraphDestroy)
__GPULAB_LEFT_OUT(cudaGraphExecDestroy)
__GPULAB_LEFT_OUT(cudaDeviceEnablePeerAccess)
__GPULAB_LEFT_OUT(cudaDeviceDisablePeerAccess)
__GPULAB_LEFT_OUT(cudaMemcpyPeer)
__GPULAB_LEFT_OUT(cudaMemcpyPeerAsync)
__GPULAB_LEFT_OUT(cudaMallocArray)
__GPULAB_LEFT_OUT(cudaFreeArray)
__GPULAB_LEFT_OUT(cudaMemcpyToArray)
__GPULAB_LEFT_OUT(cudaMemcpy2DToArray)
__GPULAB_LEFT_OUT(cudaBindTexture)
__GPULAB_LEFT_OUT(cudaUnbindTexture)
__GPULAB_LEFT_OUT(cudaCreateTextureObject)
__GPULAB_LEFT_OUT(cudaDestroyTextureObject)
