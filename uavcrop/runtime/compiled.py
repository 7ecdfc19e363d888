"""The one way in which hot loops are compiled."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

PACKAGE = Path(__file__).parents[1]
OUR_IMPORT = re.compile(rb"^from uavcrop\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Cached on disk, and free of the GIL so that tiles run side by side in threads."""
    return _compiled(function, error_model="numpy")


def inlined_kernel(function: Function) -> Function:
    """A kernel that others call for every point. A real call would count references to arrays."""
    return _compiled(function, error_model="numpy", inline="always")


def reordering_kernel(function: Function) -> Function:
    """A kernel whose sums may be taken in any order, which lets them use vector instructions."""
    return _compiled(function, fastmath={"reassoc"})


def _compiled(function: Function, **options: Any) -> Function:
    # numba compiles callees and constants in, but looks for changes only in the kernel's own file.
    # It names its cache after the function, so the name says what else went in.
    function.__qualname__ += "_" + _digest_of_imports(Path(function.__code__.co_filename))
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **options)(function))
    except RuntimeError:  # no folder can be written to, so it is compiled in each process
        return cast(Function, numba.njit(nogil=True, **options)(function))


@cache
def _digest_of_imports(module: Path) -> str:
    """Of a module's source, and that of all our modules which it imports in any number of steps."""
    reached = [module]
    for path in reached:
        reached += [imported for imported in _imports_of(path) if imported not in reached]
    return hashlib.sha256(b"".join(map(_source, reached))).hexdigest()[:8]


@cache
def _imports_of(module: Path) -> list[Path]:
    paths = []
    for origin, names in OUR_IMPORT.findall(_source(module)):
        stem = PACKAGE.joinpath(*origin.decode().split("."))
        modules = [stem / name.decode() for name in re.findall(rb"\w+", names)]
        paths += [path.with_suffix(".py") for path in (modules if stem.is_dir() else [stem])]
    return [path for path in dict.fromkeys(paths) if path.is_file()]


@cache
def _source(module: Path) -> bytes:
    return module.read_bytes()
