"""Figures as Markdown cells, and as sentences that claim no more than the figures show."""

from collections.abc import Iterable, Sequence

from gumption.evaluation.intervals import Difference, Figure

NOT_RUN = "not run"
METRICS = {
    "bleu3": "BLEU-3", "bleu4": "BLEU-4", "rouge2": "ROUGE-2", "rougeL": "ROUGE-L",
    "meteor": "METEOR", "concept_f1": "Concept F1", "echo_rate": "Echoes", "accuracy": "accuracy",
}  # fmt: skip


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def cell(figure: Figure | None) -> str:
    """A value and its interval. A difference is signed, and says if it is inside the noise."""
    if figure is None:
        return NOT_RUN
    form = "+.1f" if isinstance(figure, Difference) else ".1f"
    text = f"{figure.value:{form}} [{figure.low:{form}}, {figure.high:{form}}]"
    return f"{text}, noise" if isinstance(figure, Difference) and figure.inside_noise else text


def finding(subject: str, metric: str, gain: Difference | None) -> str:
    """A list item on what `subject`, such as a component, does to a metric."""
    if gain is None:
        return f"- {subject}, {METRICS[metric]}: {NOT_RUN}."
    if gain.value > 0:
        verdict = "the gain is inside the noise" if gain.inside_noise else "it helps"
    elif gain.inside_noise:
        verdict = "it shows no gain, and the difference is inside the noise"
    else:
        verdict = "it does not help, and scores lower"
    size = f"{gain.value:+.1f} [{gain.low:+.1f}, {gain.high:+.1f}], p = {gain.p:.2g}"
    return f"- {subject}, {METRICS[metric]}: {verdict} ({size})."


def target(subject: str, metric: str, ours: Figure | None, theirs: float) -> str:
    """A list item on whether a paper's figure was reached."""
    if ours is None:
        verdict = NOT_RUN
    elif theirs > ours.high:
        verdict = f"not reached. Ours is {cell(ours)}"
    elif theirs < ours.low:
        verdict = f"passed. Ours is {cell(ours)}"
    else:
        verdict = f"inside our interval, {cell(ours)}"
    return f"- The paper's {theirs} {METRICS[metric]} {subject}: {verdict}."
