"""Reports as lines for a terminal."""

from collections.abc import Sequence

from gumption.drawing.text import printable
from gumption.evaluation.intervals import Difference, Figure
from gumption.evaluation.report import Comparison, Report
from gumption.evaluation.sheets import ERRORS
from gumption.evaluation.tally import Tally

_LISTED = 10


def describe_report(report: Report) -> str:
    """The figures with their intervals and settings, then any comparison, then the notes."""
    lines = [f"{report.data}: {report.items:,} items"]
    if report.baseline:
        trivial = report.baseline.metrics
        rows = [
            (
                name,
                _figure(figure, report.contamination),
                f"{trivial[name].value:.2f}" if name in trivial else "",
                figure.signature,
            )
            for name, figure in report.metrics.items()
        ]
        lines += columns([("metric", "% [95% interval]", report.baseline.name, "settings"), *rows])
    if report.contamination:
        lines.append(f"* Contaminated: {report.contamination}.")
    if report.against:
        lines += ["", *_comparison(report.against, report.contamination)]
    return "\n".join(map(printable, [*lines, *report.notes]))


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows of cells, aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _figure(figure: Figure, contamination: str | None) -> str:
    form = "+.2f" if isinstance(figure, Difference) else ".2f"
    mark = " *" if contamination else ""
    return f"{figure.value:{form}} [{figure.low:{form}}, {figure.high:{form}}]{mark}"


def _comparison(other: Comparison, contamination: str | None) -> list[str]:
    rows = [
        (
            name,
            _figure(other.metrics[name], other.contamination),
            _figure(gain, contamination or other.contamination),
            f"{gain.p:.4f}",
            "inside the noise" if gain.inside_noise else "",
        )
        for name, gain in other.differences.items()
    ]
    lines = [f"Against {other.name}", *columns([("metric", "other", "difference", "p", ""), *rows])]
    if other.contamination:
        lines.append(f"* The other is contaminated: {other.contamination}.")
    count = len(other.disagreements)
    more = f" These are the first {_LISTED}; --json lists all." if count > _LISTED else ""
    lines += ["", f"Items on which they differ: {count:,}.{more}"]
    for each in other.disagreements[:_LISTED]:
        lines += [f"{each.id}. {each.text}", f"  this:   {each.prediction}"]
        lines += [f"  other:  {each.other}", f"  wanted: {' | '.join(each.wanted)}"]
    return lines


def describe_tally(found: Tally) -> str:
    """The first system's wins and losses, then both systems' errors."""
    votes = [("criterion", "win %", "tie %", "lose %", "items won:lost", "p", "kappa", "blank")]
    for name, own in found.criteria.items():
        win, tie, lose = (f"{share:.1f}" for share in (own.win, own.tie, own.lose))
        kappa = "undefined" if own.kappa is None else f"{own.kappa:.3f}"
        items = f"{own.items_won}:{own.items_lost}"
        votes.append((name, win, tie, lose, items, f"{own.p:.3g}", kappa, str(own.blank)))
    errors = [("system", "failed items", *(f"{error} %" for error in ERRORS))] + [
        (own.system, str(own.failed), *(f"{share:.1f}" for share in own.types.values()))
        for own in found.errors
    ]
    title = f"{' against '.join(found.systems)}. Judges: {found.judges}"
    return "\n".join(map(printable, [title, *columns(votes), "", *columns(errors)]))
