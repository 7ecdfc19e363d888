"""Results go to standard output; messages and progress go to standard error."""

from __future__ import annotations

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from uavcrop.progress import Progress, silent

if TYPE_CHECKING:
    from uavcrop.geo.runner import Runner

log = logging.getLogger("uavcrop")


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, since a progress bar swaps it to print above itself.
        print(
            "Warning: " * (record.levelno >= logging.WARNING) + record.getMessage(), file=sys.stderr
        )


def show_messages(*, quiet: bool) -> None:
    log.handlers, log.propagate = [Messages()], False
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    for library in ("laspy", "rasterio", "tifffile"):  # what matters of theirs becomes our errors
        logging.getLogger(library).addHandler(logging.NullHandler())


@contextmanager
def progress_bar() -> Iterator[Progress]:
    if not (sys.stderr.isatty() and log.isEnabledFor(logging.INFO)):
        yield silent
        return
    from rich import console, progress

    with progress.Progress(
        console=console.Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Starting", total=None)

        def show(step: str, done: int, total: int) -> None:
            if done == 0 or step != bar.tasks[0].description:
                bar.reset(task, description=step)
            bar.update(task, completed=done, total=total)

        yield show


@contextmanager
def running(workers: int | None = None, scheduler: str | None = None) -> Iterator[Runner]:
    from uavcrop.geo.runner import Runner, cluster_runner

    with progress_bar() as progress:
        if scheduler:
            with cluster_runner(scheduler, progress) as runner:
                yield runner
        else:
            yield Runner(workers, progress=progress)


def finish(result: Any, as_json: bool) -> None:
    """The path written, so that commands chain; or the whole summary."""
    click.echo(to_json(result) if as_json else result.path)


def to_json(result: Any) -> str:
    from uavcrop.geo.provenance import plain

    return json.dumps(plain(result))


def show_facts(facts: dict[str, Any], indent: str = "") -> None:
    for name, value in facts.items():
        if isinstance(value, dict):
            click.echo(f"{indent}{name}:")
            show_facts(value, indent + "  ")
        elif isinstance(value, list) and value and isinstance(value[0], dict | list):
            click.echo(
                f"{indent}{name}:" + "".join(f"\n{indent}  {_short(item)}" for item in value)
            )
        elif value not in (None, []):
            click.echo(f"{indent}{name}: {_short(value)}")


def show_accuracy(overall: float | None, kappa: float | None) -> None:
    if overall is not None:
        log.info(
            "Validated on sampled parcels: overall accuracy %.1f%%, kappa %s.",
            100 * overall,
            _short(kappa),
        )


def _short(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(
            f"{name} {_short(item)}" for name, item in value.items() if item is not None
        )
    if isinstance(value, list):
        return ", ".join(map(_short, value))
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1000 else str(value)
