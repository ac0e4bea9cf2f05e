"""Keeping the garbage collector off the libraries' objects, which took a third of a small run."""

import atexit
import gc
import io
from functools import cache

# At Python's own threshold, importing the libraries sets off several full collections.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


@cache
def collect_sparingly() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(_skip_last_collections)


def _skip_last_collections() -> None:
    """Unless the user's code has left a file open, which only they would flush."""
    files = [it for it in gc.get_objects() if type(it) is io.FileIO and not it.closed]
    if not any(it.writable() and it.fileno() > 2 for it in files):
        gc.freeze()
