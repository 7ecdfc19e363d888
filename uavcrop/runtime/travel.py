"""Make work fit to be sent to a process that was started in another folder."""

import io
import pickle
import pkgutil
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

Value = TypeVar("Value")


def with_absolute_paths(value: Value) -> Value:
    """A copy in which every Path is absolute, however deep it lies.

    Pickle does the walking, so this reaches all that would be sent.

    Args:
        value: A task, or the function that works on it, with any arguments bound to it.
    """
    stream = io.BytesIO()
    packer = _Packer(stream)
    packer.dump(value)
    stream.seek(0)
    copy: Value = _Unpacker(stream, packer.set_aside).load()
    return copy


def packed(value: Any) -> bytes:
    """A value as `pickle.loads` on a worker takes it, with absolute paths.

    Args:
        value: A function, with its arguments bound to it.
    """
    from cloudpickle import Pickler  # which comes with Dask
    from numba.extending import is_jitted

    class KernelsByName(Pickler):  # type: ignore[misc]
        def reducer_override(self, obj: Any) -> Any:
            # numba would send a kernel's code, and each worker would compile it again.
            if is_jitted(obj):
                name = f"{obj.py_func.__module__}:{obj.py_func.__name__}"
                if "." not in obj.py_func.__qualname__:
                    return pkgutil.resolve_name, (name,)
            return super().reducer_override(obj)

    stream = io.BytesIO()
    KernelsByName(stream).dump(with_absolute_paths(value))
    return stream.getvalue()


def paths_in(value: Any) -> set[Path]:
    """Every Path in a value, made absolute.

    Args:
        value: A task, or the function that works on it, with any arguments bound to it.
    """
    packer = _Packer(io.BytesIO())
    packer.dump(value)
    return {item for item in packer.set_aside if isinstance(item, Path)}


class _Packer(pickle.Pickler):
    """Sets paths aside, and with them what holds no path and is costly or impossible to pickle."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self.set_aside: list[Any] = []

    def persistent_id(self, obj: Any) -> int | None:
        if isinstance(obj, Path):
            self.set_aside.append(obj.absolute())
        elif isinstance(obj, np.ndarray | FunctionType | type):
            self.set_aside.append(obj)
        else:
            return None
        return len(self.set_aside) - 1


class _Unpacker(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, set_aside: list[Any]) -> None:
        super().__init__(stream)
        self._set_aside = set_aside

    def persistent_load(self, pid: int) -> Any:
        return self._set_aside[pid]
