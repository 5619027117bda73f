"""Training steps against stock transformers: python benchmarks/training.py [GRAPH [RECIPE]...]

All take the same batches, with fused AdamW and clipping, and stock runs in bfloat16 on padded rows.
Ours is the whole model: for the explainers, with retrieval, extraction and the joint loss. Stock is
plain fine-tuning of GPT-2, and on the frozen T5 the cheapest adapter there is: one vector, added to
every input embedding. Our loop changes a setting of the allocator, so each rival has its own
process, and stock is also timed with that setting.
"""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from typing import Any

import torch
import transformers
from timing import compare

from gumption.answerer.model import Answerer
from gumption.backbone.hub import Source
from gumption.backbone.memory import keep_freed_memory
from gumption.data.files import load_examples
from gumption.explainer.losses import choose_targets
from gumption.explainer.model import Explainer
from gumption.graph.catalog import open_graph
from gumption.storage import ASSETS
from gumption.training.answerer import AnswererTraining
from gumption.training.explainer import ExplainerTraining, training_vocabulary
from gumption.training.loop import Stepper
from gumption.training.recipes import load_recipe

ROUNDS = 7
RECIPES: dict[str, Any] = {
    "bridge-paper": load_recipe("bridge-paper", {"precision": "bfloat16", "batch_size": 11}),
    "explainer": load_recipe("explainer", {}),
    "answerer": load_recipe("answerer", {"data": ["comve-a"]}),
}
Pairs = list[tuple[str, str]]


@cache
def ours(name: str) -> tuple[Stepper, list[Pairs]]:
    """Our step, and the input and target texts of each of its batches."""
    recipe = RECIPES[name]
    examples: Any = load_examples(recipe.data[0], "train")
    if name == "answerer":
        answerer = Answerer.load(ASSETS / name)
        answerer.recipe = recipe
        (stage,) = AnswererTraining(answerer, [examples], [[]]).stages(fresh=False)
        pairs = [[(i.query.text, i.query.choices[i.answer]) for i in b] for b in stage.batches]
        return Stepper(answerer, stage), pairs
    graphs = [open_graph(sys.argv[1] if len(sys.argv) > 1 else None)]
    learned = {"vocabulary": training_vocabulary(examples, graphs)} if recipe.fine_tune else {}
    model = Explainer(recipe, Source.resolve(recipe.backbone), torch.device("cpu"), learned)
    (stage,) = ExplainerTraining(model, examples, [], graphs).stages(fresh=False)
    batches = stage.batches[: ROUNDS + 1]
    pairs = [
        [(e.text, t) for e, _ in batch for t in choose_targets(e, recipe)] for batch in batches
    ]
    return Stepper(model, stage), pairs


@cache
def stock(name: str) -> Callable[[Pairs], None]:
    recipe = RECIPES[name]
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(recipe.backbone)
    encode = partial(tokenizer, padding=True, return_tensors="pt")
    if recipe.fine_tune:
        tokenizer.pad_token = end = tokenizer.eos_token
        model = transformers.AutoModelForCausalLM.from_pretrained(recipe.backbone).train()
        weights = list(model.parameters())
    else:
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(
            recipe.backbone, dtype="bfloat16"
        )
        weights = [torch.zeros(model.requires_grad_(False).config.d_model, requires_grad=True)]
        model.encoder.embed_tokens.register_forward_hook(lambda _, __, x: x + weights[0].to(x))
    optimizer = torch.optim.AdamW(weights, recipe.learning_rate, fused=True)

    def step(pairs: Pairs) -> None:
        if recipe.fine_tune:
            batch = wanted = encode([f"{text}{end} {target}{end}" for text, target in pairs])
        else:
            batch = encode([text for text, _ in pairs])
            wanted = encode([target for _, target in pairs], add_special_tokens=name != "answerer")
        labels = wanted["input_ids"].masked_fill(wanted["attention_mask"] == 0, -100)
        with torch.autocast("cpu", torch.bfloat16, recipe.fine_tune):
            loss = model(**batch, labels=labels, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return step


def our_step(name: str, number: int) -> Pairs:
    stepper, pairs = ours(name)
    stepper.step(number)
    return pairs[number]


def stock_step(name: str, pairs: Pairs) -> int:
    stock(name)(pairs)
    return len(pairs)


def race(name: str) -> None:
    starts = None, keep_freed_memory, None
    own, tuned, plain = (ProcessPoolExecutor(1, get_context("spawn"), start) for start in starts)
    pairs: dict[int, Pairs] = {}

    def run_ours(number: int) -> int:
        pairs[number] = own.submit(our_step, name, number).result()
        return len(pairs[number])

    def run_stock(worker: ProcessPoolExecutor, number: int) -> int:
        return worker.submit(stock_step, name, pairs[number]).result()

    with own, tuned, plain:
        others = {
            "stock, our allocator": partial(run_stock, tuned),
            "stock": partial(run_stock, plain),
        }
        compare({"gumption": run_ours, **others}, ROUNDS, "pairs")


if __name__ == "__main__":
    for each in sys.argv[2:] or RECIPES:
        print(f"\n{each}", flush=True)
        race(each)
