"""When glibc's allocator hands memory back to the kernel. Elsewhere, these do nothing."""

import ctypes
import platform

_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # the numbers of these options in malloc.h


def keep_freed_memory() -> None:
    """Keep large blocks for reuse, for the rest of the process.

    Every training step frees and takes again the same gigabyte or so, and faulting those pages back
    in can take as long as the arithmetic.
    """
    if _LIBC:
        _LIBC.mallopt(_MMAP_MAX, 0)
        _LIBC.mallopt(_TRIM_THRESHOLD, -1)


def return_freed_memory() -> None:
    """Hand back the free pages.

    Each batch has a new shape, and the kernels that oneDNN caches for it get lodged between freed
    tensors. Left alone, the heap grows around them.
    """
    if _LIBC:
        _LIBC.malloc_trim(0)
