"""Serve a project on the loopback address."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import uvicorn

from speckseg.app.guard import Tokens
from speckseg.app.routes import create_app
from speckseg.core.errors import InputError
from speckseg.labelling.project import Project

_LOOPBACK = "127.0.0.1"
_CLOSING_S = 2


@dataclass(frozen=True)
class Served:
    port: int
    tokens: Tokens
    thread: threading.Thread

    def address(self, token: str | None = None) -> str:
        """The token stands after the #, which a browser never sends, so it reaches no log."""
        return f"http://{_LOOPBACK}:{self.port}/#token={token or self.tokens.lasting}"


@contextmanager
def serving(project: Project, port: int = 0) -> Iterator[Served]:
    """In a thread of its own, so that it also runs from a notebook. Port 0 is any free one."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"The port {port} cannot be used ({error}). Choose another, or leave --port out.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each answer waits 40 ms behind its header.
    tokens = Tokens()
    config = uvicorn.Config(
        create_app(project, tokens),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_graceful_shutdown=_CLOSING_S,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    with listener:
        served = Served(listener.getsockname()[1], tokens, thread)
        thread.start()
        try:
            yield served
        finally:
            server.should_exit = True
            thread.join()
