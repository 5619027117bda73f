"""A GPT-2 training step against stock transformers: python benchmarks/training.py [GRAPH]

All take the same 33 pairs a step from `eg`, in bfloat16 with fused AdamW and clipping. Stock is
plain fine-tuning on padded batches. Ours runs on that same job, and as the paper's whole model,
with retrieval, extraction and the joint loss. Our loop changes a setting of the allocator, so each
rival has its own process, and stock is also timed with that setting.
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

from gumption.backbone.hub import Source
from gumption.data.files import load_examples
from gumption.explainer.model import Explainer
from gumption.graph.catalog import open_graph
from gumption.training.explainer import ExplainerTraining, training_vocabulary
from gumption.training.loop import Stepper
from gumption.training.memory import keep_freed_memory
from gumption.training.order import shuffled_batches
from gumption.training.recipes import load_recipe

STATEMENTS, ROUNDS = 11, 7
RECIPE: Any = load_recipe("bridge-paper", {"precision": "bfloat16", "batch_size": STATEMENTS})
EXAMPLES: Any = load_examples("eg", "train")
PAIRS = [
    [(EXAMPLES[i].text, reference) for _, i in batch for reference in EXAMPLES[i].references]
    for batch in shuffled_batches(len(EXAMPLES), 1, STATEMENTS, RECIPE.seed)
]


def ours(concepts: int) -> Callable[[int], object]:
    graphs = [open_graph(sys.argv[1] if len(sys.argv) > 1 else None)]
    learned = {"vocabulary": training_vocabulary(EXAMPLES, graphs) if concepts else []}
    recipe = RECIPE.model_copy(update={"concepts": concepts})
    model = Explainer(recipe, Source.resolve(recipe.backbone), torch.device("cpu"), learned)
    return Stepper(model, ExplainerTraining(model, EXAMPLES, [], graphs).stages(True)[-1]).step


def stock(keep_memory: bool) -> Callable[[int], object]:
    if keep_memory:
        keep_freed_memory()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(RECIPE.backbone)
    tokenizer.pad_token = end = tokenizer.eos_token
    model = transformers.AutoModelForCausalLM.from_pretrained(RECIPE.backbone).train()
    optimizer = torch.optim.AdamW(model.parameters(), RECIPE.learning_rate, fused=True)

    def step(number: int) -> None:
        texts = [f"{statement}{end} {reference}{end}" for statement, reference in PAIRS[number]]
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(**batch, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return step


RIVALS = {
    "gumption, whole model": cache(partial(ours, 3)),
    "gumption, no concepts": cache(partial(ours, 0)),
    "stock, our allocator": cache(partial(stock, True)),
    "stock": cache(partial(stock, False)),
}


def take_step(name: str, number: int) -> int:
    RIVALS[name]()(number)
    return len(PAIRS[number])


def in_own_process(name: str) -> Callable[[int], int]:
    worker = ProcessPoolExecutor(1, get_context("spawn"))
    return lambda number: worker.submit(take_step, name, number).result()


if __name__ == "__main__":
    compare({name: in_own_process(name) for name in RIVALS}, ROUNDS, "pairs")
