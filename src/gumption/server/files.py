"""The page's file drop: send a file, ask for its rows a few at a time, and download the table."""

import asyncio
import secrets
from itertools import accumulate
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response

from gumption.data.inputs import Item, Reading
from gumption.drawing.phrases import percent
from gumption.errors import InputError
from gumption.jobs.tasks import Kind, Task
from gumption.results import Answer, Check, Explanation, Failure, Result
from gumption.server.guards import MAX_BYTES
from gumption.server.refusals import Json
from gumption.server.service import chore, run
from gumption.server.uploads import TooLarge, Upload, read_upload
from gumption.tables import Source

_STEP = 64  # rows in one request
_MOST_HELD, _HELD_SECONDS = 8, 3600
Suffix = Annotated[str, Query(pattern=r"^(\.[a-z0-9]{1,10}){0,2}$")]
router = APIRouter(prefix="/page/files", include_in_schema=False)


class Held:
    """The latest uploads, in memory alone, under keys that cannot be guessed."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[Upload, asyncio.TimerHandle]] = {}

    def keep(self, key: str, upload: Upload) -> None:
        timer = asyncio.get_running_loop().call_later(_HELD_SECONDS, self.drop, key)
        self._held[key] = upload, timer
        if len(self._held) > _MOST_HELD:
            self.drop(next(iter(self._held)))

    def drop(self, key: str) -> Upload:
        if key not in self._held:
            raise HTTPException(404, "the server no longer holds this file: run it again")
        upload, timer = self._held.pop(key)
        timer.cancel()
        return upload

    def use(self, key: str) -> Upload:
        self.keep(key, upload := self.drop(key))
        return upload


def _held(request: Request) -> Held:
    held: Held = request.app.state.held
    return held


@router.post("")
async def send(
    request: Request, job: Kind, suffix: Suffix = "", column: str = "", sheet: str = ""
) -> Json:
    source = Source(f"upload{suffix}", await request.body())
    reading = Reading(column.strip() or None, sheet.strip() or None)
    try:
        upload = await chore(request, lambda: read_upload(source, Task(job), reading))
    except InputError as error:
        cause = str(error).replace(source.name, "the file", 1)
        cause = cause.replace("--column", "the Column field").replace("--sheet", "the Sheet field")
        raise HTTPException(413 if isinstance(error, TooLarge) else 422, cause) from None
    _held(request).keep(key := secrets.token_urlsafe(), upload)
    return Json({"id": key, "total": len(upload.items), "suffix": upload.suffix})


@router.post("/{key}/rows")
async def rows(request: Request, key: str, start: Annotated[int, Query(ge=0)]) -> Json:
    """Asking again for the same `start` is harmless, so a lost reply loses and doubles nothing."""
    upload = _held(request).use(key)
    if start > len(upload.results):
        raise InputError(f"start must be at most {len(upload.results)}")
    items = upload.items[start : start + _STEP]
    sizes = accumulate(sum(map(len, item.texts)) for item in items)
    items = items[: max(1, sum(size <= MAX_BYTES for size in sizes))]
    results = await run(request, upload.task, items)
    upload.results[start : start + len(items)] = results
    return Json({"rows": list(map(_shown, items, results))})


@router.get("/{key}/table")
async def table(request: Request, key: str) -> Response:
    upload = _held(request).use(key)
    if len(upload.results) < len(upload.items):
        raise HTTPException(409, "the file is not finished")
    return Response(await chore(request, upload.download), media_type="application/octet-stream")


@router.delete("/{key}", status_code=204)
async def forget(request: Request, key: str) -> None:
    _held(request).drop(key)


def _shown(item: Item, result: Result) -> dict[str, Any]:
    """A row of the page's table."""
    row = {"row": item.number, "text": " ".join(item.texts)}
    if isinstance(result, Failure):
        return row | {"label": "error", "share": None, "note": result.error.partition(": ")[2]}
    if isinstance(result, Answer):
        share = result.probabilities[result.answer]
        row |= {"label": "", "note": result.answer, "choices": item.choices}
    else:
        assert isinstance(result, Check)
        share = result.plausibility
        why = result.explanation if isinstance(result, Explanation) else None
        row |= {"label": result.verdict, "note": why or ""}
    return row | {"share": share, "percent": percent(share)}
