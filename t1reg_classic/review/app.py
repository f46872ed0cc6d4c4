"""The application's addresses."""

import mimetypes
import sqlite3

import msgspec
from flask import Flask, Response, request, send_file
from werkzeug.exceptions import HTTPException

from ..decisions import Decision
from ..decisions.deciding import Overtaken
from ..decisions.kinds import Text
from ..errors import InputError, T1MocoError
from ..failures import describe
from .desk import Desk
from .guards import guard

MOST_BYTES = 2**22


class _Made(msgspec.Struct):
    result: str
    map: str
    decision: Decision


class _Step(msgspec.Struct):
    reader: Text = ""
    seen: int | None = None
    decisions: list[_Made] = []


def create_app(desk: Desk, token: str) -> Flask:
    # Windows takes the types from its registry, where some programs set this one wrongly.
    mimetypes.add_type("text/javascript", ".js")
    app = Flask(__package__, static_url_path=f"/{token}")
    guard(app, token)
    api = f"/{token}/api"

    @app.get(f"/{token}/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get(f"{api}/queue")
    def queue() -> Response:
        return _json(desk.queue())

    @app.get(f"{api}/thumbnails/<name>")
    def thumbnail(name: str) -> Response:
        return send_file(desk.thumbnail(name))

    @app.get(f"{api}/examinations/<key>")
    def examination(key: str) -> Response:
        return _json(desk.sitting(key).show())

    @app.get(f"{api}/examinations/<key>/images/<name>")
    def image(key: str, name: str) -> Response:
        return Response(desk.sitting(key).image(name), mimetype="application/octet-stream")

    @app.post(f"{api}/examinations/<key>/decisions")
    def decide(key: str) -> Response:
        step, sitting = _step(), desk.sitting(key)
        made = [(own.result, own.map, own.decision) for own in step.decisions]
        sitting.decide(made, step.reader.strip() or desk.reader, step.seen)
        return _json(sitting.show())

    @app.post(f"{api}/examinations/<key>/undo")
    def undo(key: str) -> Response:
        sitting = desk.sitting(key)
        undone = sitting.undo(_step().reader.strip() or desk.reader)
        return _json(sitting.show() | {"undone": undone})

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        return _json({"error": error.description}, error.code or 500)

    @app.errorhandler(T1MocoError)
    @app.errorhandler(OSError)
    @app.errorhandler(sqlite3.Error)
    def explain(error: Exception) -> Response:
        status = (
            409 if isinstance(error, Overtaken) else 400 if isinstance(error, InputError) else 500
        )
        return _json({"error": describe(error)}, status)

    return app


def _step() -> _Step:
    try:
        return msgspec.json.decode(request.get_data(), type=_Step)
    except msgspec.DecodeError as error:
        raise InputError(f"this is not a valid decision: {error}") from error


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")
