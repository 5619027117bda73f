"""Every refusal is `{"error": "one line that names the cause"}`. None is logged."""

import json
import logging
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException as AnyHTTPException

from gumption.errors import InputError

_log = logging.getLogger(__name__)


class Json(Response):
    """Written as the command line's `--json` writes it."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


class Busy(HTTPException):
    def __init__(self, cause: str, seconds: int) -> None:
        super().__init__(503, f"{cause}; try again in {seconds} s", {"Retry-After": str(seconds)})


def log_crash(error: BaseException) -> str:
    """Log where a fault arose, but not its message, which may quote a statement."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    _log.error("%s%s (its message is withheld)", frames, type(error).__name__)
    return f"the server failed with {type(error).__name__}"


def first_fault(errors: Sequence[Mapping[str, Any]]) -> str:
    """One of pydantic's errors, as a line. A misspelt field says more than the missing one."""
    error = min(errors, key=lambda each: each["type"] != "extra_forbidden")
    if error["type"] == "json_invalid":
        return f"the body is not JSON: {error['ctx']['error']} at character {error['loc'][1]}"
    where = ".".join(str(part)[:40] for part in error["loc"] if part not in ("body", "query"))
    if error["type"] == "extra_forbidden":
        return f"there is no field '{where}'"
    if not where:
        return "the body must be a JSON object, sent with Content-Type: application/json"
    return f"{where}: {error['msg']}"


def refusal(error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return Json({"error": first_fault(error.errors())}, 422)
    if isinstance(error, InputError):
        return Json({"error": str(error)}, 422)
    if not isinstance(error, AnyHTTPException):
        return Json({"error": log_crash(error)}, 500)
    if isinstance(error.__cause__, ValueError | RecursionError):  # FastAPI could not decode it
        return Json({"error": "the body is not JSON in UTF-8, or is nested too deeply"}, 422)
    return Json({"error": error.detail}, error.status_code, error.headers)


async def refuse(request: Request, error: Exception) -> Response:
    return refusal(error)
