"""What keeps other users of the machine, and other pages of the browser, out of a review."""

import os
import re
import secrets
from pathlib import Path

from flask import Flask, Response, abort, request

from ..errors import InputError

LOOPBACK = "127.0.0.1"
# Any port, since a tunnel's end need not have the server's number.
_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",  # patients' images stay off the browser's disk
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard(app: Flask, token: str) -> None:
    """Answer only requests under /<token>/ that name this machine and come from our own page.

    The token is in the path and not in a cookie, which a browser would send to every local port.
    """

    @app.before_request
    def refuse_strangers() -> None:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if not _HOST.fullmatch(host):
            abort(403, "This server answers only as 127.0.0.1 or localhost.")
        if origin not in (None, f"http://{host}"):
            abort(403, "This server answers only its own page.")
        if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            abort(403, "Open the whole address that t1moco review printed.")

    @app.after_request
    def confine_the_page(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response


def is_inside(out: Path, path: Path) -> bool:
    return Path(os.path.realpath(out)) in Path(os.path.realpath(path)).parents


def result_folder(out: Path, name: str) -> Path:
    """The folder of a result, if neither its name nor any link in it leads out of `out`."""
    folder = out / name
    if not (is_inside(out, folder) and all(is_inside(out, file) for file in folder.glob("*"))):
        raise InputError(f"{name} leads out of the folder under review; copy the result into it")
    return folder
