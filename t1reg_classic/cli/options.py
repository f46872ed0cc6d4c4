"""Arguments and options that several commands share. Each is a decorator."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from ..registration.networks import DEVICES
from ..scheme import SCHEMES
from ..threads import set_threads

# A missing input is a refusal (exit status 1) that the readers word, not a wrong call.
PATH = click.Path(path_type=Path, readable=False)


class LiveChoice(click.Choice[str]):
    """A choice among the names that a table holds when the command runs."""

    def __init__(self, names: Callable[[], Iterable[str]]) -> None:
        self._names, self.case_sensitive = names, False

    @property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(self._names())


def stack(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Several options as one decorator, in the order that help shows them."""

    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _bound_threads(ctx: click.Context, param: click.Parameter, count: int | None) -> None:
    if count is not None:
        set_threads(count)


def _read_times(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    from .. import io

    return io.read_times(text)


input_path = click.argument("input_path", metavar="INPUT", type=PATH)

threads = click.option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    callback=_bound_threads,
    is_eager=True,
    expose_value=False,
    help="Use at most N threads.  [default: every core]",
)

device = click.option(
    "--device",
    type=click.Choice(DEVICES),
    default="auto",
    show_default=True,
    help="Where a network runs; auto takes a GPU if there is one.",
)

overwrite = click.option("--overwrite", is_flag=True, help="Replace earlier output.")

timing = stack(
    click.option(
        "--times",
        "times_ms",
        metavar="LIST|FILE",
        callback=_read_times,
        help="Each frame's time in ms, as 100,180,1100,... or in a file.",
    ),
    click.option(
        "--scheme",
        type=LiveChoice(SCHEMES.keys),
        help="Override the detected scheme. STONE is ir; none has no fit.",
    ),
)

# Passes `times_ms`, `scheme` and `select`, as `io.read` and `io.scan` take them.
reading = stack(
    timing,
    click.option(
        "--series",
        "select",
        multiple=True,
        metavar="NAME",
        help="Take only the series with this name or scanner number. May be repeated.",
    ),
)
