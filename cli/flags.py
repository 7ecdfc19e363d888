"""Command-line flags, made from the stages' options."""

from collections.abc import Callable, Collection
from functools import wraps
from pathlib import Path
from typing import Any, get_args, get_origin

import click

from uavcrop.io.paths import as_path
from uavcrop.runtime.options import Option, Options, options_of

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


class PathOrAddress(click.Path):
    """A file or folder on this computer, or the address of a file on a server."""

    def coerce_path_result(self, value: Any) -> Any:
        return as_path(value)


PATH = PathOrAddress()


class Flag(click.Option):
    """The flag of an option. It parses the words; the options model checks what they mean."""

    def __init__(self, declarations: list[str], described: Option, **settings: Any) -> None:
        self.described = described
        self.sentence = described.help + " It may be repeated." * settings.get("multiple", False)
        default = described.default_text
        facts = [described.unit, described.limits, default and f"default: {default}"]
        bracketed = f"  [{'; '.join(filter(None, facts))}]" if any(facts) else ""
        super().__init__(declarations, help=self.sentence + bracketed, default=None, **settings)


def options(
    model: type[Options],
    into: str,
    *,
    only: Collection[str] | None = None,
    build: Callable[..., Any] | None = None,
) -> Decorator:
    """Give a command one flag per option of `model`, or per option named in `only`.

    The command receives them as its argument `into`: as a `model`, or as whatever `build` makes
    of the values that the user gave.
    """
    chosen = [option for option in options_of(model) if only is None or option.name in only]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_options(**arguments: Any) -> Any:
            values = {option.name: arguments.pop(f"{into}_{option.name}") for option in chosen}
            given = {name: value for name, value in values.items() if value not in (None, ())}
            return command(**arguments, **{into: (build or model)(**given)})

        for option in reversed(chosen):
            _flag(option, f"{into}_{option.name}")(with_options)
        return with_options

    return decorate


def keywords(model: type[Options], into: str, *, only: Collection[str] | None = None) -> Decorator:
    """Like `options`, for a library function that takes these options as keywords."""

    def checked(**given: Any) -> dict[str, Any]:
        whole = model(**given)
        return {name: getattr(whole, name) for name in given}

    return options(model, into, only=only, build=checked)


def file(flag: str, help: str, **settings: Any) -> Decorator:
    """A flag that names a further input or output."""
    return click.option(flag, type=PATH, help=help, **settings)


def output(help: str, *, required: bool = True) -> Decorator:
    """`-o`, with the two flags that every command which writes has."""
    path = click.option("-o", "--output", type=PATH, required=required, help=help)
    return lambda command: path(overwrite(as_json(command)))


overwrite = click.option("--overwrite", is_flag=True, help="Replace outputs that exist.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print a summary as JSON.")
images = click.argument("images", metavar="IMAGE...", nargs=-1, required=True, type=PATH)
tables = click.argument("tables", metavar="TABLE...", nargs=-1, required=True, type=PATH)
samples = file("--samples", "The ground samples: a sheet, or a file of points or polygons.")


def _flag(option: Option, destination: str) -> Decorator:
    kind = option.types[0]
    flag = option.flag
    settings: dict[str, Any] = {"metavar": option.metavar}
    if kind is bool:
        flag += f"/--no-{flag.removeprefix('--')}" if option.default else ""
        settings = {"is_flag": True}
    elif option.choices and len(option.types) == 1:
        settings["type"] = click.Choice(option.choices, case_sensitive=False)
    else:
        settings |= _shape(option, kind)
    return click.option(flag, destination, cls=Flag, described=option, **settings)


def _shape(option: Option, kind: Any) -> dict[str, Any]:
    """How many words the flag takes, of what type, and whether it may be repeated."""
    words = len((option.metavar or "VALUE").split())
    if len(option.types) > 1 or (option.parse and words == 1):
        return {"multiple": option.repeats}  # one word, which the option itself makes sense of
    repeats = Ellipsis in get_args(kind)
    while get_origin(kind) is tuple:
        kind = get_args(kind)[0]
    shape = {"type": PATH if kind is Path else kind, "nargs": words, "multiple": repeats}
    if kind in (int, float) and not option.metavar:
        shape["metavar"] = "N" if kind is int else "NUMBER"
    return shape
