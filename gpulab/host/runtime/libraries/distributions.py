"""From random words to the numbers that cuRAND makes of them. curand_kernel.h does the same in a kernel."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gpulab.host.runtime.libraries.xorwow import Words

TWO_PI = np.float32(2 * np.pi)


@dataclass(frozen=True)
class Distribution:
    """`make` takes an array for each of its `words`, then its parameters, and gives one for each of its `numbers`."""

    dtype: np.dtype
    words: int
    numbers: int
    make: Callable[..., list[np.ndarray]]
    cycles: int  # that one thread of a GPU takes for them


def _float(word: Words) -> np.ndarray:
    return word.astype(np.float32) * np.float32(2**-32) + np.float32(2**-33)


def _double(low: Words, high: Words) -> np.ndarray:
    return (low ^ high.astype(np.uint64) << 21) * 2.0**-53 + 2.0**-54


def _box_muller(uniform: np.ndarray, angle: np.ndarray, mean: np.floating, deviation: np.floating) -> list[np.ndarray]:
    radius = np.sqrt(-2 * np.log(uniform))
    return [mean + deviation * (radius * side(angle)) for side in (np.sin, np.cos)]


def _normal_floats(a: Words, b: Words, *parameters: np.floating) -> list[np.ndarray]:
    return _box_muller(_float(a), _float(b) * TWO_PI, *parameters)


def _normal_doubles(a: Words, b: Words, c: Words, d: Words, *parameters: np.floating) -> list[np.ndarray]:
    return _box_muller(_double(a, b), _double(c, d) * (2 * np.pi), *parameters)


def _log_normal(normal: Distribution) -> Distribution:
    return replace(normal, make=lambda *inputs: [np.exp(each) for each in normal.make(*inputs)])


NORMAL = Distribution(np.dtype(np.float32), 2, 2, _normal_floats, cycles=240)
NORMAL_DOUBLE = Distribution(np.dtype(np.float64), 4, 2, _normal_doubles, cycles=800)

DISTRIBUTIONS = {
    "curandGenerate": Distribution(np.dtype(np.uint32), 1, 1, lambda word: [word], cycles=30),
    "curandGenerateUniform": Distribution(np.dtype(np.float32), 1, 1, lambda word: [_float(word)], cycles=30),
    "curandGenerateUniformDouble": Distribution(np.dtype(np.float64), 2, 1, lambda *two: [_double(*two)], cycles=60),
    "curandGenerateNormal": NORMAL,
    "curandGenerateNormalDouble": NORMAL_DOUBLE,
    "curandGenerateLogNormal": _log_normal(NORMAL),
    "curandGenerateLogNormalDouble": _log_normal(NORMAL_DOUBLE),
}
