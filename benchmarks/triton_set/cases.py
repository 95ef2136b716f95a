"""The launches that are measured on a GPU and profiled in gpulab."""

from typing import NamedTuple

import kernels


class Array(NamedTuple):
    """Floats lie between 0 and 1. Whole numbers are spread over range(below)."""

    size: int
    dtype: str = "float32"
    below: int = 0


class Case(NamedTuple):
    kernel: object
    grid: tuple[int, ...]
    args: list[object]
    defines: dict[str, object]


def arrays(count: int, size: int, dtype: str = "float32") -> list[Array]:
    return [Array(size, dtype)] * count


def product(n: int, dtype: str, tile: int, precision: str = "tf32", **options: int) -> Case:
    defines = {"TILE": tile, "DEPTH": 32, "PRECISION": precision, **options}
    return Case(kernels.product, (n // tile, n // tile), [*arrays(3, n * n, dtype), n], defines)


N = 2**24
WITHOUT_DOT = {
    "add": Case(kernels.add, (N // 1024,), [*arrays(3, N), N], {"BLOCK": 1024}),
    "gelu": Case(kernels.gelu, (N // 1024,), [*arrays(2, N, "float16"), N], {"BLOCK": 1024}),
    "dropout": Case(kernels.dropout, (N // 1024,), [*arrays(2, N), N, 0.25, 7], {"BLOCK": 1024}),
    "total": Case(kernels.total, (N // 2048,), [Array(N), Array(1), N], {"BLOCK": 2048}),
    "softmax": Case(kernels.softmax, (8192,), [*arrays(2, 8192 * 781), 781], {"BLOCK": 1024}),
    "layer_norm": Case(
        kernels.layer_norm,
        (4096,),
        [Array(N, "float16"), *arrays(2, 4096, "float16"), Array(N, "float16"), 4096],
        {"BLOCK": 4096, "num_warps": 8},
    ),
    "cross_entropy": Case(
        kernels.cross_entropy,
        (1024,),
        [Array(1024 * 32000), Array(1024, "int32", 32000), Array(1024), 32000],
        {"BLOCK": 1024},
    ),
    "running_sum": Case(kernels.running_sum, (4096,), arrays(2, 4096 * 2048), {"WIDTH": 2048}),
    "transpose": Case(kernels.transpose, (128, 128), [*arrays(2, N), 4096], {"TILE": 32}),
    "column_sums": Case(kernels.column_sums, (64,), [Array(N), Array(4096), 4096, 4096], {"ROWS": 32, "COLUMNS": 64}),
    "embedding": Case(
        kernels.embedding,
        (16384,),
        [Array(50000 * 512), Array(16384, "int32", 50000), Array(16384 * 512)],
        {"WIDTH": 512},
    ),
    "blur": Case(kernels.blur, (N // 512,), [*arrays(2, N), N], {"RADIUS": 7, "BLOCK": 512}),
    "logistic_map": Case(kernels.logistic_map, (4096,), [*arrays(2, 2**21), 500], {"BLOCK": 512}),
    "sort_rows": Case(kernels.sort_rows, (16384,), arrays(2, 16384 * 256), {"WIDTH": 256}),
}
WITH_DOT = {
    "product_half_512": product(512, "float16", 64),
    "product_half_2048": product(2048, "float16", 128, num_warps=8),
    "product_tf32": product(1024, "float32", 64),
    "product_ieee": product(1024, "float32", 64, "ieee"),
    "attention": Case(
        kernels.attention, (16, 32), [*arrays(4, 32 * 1024 * 64, "float16"), 1024], {"WIDTH": 64, "TILE": 64}
    ),
}
