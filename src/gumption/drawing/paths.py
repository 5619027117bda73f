"""The paths to one bridge concept, as SVG.

Each path has a lane, and paths share their boxes for as long as they start alike. So no lines
cross, and no labels meet. `along` runs from the statement's words to the bridge concept, rightwards
or on a narrow screen downwards. `across` runs over the lanes.
"""

import textwrap
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import mean

from gumption.drawing.markup import Markup, tag
from gumption.drawing.phrases import fact_phrase, relation_phrase
from gumption.drawing.text import walk
from gumption.results import BridgeConcept, Edge

_LETTER, _SMALL_LETTER, _LINE = 8.4, 6.2, 16  # no font is known here, so these are generous
_BEND, _ARROW = 30, 9
_WIDTH, _NARROW_WIDTH = 742, 330


@dataclass(frozen=True)
class Stop:
    """A concept, as reached by these facts. All paths end at the one stop with `via` of None."""

    concept: str
    via: tuple[Edge, ...] | None


def draw_paths(bridge: BridgeConcept, downwards: bool) -> Markup:
    """A line is as heavy as its fact's score, and its arrow runs from head to tail."""
    stops, links = _lanes(bridge)
    sheet = _Sheet(stops, links, len(bridge.paths), downwards)
    width, height = sheet.point(sheet.length, sheet.breadth)
    told = "; ".join(", ".join(map(fact_phrase, path.edges)) for path in bridge.paths)
    return tag(
        "svg", "g-paths " + ("g-down" if downwards else "g-across"),
        *(sheet.link(*link, lane) for link, lane in links.items()),
        *map(sheet.box, stops),
        viewBox=f"0 0 {width:.0f} {height:.0f}", width=width, role="img", aria_label=told,
    )  # fmt: skip


Link = tuple[Stop, Edge, Stop]


def _lanes(bridge: BridgeConcept) -> tuple[dict[Stop, float], dict[Link, float]]:
    """Each stop and link lies in the middle of the lanes of the paths through it."""
    routes, seen = [], dict[Stop, int]()
    for path in bridge.paths:
        *before, end = walk(path, bridge.concept)
        route = [Stop(concept, path.edges[:step]) for step, concept in enumerate(before)]
        order = [seen.setdefault(stop, len(seen)) for stop in route]
        routes.append((order, [*route, Stop(end, None)], path.edges))
    stops: dict[Stop, list[int]] = defaultdict(list)
    links: dict[Link, list[int]] = defaultdict(list)
    for lane, (_, route, edges) in enumerate(sorted(routes, key=lambda each: each[0])):
        for stop in route:
            stops[stop].append(lane)
        for (start, stop), edge in zip(pairwise(route), edges, strict=True):
            links[start, edge, stop].append(lane)
    return {s: mean(own) for s, own in stops.items()}, {k: mean(own) for k, own in links.items()}


class _Sheet:
    """Turns stops and lanes into places."""

    def __init__(
        self, stops: dict[Stop, float], links: dict[Link, float], lanes: int, downwards: bool
    ) -> None:
        self._stops, self._downwards = stops, downwards
        self._steps = max(len(stop.via or ()) for stop in stops) + 1
        crowded = (lanes if downwards else self._steps) > 2
        self._letters = 10 if crowded else 16
        depths = [0.0] * (self._steps + 1)
        for stop in stops:
            depths[self._step(stop)] = max(depths[self._step(stop)], self._size(stop)[0])
        labels = [self._label(edge) for _, edge, _ in links]
        broadest = max(self._size(stop)[1] for stop in stops)
        if downwards:
            self._lane = max(_NARROW_WIDTH / lanes, broadest + 4)
            gap: float = 2 * _BEND + 28 + _LINE * max(map(len, labels))
        else:
            self._lane = broadest + 22
            widest = max(len(line) for label in labels for line in label) * _SMALL_LETTER
            gap = max(2 * _BEND + widest, (_WIDTH - 4 - sum(depths)) / self._steps)
        starts = list(accumulate((depth + gap for depth in depths), initial=2.0))
        self._columns = [(at, at + depth) for at, depth in zip(starts, depths, strict=False)]
        self.length, self.breadth = self._columns[-1][1] + 2, self._lane * lanes

    def point(self, along: float, across: float) -> tuple[float, float]:
        return (across, along) if self._downwards else (along, across)

    def box(self, stop: Stop) -> Markup:
        first, last = self._columns[self._step(stop)]
        x, y = self.point((first + last) / 2, self._middle(self._stops[stop]))
        width, height = self.point(last - first, self._size(stop)[1])
        kind = "g-bridge" if stop.via is None else "g-step" if stop.via else "g-source"
        return tag(
            "g", kind,
            tag("title", "", stop.concept),
            tag("rect", x=x - width / 2, y=y - height / 2, width=width, height=height, rx=9),
            *_text(_wrap(stop.concept, self._letters), x, y),
        )  # fmt: skip

    def link(self, start: Stop, edge: Edge, end: Stop, lane: float) -> Markup:
        first, last = self._columns[self._step(start)][1] + 2, self._columns[self._step(end)][0] - 2
        own, label, weight = self._middle(lane), self._label(edge), 1 + 4 * edge.score
        # Lines that share a box leave it a little apart, so that each keeps its own arrow.
        spread = 22 if self._downwards else 10
        leaves, arrives = (
            self._middle(self._stops[stop]) + (lane - self._stops[stop]) * spread
            for stop in (start, end)
        )
        if edge.head == start.concept:
            arrow = self._arrow(last, last - _ARROW, arrives, weight)
            last -= _ARROW - 1
        else:
            arrow = self._arrow(first, first + _ARROW, leaves, weight)
            first += _ARROW - 1
        middle = (first + last) / 2
        if self._downwards:  # the label interrupts the line
            room, place = _LINE * len(label) / 2 + 3, self.point(middle, own)
        else:
            room, place = 0, self.point(middle, own - 4 - _LINE * len(label) / 2)
        bend = min(middle - room - first, max(_BEND, (last - first) / 4))
        line = (
            f"M{self._at(first, leaves)}{self._curve(first, leaves, first + bend, own)}"
            f"L{self._at(middle - room, own)}M{self._at(middle + room, own)}"
            f"L{self._at(last - bend, own)}{self._curve(last - bend, own, last, arrives)}"
        )
        return tag(
            "g", "g-fact",
            tag("title", "", f"{edge.head} {edge.relation} {edge.tail}: score {edge.score:.2f}"),
            tag("path", d=line, stroke_width=weight), arrow, *_text(label, *place),
        )  # fmt: skip

    def _arrow(self, tip: float, base: float, across: float, weight: float) -> Markup:
        corners = [(tip, across), (base, across - 3 - weight / 2), (base, across + 3 + weight / 2)]
        return tag("polygon", points=" ".join(self._at(*corner) for corner in corners))

    def _curve(self, along: float, across: float, to_along: float, to_across: float) -> str:
        half = (along + to_along) / 2
        points = [(half, across), (half, to_across), (to_along, to_across)]
        return "C" + " ".join(self._at(*point) for point in points)

    def _at(self, along: float, across: float) -> str:
        return "{:.1f},{:.1f}".format(*self.point(along, across))

    def _middle(self, lane: float) -> float:
        return (lane + 0.5) * self._lane

    def _step(self, stop: Stop) -> int:
        return self._steps if stop.via is None else len(stop.via)

    def _size(self, stop: Stop) -> tuple[float, float]:
        """Along and across."""
        lines = _wrap(stop.concept, self._letters)
        width = max(map(len, lines)) * _LETTER + (18 if self._downwards else 26)
        return self.point(max(width, 84), 18 + _LINE * len(lines))

    def _label(self, edge: Edge) -> list[str]:
        return _wrap(relation_phrase(edge.relation), self._letters + 5, 2)


def _wrap(text: str, letters: int, lines: int = 3) -> list[str]:
    """A word that is only a little too long stays whole."""
    letters = min(max([letters, *map(len, text.split())]), letters + 3)
    return textwrap.wrap(text, letters, max_lines=lines, placeholder="…") or [""]


def _text(lines: list[str], x: float, y: float) -> list[Markup]:
    top = y - _LINE * (len(lines) - 1) / 2
    return [tag("text", "", line, x=x, y=top + _LINE * row) for row, line in enumerate(lines)]
