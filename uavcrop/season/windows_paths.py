"""Paths as Windows' "Copy as path" gives them: in double quotes, with single backslashes.

TOML takes such a backslash for the start of an escape, so these strings are respelt for it.
"""

import re
import tomllib
from functools import partial
from pathlib import Path

TOKEN = re.compile(
    r"""
      \#.* | '{3}[\s\S]*?'{3} | "{3}[\s\S]*?"{3} | '[^'\n]*'  # where quotes start no string of ours
    | "(?P<folder>[^"\n]*\\)"(?=[ \t]*([,\]}\#]|$))           # its last backslash escapes no quote
    | "(?P<text>([^"\\\n]|\\.)*)"
    """,
    re.VERBOSE | re.MULTILINE,
)
DRIVE_OR_SERVER = re.compile(r"[A-Za-z]:\\[^\\]|\\\\[^\\]")


def with_paths_escaped(text: str, folder: Path) -> str:
    """A TOML text, with the backslashes of such paths doubled. All else stays as it is.

    Args:
        text: The season file's.
        folder: The one that its paths are relative to.
    """
    return TOKEN.sub(partial(_escaped, folder), text)


def _escaped(folder: Path, token: re.Match[str]) -> str:
    typed = token["folder"] or token["text"] or ""
    if "\\" not in typed:
        return token[0]
    if _is_path(typed, folder) or (token["text"] and not _is_valid_toml(token[0])):
        return token[0].replace("\\", "\\\\")
    return token[0]


def _is_path(typed: str, folder: Path) -> bool:
    if DRIVE_OR_SERVER.match(typed):
        return True
    # \b is an escape, so only the disk tells `in\bands.tif` from `Two\nlines`.
    try:
        return "\\\\" not in typed and (folder / typed.replace("\\", "/")).exists()
    except OSError:  # it is too long for a name
        return False


def _is_valid_toml(quoted: str) -> bool:
    try:
        tomllib.loads(f"key = {quoted}")
    except tomllib.TOMLDecodeError:
        return False
    return True
