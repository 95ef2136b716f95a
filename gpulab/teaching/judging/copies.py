"""Sees the values that a program copies to and from the GPU, by running it with its copies wrapped.

The wrappers wait for each copy, so this run's timeline means nothing. They can also spoil what comes back, once it has
been written down: a program that tests its results must then notice.
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from gpulab.host.results import ProgramRun

TOLERANCE = 1e-5  # for floats

# GPULAB_SPOILER stands for the bits to flip.
WRAPPERS = r"""
#include <stdio.h>
#include <stdlib.h>

static bool gpulab_on_device(const void* pointer) {
    cudaPointerAttributes attributes;
    cudaPointerGetAttributes(&attributes, pointer);
    return attributes.type == cudaMemoryTypeDevice;
}

static cudaError_t gpulab_copy_2d(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                                  size_t rows, cudaMemcpyKind kind, cudaStream_t = 0) {
    cudaDeviceSynchronize();
    cudaError_t error = cudaMemcpy2D(to, to_pitch, from, from_pitch, width, rows, kind);
    bool sends = gpulab_on_device(to);
    if (error != cudaSuccess || sends == gpulab_on_device(from)) return error;
    FILE* file = fopen(getenv(sends ? "GPULAB_SENT" : "GPULAB_RECEIVED"), "ab");
    for (size_t row = 0; row < rows; row++) {
        char* bytes = sends ? (char*)from + row * from_pitch : (char*)to + row * to_pitch;
        fwrite(bytes, 1, width, file);
        if (!sends) for (size_t at = 0; at < width; at++) bytes[at] ^= GPULAB_SPOILER;
    }
    fclose(file);
    return error;
}

static cudaError_t gpulab_copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t = 0) {
    return gpulab_copy_2d(to, bytes, from, bytes, bytes, 1, kind);
}

#define cudaMemcpy gpulab_copy
#define cudaMemcpyAsync gpulab_copy
#define cudaMemcpy2D gpulab_copy_2d
#define cudaMemcpy2DAsync gpulab_copy_2d
#line 1
"""


class Watched(NamedTuple):
    run: ProgramRun
    sent: bytes
    received: bytes


def watch(run_source: Callable[[str], ProgramRun], source: str, *, spoil: bool) -> Watched:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "sent"), Path(folder, "received")]
        for path in files:
            path.touch()
        # The folder is not named in the source, or no two runs could share what was compiled.
        with patch.dict(os.environ, GPULAB_SENT=str(files[0]), GPULAB_RECEIVED=str(files[1])):
            run = run_source(WRAPPERS.replace("GPULAB_SPOILER", "0x55" if spoil else "0") + source)
        return Watched(run, *(path.read_bytes() for path in files))


def difference(data: bytes, right: np.ndarray) -> str:
    """How the copied values differ from the right ones, whatever their order, or nothing if they do not."""
    if len(data) != right.nbytes:
        return f"It copies {len(data):,} bytes that way, and should copy {right.nbytes:,}."
    found, right = np.sort(np.frombuffer(data, right.dtype)), np.sort(right, axis=None)
    same = np.isclose(found, right, TOLERANCE, equal_nan=True) if right.dtype.kind == "f" else found == right
    if same.all():
        return ""
    first = int(same.argmin())
    return f"Sorted by size, value {first:,} is {found[first]!s} and should be {right[first]!s}."
