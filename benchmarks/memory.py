"""This process's resident memory, as Linux reports it. Elsewhere the figures are NaN."""

import ctypes
import gc
import math
from pathlib import Path

_PROCESS = Path("/proc/self")
_RESET_PEAK = "5"  # the command of clear_refs that lowers the peak to the present size


def resident_megabytes():
    return _megabytes("VmRSS")


def peak_megabytes():
    """The most since the process started, or since `reset_peak`."""
    return _megabytes("VmHWM")


def reset_peak():
    """Start measuring a new peak, and return whether the system allows that."""
    if not _PROCESS.exists():
        return False
    # Memory that was freed but kept by the allocator would be used again without being counted.
    gc.collect()
    c_library = ctypes.CDLL(None)
    if hasattr(c_library, "malloc_trim"):
        c_library.malloc_trim(0)
    try:
        (_PROCESS / "clear_refs").write_text(_RESET_PEAK)
    except OSError:
        return False
    return True


def _megabytes(field):
    status = _PROCESS / "status"
    if status.exists():
        for line in status.read_text().splitlines():
            if line.startswith(f"{field}:"):
                kibibytes = int(line.split()[1])
                return kibibytes * 1024 / 1e6
    return math.nan
