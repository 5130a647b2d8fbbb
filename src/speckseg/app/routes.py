"""The server's routes. A case is named by its number, so no request can name a file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PositiveInt, StringConstraints, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from speckseg.app.guard import TOKEN_PATH, Guard, Tokens
from speckseg.app.messages import (
    Json,
    history_message,
    image_message,
    predicted_marks,
    progress_message,
    project_message,
    view_message,
)
from speckseg.core.errors import InputError, validation_text
from speckseg.labelling.classes import Colour
from speckseg.labelling.edits import Edit, Index
from speckseg.labelling.open_case import ConflictError
from speckseg.labelling.project import Project

_PAGE_FOLDER = Path(__file__).with_name("page")
_MAX_REQUEST_BYTES = 2**20
_DRAFT_WAIT_S = 0.5  # A browser has few connections, so none is held for long.
_MAX_BUDGET_S = 24 * 3600


class _Nothing(BaseModel):
    pass


class _Progress(BaseModel):
    stamp: str = ""


class _OfCase(BaseModel):
    case: Index


class _OfView(_OfCase):
    draft: Index | None = None


class _Editing(_OfView):
    changes: Index
    edit: Edit


class _Tile(_OfCase):
    channels: list[Index] = Field(min_length=1, max_length=3)
    axis: Literal[0, 1, 2]
    index: Index
    top: Index
    left: Index
    side: int = Field(ge=1, le=1024)
    step: int = Field(ge=1, le=1024)


class _Class(BaseModel):
    number: PositiveInt
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]
    colour: Colour | None = None


class _Training(BaseModel):
    budget_s: float = Field(gt=0, le=_MAX_BUDGET_S)
    afresh: bool = False


def create_app(project: Project, tokens: Tokens) -> Starlette:
    def visit(asked: _OfCase) -> Json:
        case = project.visit(asked.case)
        return {"image": image_message(project, case), "view": view_message(case, case.first_view(), ())}

    def view(asked: _OfView) -> Json:
        case = project.open(asked.case)
        return view_message(case, case.view(asked.draft), ())

    def edit(asked: _Editing) -> Json:
        case = project.open(asked.case)
        shown = case.view(asked.draft)
        known = {mark.key for mark in (*shown.marks, *predicted_marks(shown))}
        return view_message(case, project.edit(asked.case, asked.edit, asked.changes, asked.draft), known)

    def draft(asked: _OfCase) -> Json:
        is_ready = project.drafting.is_ready(asked.case, _DRAFT_WAIT_S)
        return {"isReady": is_ready, "draft": project.open(asked.case).latest_draft}

    def tile(asked: _Tile) -> bytes:
        return project.open(asked.case).display.tile(**asked.model_dump(exclude={"case"})).tobytes()

    routes = [
        _route(TOKEN_PATH, _Nothing, lambda _: {"token": tokens.lasting}),
        _route("/api/project", _Nothing, lambda _: project_message(project)),
        _route("/api/progress", _Progress, lambda asked: progress_message(project, asked.stamp)),
        _route("/api/class", _Class, lambda asked: project.change_class(asked.number, asked.name, asked.colour)),
        _route("/api/train", _Training, lambda asked: project.train(asked.budget_s, asked.afresh)),
        _route("/api/stop", _Nothing, lambda _: project.training.stop()),
        _route("/api/offer", _OfCase, lambda asked: {"case": project.offer(asked.case)}),
        _route("/api/visit", _OfCase, visit),
        _route("/api/view", _OfView, view),
        _route("/api/tile", _Tile, tile),
        _route("/api/edit", _Editing, edit),
        _route("/api/draft", _OfCase, draft),
        _route("/api/prepare", _OfCase, lambda asked: project.drafting.work_ahead(asked.case)),
        _route("/api/history", _OfCase, lambda asked: history_message(project.open(asked.case))),
        Mount("/", _Page(directory=_PAGE_FOLDER, html=True)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(Guard, tokens)], max_body_size=_MAX_REQUEST_BYTES)


class _Page(StaticFiles):
    def file_response(self, full_path: Any, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(full_path, *arguments, **options)
        if str(full_path).endswith(".js"):  # Windows may list it as plain text, which a browser will not run.
            response.headers["Content-Type"] = "text/javascript"
        return response


def _route[Asked: BaseModel](path: str, shape: type[Asked], handle: Callable[[Asked], Json | bytes | None]) -> Route:
    def answer(body: bytes) -> Response:
        try:
            asked = shape.model_validate_json(body)
        except ValidationError as error:
            return _json({"message": f"The request is faulty ({validation_text(error)})."}, 422)
        try:
            content = handle(asked)
        except InputError as error:
            return _json({"message": str(error)}, 409 if isinstance(error, ConflictError) else 400)
        except OSError as error:
            return _json({"message": str(error)}, 507)
        return (
            Response(content, media_type="application/octet-stream") if isinstance(content, bytes) else _json(content)
        )

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(answer, await request.body())

    return Route(path, endpoint, methods=["POST"])


def _json(content: Json | None, status: int = 200) -> Response:
    """In ASCII, since a file's name need not be valid text."""
    return Response(json.dumps(content or {}, separators=(",", ":")), status, media_type="application/json")
