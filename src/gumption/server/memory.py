"""Keeping a long-lived process from growing."""

import ctypes
import platform

_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def return_freed_memory() -> None:
    """Hand glibc's free pages back to the kernel.

    Each batch has a new shape, and the kernels that oneDNN caches for it get lodged between freed
    tensors. Left alone, the heap grows around them.
    """
    if _LIBC:
        _LIBC.malloc_trim(0)
