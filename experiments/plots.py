"""The papers' three plots, from our figures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure as Canvas

from gumption.evaluation.intervals import Figure

Series = Mapping[str, Mapping[int, Figure]]
_SIZE = (8, 3)


def plot_hops(path: Path, counts: Mapping[str, Any]) -> None:
    """Figure 3 of Ji et al., with its two axes as two panels."""
    canvas = Canvas(_SIZE, layout="constrained")
    needed, sizes = canvas.subplots(1, 2)
    needed.bar(counts["hops"], counts["needed"], width=0.6)
    needed.set_ylabel("Explanations that need them (%)")
    sizes.plot(counts["hops"], counts["whole_size"], "o-", label="Whole")
    sizes.plot(counts["hops"], counts["pruned_size"], "s--", label="Pruned")
    sizes.set_ylabel("Concepts in a subgraph")
    sizes.legend()
    for axes in (needed, sizes):
        axes.set(xlabel="Hops", xticks=counts["hops"])
    _save(canvas, path)


def plot_series(path: Path, across: str, panels: Mapping[str, Series]) -> None:
    """A panel for each measure, with each series' values and intervals."""
    canvas = Canvas(_SIZE, layout="constrained")
    row = canvas.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, series) in zip(row, panels.items(), strict=True):
        for (label, points), style in zip(series.items(), ("o-", "s--"), strict=False):
            found = list(points.values())
            spans = [[f.value - f.low for f in found], [f.high - f.value for f in found]]
            values = [figure.value for figure in found]
            axes.errorbar(list(points), values, spans, fmt=style, capsize=3, label=label)
            axes.set(xlabel=across, ylabel=title, xticks=list(points))
        if len(series) > 1:
            axes.legend()
    _save(canvas, path)


def _save(canvas: Canvas, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    canvas.savefig(path, dpi=110)
