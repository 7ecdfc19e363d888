"""Write the manual's tables of options from their definitions: `make docs`.

A page asks for a table with a line such as `<!-- options: chm -->` or `<!-- keys: flight -->`, and
ends it with `<!-- end -->`.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import click
from uavcrop_cli.flags import Flag
from uavcrop_cli.main import main

from uavcrop.runtime.options import Option, Options, options_of
from uavcrop.season.options import TABLES, TOP_LEVEL, Keys

DOCS = Path(__file__).parent.parent / "docs"
TABLE = re.compile(r"(<!-- (options|keys): ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def with_tables(page: str) -> str:
    """The page, with each of its tables as it should be."""

    def table(match: re.Match[str]) -> str:
        opening, kind, name, closing = match.groups()
        text = command_table(name) if kind == "options" else season_table(name)
        return opening + text + closing

    return TABLE.sub(table, page)


def command_table(name: str) -> str:
    command = main.commands[name]
    context = click.Context(command)
    rows = []
    for flag in command.params:
        if isinstance(flag, click.Option):
            usage = " / ".join(flag.opts + flag.secondary_opts)
            if not flag.is_flag:
                usage += f" {flag.make_metavar(context)}"
            if isinstance(flag, Flag):
                rows.append(
                    (usage, _meaning(flag.described, flag.sentence), flag.described.default_text)
                )
            else:
                rows.append((usage, flag.help or "", "required" if flag.required else ""))
    return _markdown("Option", rows)


def season_table(name: str) -> str:
    rows = []
    for keys in TOP_LEVEL if name == "top" else TABLES[name]:
        for option in _in_a_season(keys):
            if name != "flight" or option.name not in _names_at_the_top():
                meaning = _meaning(option, option.help, option.choices)
                default = (
                    str(option.default).lower() if option.type is bool else option.default_text
                )
                rows.append((option.key, meaning, default))
    return _markdown("Key", rows)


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


def _markdown(heading: str, rows: list[tuple[str, str, str]]) -> str:
    lines = [f"| {heading} | Meaning | Default |", "|---|---|---|"]
    for name, meaning, default in rows:
        cells = (f"`{name}`", meaning, default)
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for path in sorted(DOCS.glob("*.md")):
        path.write_text(with_tables(path.read_text("utf-8")), "utf-8")
