"""Results go to standard output; messages and progress go to standard error."""

from __future__ import annotations

import codecs
import io
import json
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from uavcrop.runtime.options import WorkerOptions
from uavcrop.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from uavcrop.crops.classify import Classification
    from uavcrop.io.imagery.image import Image
    from uavcrop.runtime.runner import Runner
    from uavcrop.season.run import RunResult

log = logging.getLogger("uavcrop")

QUIET_LIBRARIES = {
    "CPL_LOG": os.devnull,  # GDAL and its PROJ, in threads where rasterio has set no handler
    "DASK_LOGGING__DISTRIBUTED": "critical",
    "HF_HUB_VERBOSITY": "error",
    "OPENCV_LOG_LEVEL": "ERROR",
    "TORCH_CPP_LOG_LEVEL": "ERROR",
    "TRANSFORMERS_VERBOSITY": "error",
}
"""For the libraries that print by themselves. Their failures still reach us as exceptions."""


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        heading = "Warning: " if record.levelno >= logging.WARNING else ""
        # sys.stderr is looked up each time, since a progress bar swaps it to print above itself.
        print(heading + record.getMessage(), file=sys.stderr)


def print_any_text() -> None:
    """Write what standard output's encoding lacks as an escape, as standard error does.

    On Windows, pipes and files get a code page such as cp1252. JSON is ASCII, so it is unchanged.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        is_utf_8 = codecs.lookup(sys.stdout.encoding).name == "utf-8"
        # UTF-8 lacks only the stand-ins for a file name's stray bytes, which are printed as bytes.
        sys.stdout.reconfigure(errors="surrogateescape" if is_utf_8 else "backslashreplace")


def show_messages(*, quiet: bool) -> None:
    log.handlers = [Messages()]
    log.propagate = False
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    # What matters of the libraries' warnings becomes a message of ours. The rest are for
    # programmers, who can see them by setting PYTHONWARNINGS.
    if not sys.warnoptions:
        logging.captureWarnings(True)
        logging.lastResort = logging.NullHandler()
        # With no handler here, a library's `logging.warning` would install one that prints.
        if not logging.root.handlers:
            logging.root.addHandler(logging.NullHandler())
        for name, value in QUIET_LIBRARIES.items():
            os.environ.setdefault(name, value)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal, and nothing elsewhere."""
    if not (sys.stderr.isatty() and log.isEnabledFor(logging.INFO)):
        yield silent
        return
    from rich import console, progress

    terminal = console.Console(stderr=True)
    with progress.Progress(console=terminal, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)

        def show(step: str, done: int, total: int) -> None:
            if done == 0 or step != bar.tasks[0].description:
                bar.reset(task, description=step)
            bar.update(task, completed=done, total=total)

        yield show


@contextmanager
def running(options: WorkerOptions | None = None) -> Iterator[Runner]:
    """A runner in threads or on a cluster, with a progress bar."""
    from uavcrop.runtime.cluster_runner import cluster_runner
    from uavcrop.runtime.runner import Runner

    options = options or WorkerOptions()
    with progress_bar() as progress:
        if options.scheduler:
            with cluster_runner(options.scheduler, progress, options.workers) as runner:
                yield runner
        else:
            yield Runner(options.workers, progress=progress)


def open_and_show(paths: Sequence[Path], **reading: Any) -> Image:
    """Open an image, and say which band was taken for which, so that the user can check it."""
    from uavcrop.io.imagery.image import open_image

    image = open_image(paths, **reading)
    log.info("%s: %s", image, image.mapping)
    return image


def finish(result: Any, as_json: bool) -> None:
    """Print the path written, so that commands chain; or the whole summary."""
    click.echo(to_json(result) if as_json else result.path)


def to_json(result: Any) -> str:
    from uavcrop.io.provenance import plain

    return json.dumps(plain(result))


def show_facts(facts: dict[str, Any], indent: str = "") -> None:
    """Print nested facts, one a line."""
    for name, value in facts.items():
        if isinstance(value, dict):
            click.echo(f"{indent}{name}:")
            show_facts(value, indent + "  ")
        elif isinstance(value, list) and value and isinstance(value[0], dict | list):
            click.echo(f"{indent}{name}:")
            for item in value:
                click.echo(f"{indent}  {_short(item)}")
        elif value not in (None, []):
            click.echo(f"{indent}{name}: {_short(value)}")


def show_accuracy(result: Classification | RunResult) -> None:
    if result.overall_accuracy is None or result.errors is None:
        return
    causes = "Of the errors, {parcels} came from the parcels and {classifier} from the classifier."
    log.info(
        "In validation, %.1f%% of the crops' samples got their crop (kappa %s). %s",
        100 * result.overall_accuracy,
        _short(result.kappa),
        "" if result.errors["parcels"] is None else causes.format(**result.errors),
    )


def _short(value: object) -> str:
    if isinstance(value, dict):
        known = {name: item for name, item in value.items() if item is not None}
        return ", ".join(f"{name} {_short(item)}" for name, item in known.items())
    if isinstance(value, list):
        return ", ".join(map(_short, value))
    if not isinstance(value, float):
        return str(value)
    return f"{value:.4g}" if abs(value) < 1000 else str(value).removesuffix(".0")
