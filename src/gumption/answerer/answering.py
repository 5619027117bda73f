"""Running the answerer over any mix of queries."""

import string
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from gumption.answerer.model import Answerer, Output
from gumption.answerer.queries import Query
from gumption.answerer.recipe import FORMS
from gumption.backbone.workers import BatchSize, map_batches
from gumption.results import Focus

_BATCH = BatchSize(rows=48, tokens=640)
_HEAT = 5  # the most choices that the benchmarks teach a model to read at once


@dataclass(frozen=True)
class Reply:
    """`log_probabilities` follow the query's choices. `token_focus` follows its tokens."""

    query: Query
    log_probabilities: dict[str, float]
    skills: dict[str, float]
    token_focus: list[float]

    @property
    def answer(self) -> str:
        return max(self.log_probabilities, key=self.log_probabilities.__getitem__)

    @property
    def log_odds(self) -> float:
        """Of yes against no."""
        yes, no = self.log_probabilities.values()
        return yes - no

    def focus(self) -> tuple[Focus, ...]:
        """The question's words by their share of its focus, heaviest first."""
        lengths, shares = self.query.word_lengths, dict[str, float]()
        for word, length, end in zip(
            self.query.text.split(), lengths, accumulate(lengths), strict=True
        ):
            if bare := word.strip(string.punctuation + "“”‘’"):
                shares[bare] = shares.get(bare, 0) + sum(self.token_focus[end - length : end])
        total = sum(shares.values())
        ranked = sorted(shares, key=shares.__getitem__, reverse=True) if total else []
        return tuple(Focus(word, shares[word] / total) for word in ranked)


def reply(model: Answerer, queries: Sequence[Query]) -> list[Reply]:
    """A reply to each query."""
    found: dict[int, Reply] = {}
    for index, query in enumerate(queries):
        if model.recipe.choices_in_input and len(query.choices) > _HEAT:
            found[index] = _in_heats(model, query)
    for form in FORMS:
        own = [i for i, query in enumerate(queries) if query.form == form and i not in found]
        replies = map_batches(
            lambda batch: _replies(model, batch, model.forward(batch)),
            [queries[i] for i in own], [len(queries[i].tokens) for i in own], _BATCH, model.device,
        )  # fmt: skip
        found.update(zip(own, replies, strict=True))
    return [found[index] for index in range(len(queries))]


def _replies(model: Answerer, queries: Sequence[Query], output: Output) -> list[Reply]:
    nothing: list[list[float]] = [[]] * len(queries)
    skills = nothing if output.skill_weights is None else output.skill_weights.tolist()
    focus = nothing if output.log_focus is None else output.log_focus.exp().tolist()
    rows = zip(queries, output.logits.log_softmax(1).tolist(), skills, focus, strict=True)
    return [
        Reply(
            query,
            dict(zip(query.choices, scores, strict=False)),
            dict(zip(model.skill_names, weights, strict=False)),
            tokens,
        )
        for query, scores, weights, tokens in rows
    ]


def _in_heats(model: Answerer, query: Query) -> Reply:
    """Many choices compete in heats, whose winners meet in a final.

    A choice's probability is its heat's winner's in the final, times its own in the heat.
    """
    count = -(-len(query.choices) // _HEAT)

    def among(choices: Sequence[str]) -> Query:
        return model.queries.write("choice", query.text, choices)

    heats = reply(model, [among(query.choices[start::count]) for start in range(count)])
    winners = {heat.answer for heat in heats}
    (final,) = reply(model, [among([choice for choice in query.choices if choice in winners])])
    scores = {
        choice: score + final.log_probabilities[heat.answer]
        for heat in heats
        for choice, score in heat.log_probabilities.items()
    }
    return replace(final, log_probabilities=scores)
