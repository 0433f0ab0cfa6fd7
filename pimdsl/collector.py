"""Keeping Python's cycle collector away from work in which it finds little to free."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused(*, for_good: bool = False) -> Iterator[None]:
    """The collector doubles the cost of building IR, and adds a fifth to that of importing.

    With `for_good` it never looks at the objects that exist by the end, not even when Python exits.
    That suits a command's own process, and no library call.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if for_good:
            gc.freeze()
        if was_enabled:
            gc.enable()
