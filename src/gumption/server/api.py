"""`/v1/check`, `/v1/explain` and `/v1/answer`."""

import asyncio

from fastapi import APIRouter, Request
from pydantic import ValidationError

from gumption.results import Failure, Result
from gumption.server import schema
from gumption.server.batching import Task
from gumption.server.refusals import Json, first_fault
from gumption.server.service import run

router = APIRouter(prefix="/v1")


@router.post("/check", response_model=schema.Checks)
async def check(body: schema.CheckRequest, request: Request) -> Json:
    """Say whether each text makes sense."""
    return await _reply(await run(request, Task("check", body.threshold), body.statements))


@router.post("/explain", response_model=schema.Explanations)
async def explain(body: schema.ExplainRequest, request: Request) -> Json:
    """Check each text, and explain those that are nonsense, with the graph paths behind that."""
    task = Task("explain", body.threshold, body.force)
    return await _reply(await run(request, task, body.statements))


@router.post("/answer", response_model=schema.Answers)
async def answer(body: schema.AnswerRequest, request: Request) -> Json:
    """Answer each question with one of its choices, or with yes or no."""
    return await _reply(await answers(body, request))


async def answers(body: schema.AnswerRequest, request: Request) -> list[Result]:
    """The engine would pass over a misspelt "choices", and answer yes or no."""
    asked: list[object] = []
    faults: dict[int, Result] = {}
    for row, item in enumerate(body.questions, 1):
        try:
            known = isinstance(item, dict | schema.Question)
            asked.append(schema.Question.model_validate(item).model_dump() if known else item)
        except ValidationError as error:
            faults[row] = Failure(str(row), f"row {row}: {first_fault(error.errors())}")
            asked.append(None)
    results = await run(request, Task("answer"), asked)
    return [faults.get(row, result) for row, result in enumerate(results, 1)]


async def _reply(results: list[Result]) -> Json:
    """In a thread, as many results would hold up the event loop."""
    return await asyncio.to_thread(lambda: Json({"results": [each.to_dict() for each in results]}))
