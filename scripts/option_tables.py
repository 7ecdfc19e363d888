"""Write the manual's tables of options from their definitions: `make docs`.

A page asks for a table with a line such as `<!-- options: chm -->` or `<!-- keys: flight -->`, and
ends it with `<!-- end -->`. Each option is explained once, and elsewhere only named.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import click
from uavcrop_cli.flags import Flag
from uavcrop_cli.main import main

from uavcrop.runtime.options import Option, Options, options_of
from uavcrop.season.options import TABLES, TOP_LEVEL, Keys

DOCS = Path(__file__).parent.parent / "docs"
TABLE = re.compile(r"(<!-- (options|keys): ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
SHARED_FROM = 4  # commands
EXPLAINED_UNDER = {"sweep": "segment"}


class Row(NamedTuple):
    usage: str
    meaning: str
    default: str


def with_tables(page: str) -> str:
    """The page, with each of its tables as it should be."""

    def table(match: re.Match[str]) -> str:
        opening, kind, name, closing = match.groups()
        text = command_table(name) if kind == "options" else season_table(name)
        return opening + text + closing

    return TABLE.sub(table, page)


def command_table(name: str) -> str:
    counts = Counter(row for command in main.commands for row in _rows_of(command))
    shared = [row for row, count in counts.items() if count >= SHARED_FROM]
    if name == "shared":
        return _markdown("Option", sorted(shared))

    rows = _rows_of(name)
    text = _naming("[Shared options](options.md):", [row for row in rows if row in shared])
    rows = [row for row in rows if row not in shared]
    if other := EXPLAINED_UNDER.get(name):
        text += _naming(f"As for `{other}`:", [row for row in rows if row in _rows_of(other)])
        rows = [row for row in rows if row not in _rows_of(other)]
    return _markdown("Option", rows) + text


def season_table(name: str) -> str:
    flags = {
        (flag.opts[-1], flag.described)
        for command in main.commands.values()
        for flag in command.params
        if isinstance(flag, Flag)
    }
    own, as_flags = [], []
    for keys in TOP_LEVEL if name == "top" else TABLES[name]:
        for option in _in_a_season(keys):
            if name == "flight" and option.name in _names_at_the_top():
                continue
            default = str(option.default).lower() if option.type is bool else option.default_text
            row = Row(option.key, _meaning(option, option.help, option.choices), default)
            is_flag = (f"--{option.key.replace('_', '-')}", option) in flags
            (as_flags if is_flag else own).append(row)
    return _markdown("Key", own) + _naming("As the options of the same names:", as_flags)


def _rows_of(name: str) -> list[Row]:
    command = main.commands[name]
    context = click.Context(command)
    rows = []
    for flag in command.params:
        if isinstance(flag, click.Option):
            usage = " / ".join(flag.opts + flag.secondary_opts)
            if not flag.is_flag:
                usage += f" {flag.make_metavar(context)}"
            if isinstance(flag, Flag):
                meaning = _meaning(flag.described, flag.sentence)
                rows.append(Row(usage, meaning, flag.described.default_text))
            else:
                rows.append(Row(usage, flag.help or "", "required" if flag.required else ""))
    return rows


def _names_at_the_top() -> set[str]:
    models: list[type[Options]] = [keys.model for keys in TOP_LEVEL]
    return {option.name for model in models for option in options_of(model)}


def _in_a_season(keys: Keys) -> list[Option]:
    options = {option.name: option for option in keys.options}
    for name, default in keys.defaults:
        options[name] = replace(options[name], default=default, unset=None)
    for name, words in keys.unset:
        options[name] = replace(options[name], unset=words)
    return list(options.values())


def _meaning(option: Option, sentence: str, choices: Iterable[str] = ()) -> str:
    facts = [option.unit and f"in {option.unit}", option.limits, ", ".join(choices)]
    stated = "; ".join(filter(None, facts))
    return f"{sentence} ({stated})" if stated else sentence


def _naming(opening: str, rows: list[Row]) -> str:
    names = ", ".join(f"`{row.usage.split()[0]}`" for row in rows)
    return f"\n{opening} {names}.\n" if rows else ""


def _markdown(heading: str, rows: list[Row]) -> str:
    lines = [f"| {heading} | Meaning | Default |", "|---|---|---|"]
    for usage, meaning, default in rows:
        cells = (f"`{usage}`", meaning, default)
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n" if rows else ""


if __name__ == "__main__":
    for path in sorted(DOCS.glob("*.md")):
        path.write_text(with_tables(path.read_text("utf-8")), "utf-8")
