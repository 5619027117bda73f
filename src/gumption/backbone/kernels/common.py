"""What the kernels share. numba recompiles a kernel only when the kernel's own file changes."""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy import float32, int32
from numpy.typing import NDArray

Array = NDArray[Any]
kernel = njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"}
)


@kernel
def exp(x: Any) -> Any:
    """e^x as 2^n times a short series. Unlike the C library's, it is vectorised."""
    x = min(max(x, float32(-60)), float32(60))
    n = np.rint(x * float32(1 / math.log(2)))
    r = x - n * float32(math.log(2))
    series = float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720))
    series = float32(1) + r * (float32(1) + r * (float32(0.5) + r * (float32(1 / 6) + r * series)))
    return series * int32((int32(n) + 127) << 23).view(float32)
