"""The bodies of requests and responses, from which the OpenAPI description is made."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from gumption.results import Answer, Check, Explanation, Failure

MAX_ITEMS = 256
# Items are checked later, one by one, so that a bad one does not fail its neighbours.
_AnythingElse = Annotated[Any, Field(description="Anything else gets an error in its place.")]


class Body(BaseModel):
    """An unknown field is refused, since a misspelt one would change the result in silence."""

    model_config = ConfigDict(extra="forbid", strict=True)


class CheckRequest(Body):
    statements: list[SkipValidation[str | _AnythingElse]] = Field(
        max_length=MAX_ITEMS, examples=[["He eats his chips with toothpaste."]]
    )
    threshold: float | None = Field(
        None, ge=0, le=1, description="Text is nonsense below this, in place of the model's own."
    )


class ExplainRequest(CheckRequest):
    force: bool = Field(False, description="Explain even sensible text.")


class Question(Body):
    question: str
    choices: list[str] | None = Field(None, description="2 to 32, or none for yes or no.")


class AnswerRequest(Body):
    questions: list[SkipValidation[Question | str | _AnythingElse]] = Field(
        max_length=MAX_ITEMS,
        examples=[[{"question": "Where is milk kept?", "choices": ["fridge", "oven"]}]],
    )


class Checks(BaseModel):
    results: list[Check | Failure]


class Explanations(BaseModel):
    results: list[Explanation | Failure]


class Answers(BaseModel):
    results: list[Answer | Failure]


class Health(BaseModel):
    status: str


class Refusal(BaseModel):
    error: str


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The description of these refusals, and of those that any request can meet."""
    causes = {
        400: "An unexpected Host header",
        401: "The token is missing or wrong",
        403: "A browser called from another site",
        408: "The request took too long to arrive",
        413: "The request is larger than 1 MB",
        422: "The request is malformed or past a limit",
        503: "The queue is full",
    }
    described: dict[int | str, dict[str, Any]] = {
        status: {"model": Refusal, "description": causes[status]}
        for status in (400, 403, 408, 413, *statuses)
    }
    if 503 in described:
        seconds = {"description": "Seconds", "required": True, "schema": {"type": "integer"}}
        described[503]["headers"] = {"Retry-After": seconds}
    return described
