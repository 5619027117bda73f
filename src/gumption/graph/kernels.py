"""Graph walks, compiled by numba. Import this lazily: numba is slow to load."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]
_ADDED = 1 << 30  # more visits than any concept gets


@njit(cache=True, nogil=True)
def expand(
    starts: Array, neighbors: Array, codes: Array, merged: Array, allowed: Array,
    added: Array, sources: Array, hops: int, breadth: int,
) -> Array:  # fmt: skip
    """The sources, then at each hop the `breadth` unseen concepts that most members touch.

    Concepts that one of the `added` edges ties to a member go ahead of all the others.
    """
    visits = np.zeros(len(allowed), np.int32)  # -1 for members
    candidates = np.empty(len(allowed) + 1, np.int32)
    members = np.empty(min(len(allowed), len(sources) + hops * breadth), np.int32)
    size, counted, waiting = len(sources), 0, 0
    members[:size] = sources
    visits[sources] = -1
    for _ in range(hops):
        for concept in members[counted:size]:
            previous = -1
            for edge in range(starts[concept], starts[concept + 1]):
                other = neighbors[edge]
                if other == previous or visits[other] < 0 or not allowed[other]:
                    continue
                if merged[codes[edge]] >= 0:
                    previous = other
                    candidates[waiting] = other
                    waiting += visits[other] == 0
                    visits[other] += 1
            first = np.searchsorted(added, starts[concept])
            for edge in added[first : np.searchsorted(added, starts[concept + 1])]:
                if visits[neighbors[edge]] > 0 and merged[codes[edge]] >= 0:
                    visits[neighbors[edge]] |= _ADDED
        counted = size
        # Most visits first, then lowest number, as one sortable key.
        keys = candidates[:waiting] - (visits[candidates[:waiting]].astype(np.int64) << 32)
        if waiting > breadth:
            keys = np.partition(keys, breadth)
        taken = min(breadth, waiting)
        members[size : size + taken] = np.sort(keys[:taken]) & 0xFFFFFFFF
        visits[members[size : size + taken]] = -1
        candidates[: waiting - taken] = keys[taken:] & 0xFFFFFFFF
        size, waiting = size + taken, waiting - taken
    return members[:size]


@njit(cache=True, nogil=True)
def induce(
    starts: Array, neighbors: Array, codes: Array, merged: Array, members: Array
) -> tuple[Array, Array, Array]:
    """The edges among `members`: each member's offset, and each edge's tail and stored edge."""
    place = np.zeros(len(starts) - 1, np.int32)  # counted from 1
    place[members] = np.arange(1, len(members) + 1)
    room = (starts[members + 1] - starts[members]).sum() + 1
    tails, edges = np.empty(room, np.int32), np.empty(room, np.int32)
    offsets = np.zeros(len(members) + 1, np.int64)
    size = 0
    for head, concept in enumerate(members):
        for edge in range(starts[concept], starts[concept + 1]):
            # Write first and keep after: a branch here would be mispredicted half the time.
            tail = place[neighbors[edge]]
            tails[size], edges[size] = tail - 1, edge
            size += (tail > 0) & (merged[codes[edge]] >= 0)
        offsets[head + 1] = size
    return offsets, tails[:size].copy(), edges[:size].copy()


@njit(cache=True, nogil=True)
def search(offsets: Array, tails: Array, origins: Array) -> tuple[Array, Array]:
    """Breadth first: each member's distance (-1 if unreached), and the order of arrival."""
    distances = np.full(len(offsets) - 1, -1, np.int32)
    order = np.empty(len(distances), np.int32)
    done, size = 0, len(origins)
    order[:size] = origins
    distances[origins] = 0
    while done < size < len(order):
        head = order[done]
        done += 1
        for tail in tails[offsets[head] : offsets[head + 1]]:
            if distances[tail] < 0:
                distances[tail] = distances[head] + 1
                order[size] = tail
                size += 1
    return distances, order[:size]


@njit(cache=True, nogil=True)
def outward(offsets: Array, tails: Array, distances: Array, order: Array) -> Array:
    """The edges that lead one step further from the sources, nearest first."""
    chosen = np.empty(len(tails) + 1, np.int32)
    size = 0
    for head in order:
        for edge in range(offsets[head], offsets[head + 1]):
            chosen[size] = edge
            size += distances[tails[edge]] == distances[head] + 1
    return chosen[:size].copy()


@njit(cache=True, nogil=True)
def on_shortest_paths(offsets: Array, tails: Array, sources: int, goals: Array) -> Array:
    """Whether each edge lies on a shortest path from any one source to any goal."""
    marked = np.zeros(len(tails), np.bool_)
    for source in range(sources):
        distances, order = search(offsets, tails, np.array([source], np.int32))
        needed = np.zeros(len(distances), np.bool_)
        needed[goals] = True
        farthest = distances[goals].max() if len(goals) else 0
        for head in order[::-1]:
            if distances[head] < farthest:
                for edge in range(offsets[head], offsets[head + 1]):
                    if needed[tails[edge]] and distances[tails[edge]] == distances[head] + 1:
                        marked[edge] = needed[head] = True
    return marked


@njit(cache=True, nogil=True)
def mean_path_scores(heads: Array, tails: Array, scores: Array, distances: Array) -> Array:
    """Each member's mean path score, from outward edges given nearest first.

    All its paths have one length, so a count of paths and a sum of scores give the exact mean.
    """
    paths, totals = (distances == 0).astype(np.float64), np.zeros(len(distances))
    for edge in range(len(heads)):
        head, tail = heads[edge], tails[edge]
        paths[tail] += paths[head]
        totals[tail] += totals[head] + paths[head] * scores[edge]
    means: Array = totals / np.maximum(paths * distances, 1)
    return means


@njit(cache=True, nogil=True)
def best_arrivals(heads: Array, tails: Array, scores: Array, members: int) -> tuple[Array, Array]:
    """Each member's highest sum of scores along a path, and that path's last edge (-1 if none)."""
    totals, last = np.zeros(members), np.full(members, -1)
    for edge in range(len(heads)):
        total, tail = totals[heads[edge]] + scores[edge], tails[edge]
        if last[tail] < 0 or total > totals[tail]:
            totals[tail], last[tail] = total, edge
    return totals, last
