"""A GPT-2 training step against stock transformers: python benchmarks/training.py [GRAPH]

Both sides take the same 33 pairs a step from `eg`, in bfloat16 with fused AdamW and clipping.
Ours is the paper's whole model, with retrieval, extraction and the joint loss. Stock is plain
fine-tuning on padded batches.
"""

import sys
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
from gumption.training.recipes import load_recipe

STATEMENTS, ROUNDS = 11, 9


def main() -> None:
    recipe: Any = load_recipe("bridge-paper", {"precision": "bfloat16", "batch_size": STATEMENTS})
    examples: Any = load_examples("eg", "train")
    graphs = [open_graph(sys.argv[1] if len(sys.argv) > 1 else None)]
    learned = {"vocabulary": training_vocabulary(examples, graphs)}
    model = Explainer(recipe, Source.resolve(recipe.backbone), torch.device("cpu"), learned)
    training = ExplainerTraining(model, examples, [], graphs)
    stepper = Stepper(model, training.stages(fresh=True)[-1])
    pairs = [
        [(example.text, reference) for example, _ in batch for reference in example.references]
        for batch in training.batches(recipe.epochs)[: ROUNDS + 1]
    ]

    tokenizer = transformers.AutoTokenizer.from_pretrained(recipe.backbone)
    tokenizer.pad_token = end = tokenizer.eos_token
    stock = transformers.AutoModelForCausalLM.from_pretrained(recipe.backbone).train()
    optimizer = torch.optim.AdamW(stock.parameters(), recipe.learning_rate, fused=True)

    def run_ours(number: int) -> int:
        stepper.step(number)
        return len(pairs[number])

    def run_stock(number: int) -> int:
        texts = [f"{statement}{end} {reference}{end}" for statement, reference in pairs[number]]
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
        with torch.autocast("cpu", torch.bfloat16):
            loss = stock(**batch, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(stock.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return len(texts)

    compare({"gumption": run_ours, "transformers, bfloat16": run_stock}, ROUNDS, "pairs")


if __name__ == "__main__":
    main()
