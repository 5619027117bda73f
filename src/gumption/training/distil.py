"""Teaching a generator to write at once what a wide search and a critic would have chosen."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gumption.answerer.answering import reply
from gumption.answerer.model import Answerer
from gumption.backbone.decoding import Hypothesis, beam_search
from gumption.backbone.workers import map_batches
from gumption.data.examples import Explained
from gumption.explainer.model import BATCH_SIZE, Explainer
from gumption.graph.store import Graph
from gumption.graph.words import is_echo
from gumption.storage import ASSETS

log = logging.getLogger("gumption")
Batch = list[tuple[Explained, Graph]]
_CRITIC_WEIGHT = 2.0


def distilled(model: Explainer, batches: Sequence[Batch]) -> list[Batch]:
    """The batches, with the best of the model's own explanations as each preferred target.

    The best is no echo, is likely, and is itself found to make sense by an answerer.
    """
    recipe, decode = model.recipe, model.backbone.tokenizer.decode
    folder = Path(recipe.distil_critic or ASSETS / "answerer")
    critic = Answerer.load(folder, str(model.device), recipe.precision)
    items = [item for batch in batches for item in batch]
    log.info("Searching for the best explanation of %s statements.", f"{len(items):,}")

    def search(batch: Batch) -> list[list[Hypothesis]]:
        readings = [model.read(example.text, graph) for example, graph in batch]
        picks = map(model.select, readings, model.extract(readings))
        sources = list(map(model.generator_input, readings, picks))
        beams = recipe.distil_beams
        return beam_search(model.backbone, sources, model.adapter(), beams, recipe.max_tokens)

    model.eval()
    lengths = [len(model.tokens(example.text)) for example, _ in items]
    found = [
        {decode(each.tokens): each.log_probability for each in reversed(beams) if each.ended}
        for beams in map_batches(search, items, lengths, BATCH_SIZE, model.device)
    ]
    texts = sorted(set().union(*found))
    replies = reply(critic, [critic.queries.statement(text) for text in texts])
    doubts = {t: float(np.logaddexp(0, -r.log_odds)) for t, r in zip(texts, replies, strict=True)}

    def best(example: Explained, candidates: dict[str, float]) -> Explained:
        scores = {
            text: log_probability - _CRITIC_WEIGHT * doubts[text]
            for text, log_probability in candidates.items()
            if not is_echo(example.text, text)
        }
        return (
            replace(example, preferred=max(scores, key=scores.__getitem__)) if scores else example
        )

    remaining = iter(found)
    return [[(best(example, next(remaining)), graph) for example, graph in b] for b in batches]
