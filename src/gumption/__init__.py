"""Check whether a statement makes sense, explain why not, and answer commonsense questions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gumption.engine import Gumption
from gumption.errors import GumptionError, InputError
from gumption.results import Answer, Check, Explanation, Failure

if TYPE_CHECKING:
    from gumption.evaluation.run import evaluate
    from gumption.evaluation.scoring import score
    from gumption.graph.catalog import open_graph
    from gumption.jobs.frames import annotate
    from gumption.training.run import train

__all__ = [
    "Answer", "Check", "Explanation", "Failure", "Gumption", "GumptionError", "InputError",
    "annotate", "answer", "check", "evaluate", "explain", "open_graph", "score", "train",
]  # fmt: skip

_default = Gumption()
answer, check, explain = _default.answer, _default.check, _default.explain

_LAZY = {
    "annotate": "gumption.jobs.frames",
    "evaluate": "gumption.evaluation.run",
    "open_graph": "gumption.graph.catalog",
    "score": "gumption.evaluation.scoring",
    "train": "gumption.training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'gumption' has no attribute '{name}'")
    return getattr(import_module(_LAZY[name]), name)
