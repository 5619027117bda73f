"""`/v1/graph`: look-ups in the graph that the server was started with."""

from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Request

from gumption.errors import InputError
from gumption.graph.lookup import MOST_CHARACTERS, MOST_HOPS, Lookup, Neighbors, Paths
from gumption.graph.store import Graph
from gumption.server.refusals import Json
from gumption.server.schema import MAX_ITEMS, Refusal
from gumption.server.service import batcher, chore

Word = Annotated[str, Query(max_length=MOST_CHARACTERS, description="A word or phrase, any form.")]
Relations = Annotated[tuple[str, ...], Query(description="Keep only these relations.")]
Limit = Annotated[int, Query(ge=1, le=MAX_ITEMS)]

_MISSING = {"model": Refusal, "description": "No such concept or relation, or no two concepts"}
router = APIRouter(prefix="/v1/graph", responses={404: _MISSING})


@router.get("/neighbors", response_model=Neighbors)
async def neighbors(
    request: Request,
    word: Word,
    relation: Relations = (),
    direction: Literal["out", "in", "both"] = "both",
    limit: Limit = 20,
) -> Json:
    """The facts about a word: those added first, then the heaviest."""
    return await _look_up(
        request,
        lambda graph: graph.find_neighbors(
            word, relations=relation, direction=direction, limit=limit
        ),
    )


@router.get("/paths", response_model=Paths)
async def paths(
    request: Request,
    start: Word,
    end: Word,
    relation: Relations = (),
    hops: Annotated[int, Query(ge=1, le=MOST_HOPS)] = MOST_HOPS,
    limit: Limit = 10,
) -> Json:
    """The paths between two words: the shortest first, then the heaviest."""
    return await _look_up(
        request,
        lambda graph: graph.find_paths(start, end, relations=relation, hops=hops, limit=limit),
    )


async def _look_up(request: Request, find: Callable[[Graph], Lookup]) -> Json:
    try:
        return await chore(request, lambda: Json(find(batcher(request).engine.graph).to_dict()))
    except InputError as error:  # the numbers are already checked
        raise HTTPException(404, str(error)) from None
