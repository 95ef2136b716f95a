"""Colours that share a chart stay apart for readers with each kind of colour blindness."""

from itertools import combinations

import numpy as np
import pytest

from gpulab.charts import Color
from gpulab.charts.kinds.states import STATES

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISION = {
    "typical": np.eye(3),
    "protanopia": [[0.152286, 1.052583, -0.204868], [0.114503, 0.786281, 0.099216], [-0.003882, -0.048116, 1.051998]],
    "deuteranopia": [[0.367322, 0.860646, -0.227968], [0.280085, 0.672501, 0.047413], [-0.01182, 0.04294, 0.968881]],
    "tritanopia": [[1.255528, -0.076749, -0.178779], [-0.078411, 0.930809, 0.147602], [0.004733, 0.691367, 0.3039]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
TOGETHER = {
    "warp states": {meaning.color for meaning in STATES.values()},
    "resources": {Color.WARPS, Color.REGISTERS, Color.SHARED, Color.WASTE},
    "two variants": {Color.MODEL, Color.ALTERNATIVE, Color.OVERHEAD},
    "work and waste": {Color.WORK, Color.WASTE, Color.OVERHEAD},
}
LEAST_DISTANCE = 10  # in CIELAB, where about 2.3 is just noticeable


def seen(color, vision):
    rgb = np.array(list(bytes.fromhex(color[1:]))) / 255
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    x, y, z = np.cbrt(TO_XYZ @ np.clip(np.dot(VISION[vision], linear), 0, 1) / TO_XYZ.sum(axis=1))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISION)
@pytest.mark.parametrize("group", TOGETHER)
def test_colours_stay_apart(group, vision):
    pairs = combinations(sorted(TOGETHER[group]), 2)
    distances = {(a.name, b.name): round(np.linalg.norm(seen(a, vision) - seen(b, vision))) for a, b in pairs}
    assert not {pair: distance for pair, distance in distances.items() if distance < LEAST_DISTANCE}
