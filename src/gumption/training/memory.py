"""Keeping a training step's memory for the next step."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # the numbers of these options in glibc's malloc.h


def keep_freed_memory() -> None:
    """Stop glibc from handing large blocks back to the kernel, for the rest of the process.

    Every step frees and takes again the same gigabyte or so, and faulting those pages back in can
    take as long as the arithmetic.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_MAX, 0)
        libc.mallopt(_TRIM_THRESHOLD, -1)
