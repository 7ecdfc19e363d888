"""What every page of ours shares: it is one file that loads nothing, and users' text stays text."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

import jinja2


def templates_in(folder: Path) -> jinja2.Environment:
    """Those of a `folder`, which escape all that they are given."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # each template is filled once, so optimising costs more than it saves
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def joined(folder: Path, names: Sequence[str]) -> str:
    """The text of the files of these `names` in a `folder`."""
    return "".join((folder / name).read_text("utf-8") for name in names)


def security_policy(style: str, script: str) -> str:
    """The browser may use this `style`, this `script` and the page's own pictures, and no more."""
    rules = [
        "default-src 'none'",
        "img-src data:",
        f"style-src '{_digest(style)}'",
        f"script-src '{_digest(script)}'",
        "base-uri 'none'",
        "form-action 'none'",
    ]
    return "; ".join(rules)


def data_address(picture: bytes, kind: str) -> str:
    """An address that holds a `picture` of a `kind` such as `png`."""
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
