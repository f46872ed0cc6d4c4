"""The `t1moco` command.

Each command is the `command` of the module that bears its name. Those modules import the heavy
parts of the package inside their functions, so that help is quick and `--threads` comes first.
"""

import atexit
import gc
import logging
import os
from importlib import import_module
from typing import Any

import click

from .. import __version__
from ..errors import T1MocoError
from ..failures import describe
from .console import NoticeHandler

_COMMANDS = {
    "batch": "From a folder of examinations to a row per patient, resumably.",
    "review": "Check and mend a cohort in the browser.",
    "register": "Correct motion, then fit T1.",
    "baseline": "The same, with another tool doing the registration.",
    "fit": "Fit T1 with no registration, or refit a result.",
    "demo": "Run the main job on a built-in series.",
    "inspect": "List the series found, their times, and what was skipped.",
    "apply": "Move masks, points or other frames with a saved motion.",
    "segments": "Measure T1 in the AHA segments, or by label.",
    "ecv": "Map extracellular volume from a native and a post-contrast result.",
    "figure": "Draw maps, bull's-eyes or before-and-after panels for a paper.",
    "dicom": "Write maps, contours and a page of results as DICOM.",
    "simulate": "Make series with known motion, labels and T1.",
    "evaluate": "Measure how well series were corrected, and compare methods.",
    "train": "Train or fine-tune a network, on your series or the simulator.",
}


def _prepare_process() -> None:
    """Before a command's module is imported, since the libraries read these as they load."""
    # Searching Numba's and pydicom's objects for cycles would take a tenth of a run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # On a busy machine OpenMP's long spin, waiting for a thread with no core, triples the time.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    # Our matrices are small, and OpenBLAS's idle threads spin for a tenth of a second.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return import_module(f"{__name__}.{cmd_name}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        _prepare_process()
        logger, handler = logging.getLogger("t1reg_classic"), NoticeHandler()
        level = logger.level
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone
        except (T1MocoError, OSError, MemoryError) as error:
            raise click.ClickException(describe(error)) from error
        finally:
            logger.removeHandler(handler)
            logger.setLevel(level)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="t1moco")
def main() -> None:
    """Motion-corrected cardiac T1 maps from scanner exports.

    For research only; not a medical device. Start with `t1moco demo`.
    """
