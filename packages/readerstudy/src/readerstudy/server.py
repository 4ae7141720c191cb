"""The web app. A secret in the path stands for a reader or the organiser; anything else is not found."""

import hashlib
import secrets
import sqlite3
from collections.abc import Mapping
from importlib.resources import files

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import ValidationError
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from radcore import InputError
from readerstudy.progress import progress_page
from readerstudy.sitting import OutOfTurnError, Sitting, Submission

MAX_BODY_BYTES = 100_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


def links(sitting: Sitting, base: str) -> tuple[dict[str, str], str]:
    """Each reader's link, and the organiser's."""
    base, enrolment = base.rstrip("/"), sitting.enrolment
    readers = {reader: f"{base}/read/{token}/" for reader, token in enrolment.tokens.items()}
    return readers, f"{base}/progress/{enrolment.organiser_token}"


def make_app(sitting: Sitting) -> ASGIApp:
    app = FastAPI(openapi_url=None)
    _add_viewer(app)
    readers = {_digest(token): reader for reader, token in sitting.enrolment.tokens.items()}

    @app.get("/read/{token}/")
    async def viewer(token: str) -> Response:
        _reader(readers, token)
        return _static("viewer.html")

    @app.get("/read/{token}/state")
    async def state(token: str) -> Response:
        return JSONResponse(sitting.view(_reader(readers, token)))

    @app.get("/read/{token}/pictures/{number:int}/{role}")
    async def picture(token: str, number: int, role: str) -> Response:
        if not (file := sitting.picture(_reader(readers, token), number, role)):
            raise HTTPException(404)
        return Response(file.read_bytes(), media_type="image/png")  # a file response would tell the file's date

    @app.post("/read/{token}/answer")
    async def answer(token: str, request: Request) -> Response:
        reader = _reader(readers, token)
        await _submit(sitting, reader, await _body(request))
        return JSONResponse(sitting.view(reader))

    @app.get("/progress/{token}")
    def progress(token: str) -> Response:
        if not secrets.compare_digest(token.encode(), sitting.enrolment.organiser_token.encode()):
            raise HTTPException(404)
        return HTMLResponse(progress_page(sitting))

    return _with_headers(app)


def _add_viewer(app: FastAPI) -> None:
    @app.get("/")
    async def home() -> Response:
        return Response("This is a reader study. Open the private link that you were sent.", media_type="text/plain")

    @app.get("/static/{name}")
    async def static(name: str) -> Response:
        return _static(name)


def _static(name: str) -> Response:
    for file in (files("readerstudy") / "static").iterdir():
        if file.name == name:
            return Response(file.read_bytes(), media_type=_TYPES[name.rpartition(".")[2]])
    raise HTTPException(404)


def _reader(readers: Mapping[bytes, str], token: str) -> str:
    if (reader := readers.get(_digest(token))) is None:
        raise HTTPException(404, "This link is not valid. Check that it was copied whole.")
    return reader


def _digest(token: str) -> bytes:
    """Looking up a digest takes no longer for a nearly right token."""
    return hashlib.sha256(token.encode()).digest()


async def _body(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"An answer may have {MAX_BODY_BYTES:,} bytes.")
    return body


async def _submit(sitting: Sitting, reader: str, body: bytes) -> None:
    try:
        await run_in_threadpool(sitting.submit, reader, Submission.model_validate_json(body))
    except ValidationError as error:
        fault = error.errors()[0]
        raise HTTPException(422, f"{'.'.join(map(str, fault['loc'])) or 'The answer'}: {fault['msg']}.") from error
    except InputError as error:
        raise HTTPException(422, str(error)) from error
    except OutOfTurnError as error:
        raise HTTPException(409, str(error)) from error
    except sqlite3.Error as error:
        raise HTTPException(503, f"The server could not save it ({error}). Please tell the organiser.") from error


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        async def add(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await app(scope, receive, add)

    return wrapped
