"""The page, and the drawings that it asks for."""

import asyncio
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from gumption.data.inputs import Item
from gumption.drawing.cards import card, stylesheet
from gumption.errors import InputError
from gumption.jobs.tasks import Task
from gumption.results import Failure
from gumption.server import schema
from gumption.server.api import questions, statements
from gumption.server.refusals import Json
from gumption.server.service import run

STATIC = Path(__file__).with_name("static")
# Windows takes a file's type from its registry, where that of scripts is often wrong.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
router = APIRouter(include_in_schema=False)


@router.get("/")
async def index() -> Response:
    return FileResponse(STATIC / "index.html")


@router.get("/static/{name}")
async def static(name: str) -> Response:
    if name == "cards.css":
        return Response(stylesheet(), media_type="text/css")
    for path in STATIC.iterdir():
        if path.name == name:
            return FileResponse(path, media_type=_TYPES.get(path.suffix))
    return Json({"error": "Not Found"}, 404)


@router.post("/page/explain")
async def explain(body: schema.ExplainRequest, request: Request) -> Json:
    task = Task("explain", body.force, body.threshold)
    return await _draw(request, task, statements(body.statements))


@router.post("/page/answer")
async def answer(body: schema.AnswerRequest, request: Request) -> Json:
    return await _draw(request, Task("answer"), questions(body.questions))


async def _draw(request: Request, task: Task, items: list[Item]) -> Json:
    if len(items) != 1:
        raise InputError(f"the page draws one result at a time, not {len(items)}")
    (result,) = await run(request, task, items)
    if isinstance(result, Failure):
        raise InputError(result.error.removeprefix("row 1: "))
    return await asyncio.to_thread(lambda: Json({"html": card(result), **result.to_dict()}))
