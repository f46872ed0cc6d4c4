"""`t1moco review`."""

import gc
import os
import sys
from pathlib import Path

import click

from . import options
from .console import notice


@click.command("review")
@click.argument("out", type=options.PATH)
@click.option("--reader", metavar="NAME", help="Who decides.  [default: your login name]")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="Listen on this port of 127.0.0.1, as for an SSH tunnel.  [default: a free one]",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@options.threads
def command(out: Path, reader: str | None, port: int, no_browser: bool) -> None:
    """Check and correct a cohort, or any folder of results, in the browser.

    Each decision is stored in OUT as it is made, and the tables there follow. Ctrl-C stops.
    """
    import webbrowser

    from ..review import Server

    with Server(out, reader=reader, port=port) as server:
        notice("Open this address, and keep it to yourself. Ctrl-C stops the server.")
        click.echo(server.address)
        # Without a screen, Python would start a text browser in this terminal.
        has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
        if has_screen and not no_browser:
            webbrowser.open(server.address)
        # Searching the libraries' objects or the queue's rows for cycles would delay an answer.
        gc.freeze()
        gc.set_threshold(50_000)
        server.run()
        notice("Bringing the tables up to date.")
