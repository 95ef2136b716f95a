"""The types of what has one element for each lane."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Value = Any  # an array with one element a lane, or a NumPy scalar when all lanes agree
Mask = NDArray[np.bool_]  # which lanes take part
Index = NDArray[np.intp]  # the positions of some lanes
