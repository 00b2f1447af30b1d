"""Ruby turns huge pages off, and its children inherit that. Without them NumPy takes up to four times as long."""

import ctypes
import sys

PR_SET_THP_DISABLE = 41


def restore():
    """Gives this process the pages that it would have if a shell had started it."""
    if sys.platform == "linux" and ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *[ctypes.c_ulong(0)] * 4) != 0:
        print("Huge pages could not be turned on, which may slow the peers.", file=sys.stderr)
