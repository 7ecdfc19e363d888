"""Paths as callers give them: files on this computer, and `https://` or `s3://` addresses.

Nothing heavy is imported here, since the command line reads its arguments through this module.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePath, PureWindowsPath
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote, unquote, urlsplit

from uavcrop.runtime.errors import InputError, OutputError

PathLike = str | os.PathLike[str]

# A plain Path folds the two slashes into one, and Windows turns them round.
ADDRESS = re.compile(r"(https?|s3):[/\\]{1,2}(.*)", re.IGNORECASE | re.DOTALL)
GDAL_PREFIXES = {"/vsis3/": "s3://", "/vsicurl/": ""}
URL_PUNCTUATION = "%/:?&=@+,;$!*'()[]~"
WINDOWS_FORBIDDEN_CHARACTER = re.compile(r'[<>:"|?*\x00-\x1f]')
WINDOWS_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|COM[1-9¹²³]|LPT[1-9¹²³]) *(\..*)?", re.IGNORECASE)
"""These two follow Microsoft's "Naming Files, Paths, and Namespaces"."""

if TYPE_CHECKING:
    _SystemPath = Path
else:
    _SystemPath = type(Path())  # before Python 3.12, Path itself cannot be subclassed


class RemotePath(_SystemPath):
    """A file on a server. Its text, name and suffix leave out the query and any password.

    So no message, record or journal can show a signed address's secret. Pass it through `as_path`,
    since `Path(...)` would drop the secret.
    """

    address = ""
    """The whole address, which only GDAL is given."""

    @classmethod
    def at(cls, address: str) -> Self:
        """The file at an address that starts with `http://`, `https://` or `s3://`."""
        shown = address
        if not address.startswith("s3:"):  # in an object's key, ? and # are ordinary characters
            try:
                parts = urlsplit(address)
            except ValueError:
                raise InputError("An input's address has no valid host. Copy it again.") from None
            host = parts.netloc.rpartition("@")[2]
            shown = f"{parts.scheme}://{host}{unquote(parts.path)}"
        path = cls(shown)
        path.address = address
        return path

    def absolute(self) -> Self:
        """The path itself: an address does not depend on the working folder."""
        return self

    def resolve(self, strict: bool = False) -> Self:
        """The path itself, whatever `strict` is: an address has no links to follow."""
        return self

    def __str__(self) -> str:
        return _with_both_slashes(super().__str__())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Path) and gdal_name(self) == gdal_name(other)

    def __hash__(self) -> int:
        return hash(gdal_name(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return RemotePath.at, (self.address or str(self),)


def as_path(source: PathLike) -> Path:
    """A file's name or address as a Path. Use it in place of `Path(...)` for every input."""
    if isinstance(source, RemotePath):
        return source
    text = os.fspath(source)
    for prefix, scheme in GDAL_PREFIXES.items():
        if text.startswith(prefix):
            text = scheme + text.removeprefix(prefix)
    if ADDRESS.match(text.strip()):
        return RemotePath.at(_with_both_slashes(text.strip()))
    return Path(source)


def as_paths(source: PathLike | Sequence[PathLike]) -> list[Path]:
    """One path or several, as a list."""
    if isinstance(source, str | os.PathLike):
        return [as_path(source)]
    return [as_path(path) for path in source]


def optional_path(path: PathLike | None) -> Path | None:
    """The path, or None if none was given."""
    return None if path is None else as_path(path)


def is_remote(path: PathLike) -> bool:
    """Whether the path is the address of a file on a server."""
    return isinstance(as_path(path), RemotePath)


def require_valid_name(output: PurePath) -> None:
    """On Windows, refuse a name that would not give an ordinary file.

    It takes `nul.csv` for a device, and `12:30.csv` for a hidden stream of the file `12`.

    Args:
        output: A file to write.
    """
    if not isinstance(output, PureWindowsPath):
        return
    names = output.parts[1:] if output.anchor else output.parts
    for name in names:
        if WINDOWS_FORBIDDEN_CHARACTER.search(name):
            raise OutputError(
                f'{output} cannot be written: Windows allows none of < > : " | ? * in a name. '
                "Choose another output."
            )
        if WINDOWS_DEVICE.fullmatch(name):
            raise OutputError(
                f"{output} cannot be written: Windows keeps the name {name} for a device. "
                "Choose another output."
            )


def gdal_name(path: Path) -> str:
    """The name by which GDAL opens the file. It may hold a secret, so never show it."""
    path = as_path(path)
    if not isinstance(path, RemotePath):
        return str(path)
    address = path.address or str(path)
    if address.startswith("s3://"):
        return "/vsis3/" + address.removeprefix("s3://")
    url = quote(address.partition("#")[0], safe=URL_PUNCTUATION)
    if "?" not in url:
        return "/vsicurl/" + url
    # A signature is good for one method on one file: ask for no HEAD and no file beside it.
    return "/vsicurl?use_head=no&empty_dir=yes&url=" + quote(url, safe="")


def _with_both_slashes(text: str) -> str:
    match = ADDRESS.match(text)
    if not match:
        return text
    return f"{match[1].lower()}://{match[2].replace(os.sep, '/')}"
