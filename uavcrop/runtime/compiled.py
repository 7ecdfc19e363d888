"""The one way in which hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Cached on disk, and free of the GIL so that tiles run side by side in threads."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined_kernel(function: Function) -> Function:
    """A kernel that others call for every point. A real call would count references to arrays."""
    compile_it = numba.njit(cache=True, nogil=True, error_model="numpy", inline="always")
    return cast(Function, compile_it(function))


def reordering_kernel(function: Function) -> Function:
    """A kernel whose sums may be taken in any order, which lets them use vector instructions."""
    return cast(Function, numba.njit(cache=True, nogil=True, fastmath={"reassoc"})(function))
