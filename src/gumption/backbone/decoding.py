"""The one decoding loop: beam search, which with one beam is greedy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from gumption.backbone.protocol import Adapter, Backbone
from gumption.backbone.tokenizer import Tokens


@dataclass(frozen=True)
class Hypothesis:
    """Generated tokens, without the end mark. `ended` is false if the length limit stopped it."""

    tokens: Tokens
    log_probability: float
    ended: bool = False

    def score(self, length_penalty: float = 1.0) -> float:
        """The mean log-probability of a token, or with a penalty of 0 the total."""
        return self.log_probability / math.pow(len(self.tokens) + self.ended, length_penalty)


@torch.no_grad()
def beam_search(
    backbone: Backbone,
    sources: Sequence[Tokens],
    adapter: Adapter,
    beams: int,
    max_tokens: int,
    length_penalty: float = 1.0,
    margin: float | None = None,
) -> list[list[Hypothesis]]:
    """Each source's hypotheses, best first. A beam that ends is dropped, not replaced.

    So is one whose log-probability falls more than `margin` behind its source's best.
    """
    decoding = backbone.start(sources, adapter)
    done: list[list[Hypothesis]] = [[] for _ in sources]
    live = [(source, Hypothesis([], 0.0)) for source in range(len(sources))]
    parents, tokens = list(range(len(sources))), [backbone.start_token] * len(sources)
    for step in range(max_tokens):
        logits = decoding.step(torch.tensor(parents), torch.tensor(tokens))
        log_probabilities = logits.log_softmax(1)
        if step == 0:
            log_probabilities[:, backbone.end_token] = -torch.inf
        gains, options = (part.tolist() for part in log_probabilities.topk(beams))
        candidates: dict[int, list[tuple[float, int, int]]] = {}
        for row, (source, so_far) in enumerate(live):
            for gain, token in zip(gains[row], options[row], strict=True):
                candidates.setdefault(source, []).append(
                    (so_far.log_probability + gain, row, token)
                )
        previous, live, parents, tokens = live, [], [], []
        for source, own in candidates.items():
            ranked = sorted(own, reverse=True)[: beams - len(done[source])]
            best = max([ranked[0][0], *(each.log_probability for each in done[source])])
            for total, row, token in ranked:
                if margin is not None and total < best - margin:
                    break
                written = previous[row][1].tokens
                if token == backbone.end_token:
                    done[source].append(Hypothesis(written, total, ended=True))
                else:
                    live.append((source, Hypothesis([*written, token], total)))
                    parents.append(row)
                    tokens.append(token)
        if not live:
            break
    for source, cut_off in live:
        done[source].append(cut_off)
    return [
        sorted(own, key=lambda each: (each.ended, each.score(length_penalty)), reverse=True)
        for own in done
    ]
