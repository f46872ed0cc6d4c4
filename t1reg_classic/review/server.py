"""Serving the application on this machine alone."""

import logging
import secrets
import socket
from pathlib import Path
from typing import Self

import waitress

from .. import fitting
from ..errors import InputError
from .app import MOST_BYTES, create_app
from .desk import Desk
from .guards import LOOPBACK
from .upkeep import Upkeep


class Server:
    """A review of the results in `out`. Leaving its `with` block brings the tables up to date.

    Attributes:
        address: What to open in a browser. Whoever has it can read and decide.
    """

    def __init__(self, out: Path | str, *, reader: str | None = None, port: int = 0) -> None:
        desk = Desk(Path(out).absolute(), reader)
        try:
            listener = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise InputError(f"port {port} is taken or barred; choose another `port=`") from error
        token = secrets.token_urlsafe(24)
        self._upkeep = Upkeep(desk.out)
        fitting.preload()  # or the first excluded frame would wait for it
        # A page's burst of requests for images is no overload to warn of.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._server = waitress.create_server(
            create_app(desk, token), sockets=[listener], max_request_body_size=MOST_BYTES
        )
        self.address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/{token}/"

    def run(self) -> None:
        """Answer requests until Ctrl-C."""
        self._upkeep.start()
        self._server.run()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._server.close()
        self._server.task_dispatcher.shutdown()
        self._upkeep.finish()
