"""The season file's TOML, as people type and paste it.

Windows' "Copy as path" gives double quotes and single backslashes, which TOML takes for escapes.
Web pages give no-break spaces. Those two are respelt, and other usual slips are named.
"""

import re
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

from uavcrop.runtime.errors import InputError

TOKEN = re.compile(
    r"""
      \#.* | '{3}[\s\S]*?'{3} | "{3}[\s\S]*?"{3} | '[^'\n]*'  # where nothing is an escape of ours
    | "(?P<folder>[^"\n]*\\)"(?=[ \t]*([,\]}\#]|$))           # its last backslash escapes no quote
    | "(?P<text>([^"\\\n]|\\.)*)"
    | (?P<space>[\u00a0\u202f\u3000])
    """,
    re.VERBOSE | re.MULTILINE,
)
DRIVE_OR_SERVER = re.compile(r"[A-Za-z]:\\[^\\]|\\\\[^\\]")
LINE_NUMBER = re.compile(r"at line (\d+)")
REMEDIES = {
    r"^\s*```": "Delete the lines of backticks, which were copied with the text.",
    r"=[\s\[]*[“”„‘’]": 'Use straight quotes, such as "these", and not curly ones.',
    r"^[^\"']*[＝，：【】]": "Type the punctuation in English mode, and not full-width.",
    r"(?i)^\s*\[flights?\]": "Head every flight with [[flight]], in double brackets.",
    r"=\s*-?\d+,\d": "Write a decimal point, as in 0.25, and a list in brackets, as in [1, 2].",
    r"=\s*\d+[-/.]\d+[-/.]\d+": "Write a date as 2022-06-14, or put it in quotes.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"=\s*[^\s\"'\[\d]": "Put text in quotes.",
}
"""By what the refused line looks like. The first that fits is given."""


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    """The keys and values, or an InputError that says what to change.

    Args:
        text: The season file's.
        path: The season file, beside which its paths are looked for.
    """
    try:
        return tomllib.loads(TOKEN.sub(partial(_respelt, path.parent), text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. {_remedy(text, error)}") from error


def _remedy(text: str, error: tomllib.TOMLDecodeError) -> str:
    """The line itself is not quoted, since it may hold a signed address."""
    number = LINE_NUMBER.search(str(error))
    line = text.split("\n")[int(number[1]) - 1 if number else -1]
    fitting = (remedy for looks, remedy in REMEDIES.items() if re.search(looks, line))
    return next(fitting, 'Give each key once, as in `label = "crop"`, and close every quote.')


def _respelt(folder: Path, token: re.Match[str]) -> str:
    if token["space"]:
        return " "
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
