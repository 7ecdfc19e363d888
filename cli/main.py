"""The command group, and how errors and signals end a command."""

import atexit
import gc
import signal
import sys
import threading
from typing import Any

import click

from uavcrop import __version__
from uavcrop.runtime.errors import NO_MEMORY, UavcropError, is_out_of_memory
from uavcrop.runtime.threads import set_up_threads

from . import (
    assess,
    change,
    chm,
    classify,
    compare,
    export,
    farmland,
    features,
    grid,
    info,
    register,
    run,
    sample,
    segment,
    segment_train,
    select,
    series,
    survey,
    sweep,
    vlm_eval,
    vlm_segment,
    vlm_train,
)
from .console import print_any_text, show_messages

COMMANDS = (
    run,
    info,
    sample,
    chm,
    register,
    farmland,
    segment,
    sweep,
    segment_train,
    grid,
    features,
    series,
    survey,
    select,
    classify,
    assess,
    compare,
    change,
    export,
    vlm_segment,
    vlm_train,
    vlm_eval,
)
# Exit codes. A signal's is 128 and its number, as in the shell.
BAD_INPUT = 2
INTERRUPTED = 130
TERMINATED = 143

COLLECT_AFTER = 200_000
"""New objects. After Python's usual 700, a tenth of the imports' time goes on collecting."""


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of the work

    def main(self, *arguments: Any, **options: Any) -> Any:
        print_any_text()  # before the arguments are read, since --help prints then
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as other programs do when `head` has read enough
        except (UavcropError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(BAD_INPUT)
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            click.echo(f"Error: {NO_MEMORY}", err=True)
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("Interrupted. Finished outputs are untouched.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(
    cls=Commands,
    commands=[module.command for module in COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="uavcrop")
@click.option("-q", "--quiet", is_flag=True, help="Print only warnings and errors.")
def main(quiet: bool) -> None:
    """Turn drone flights into maps of parcels and crops."""
    show_messages(quiet=quiet)
    set_up_threads()
    gc.set_threshold(COLLECT_AFTER)
    atexit.register(gc.freeze)  # Python would spend a second on collecting the libraries' objects
    if threading.current_thread() is threading.main_thread():  # unwinding clears the scratch files
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
        if sys.platform == "win32":  # Ctrl-Break
            signal.signal(signal.SIGBREAK, lambda *_: sys.exit(TERMINATED))
