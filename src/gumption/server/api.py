"""`/v1/check`, `/v1/explain` and `/v1/answer`."""

import asyncio
from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Request
from pydantic import ValidationError

from gumption.data.inputs import Item
from gumption.jobs.tasks import Task
from gumption.results import Result
from gumption.server import schema
from gumption.server.refusals import Json, first_fault
from gumption.server.service import run

router = APIRouter(prefix="/v1")


@router.post("/check", response_model=schema.Checks)
async def check(body: schema.CheckRequest, request: Request) -> Json:
    """Say whether each text makes sense."""
    task = Task("check", threshold=body.threshold)
    return await _reply(await run(request, task, statements(body.statements)))


@router.post("/explain", response_model=schema.Explanations)
async def explain(body: schema.ExplainRequest, request: Request) -> Json:
    """Check each text, and explain those that are nonsense, with the graph paths behind that."""
    task = Task("explain", body.force, body.threshold)
    return await _reply(await run(request, task, statements(body.statements)))


@router.post("/answer", response_model=schema.Answers)
async def answer(body: schema.AnswerRequest, request: Request) -> Json:
    """Answer each question with one of its choices, or with yes or no."""
    return await _reply(await run(request, Task("answer"), questions(body.questions)))


def statements(given: Sequence[Any]) -> list[Item]:
    """The engine says what is wrong with any that is not text."""
    return [Item(row, str(row), [each]) for row, each in enumerate(given, 1)]


def questions(given: Sequence[Any]) -> list[Item]:
    return [_question(row, each) for row, each in enumerate(given, 1)]


def _question(row: int, given: Any) -> Item:
    if not isinstance(given, dict):
        return Item(row, str(row), [given])
    try:
        asked = schema.Question.model_validate(given)
    except ValidationError as error:
        return Item(row, str(row), error=first_fault(error.errors()))
    return Item(row, str(row), [asked.question], asked.choices or ())


async def _reply(results: list[Result]) -> Json:
    """In a thread, as many results would hold up the event loop."""
    return await asyncio.to_thread(lambda: Json({"results": [each.to_dict() for each in results]}))
