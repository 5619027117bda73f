"""What the default precision and batching cost: python benchmarks/precision.py [DATA]..."""

import sys

import gumption
from gumption.data.files import load_examples

METRICS = {"comve-a": "accuracy", "comve-c": "bleu4"}
ALONE = 400


def main() -> None:
    default, exact = gumption.Gumption(), gumption.Gumption(precision="float32")
    texts = [example.text for example in load_examples("comve-a", "dev")]
    pairs = list(zip(map(default.check, texts[:ALONE]), default.check(texts), strict=False))
    same = sum(alone.verdict == batched.verdict for alone, batched in pairs)
    gap = max(abs(alone.plausibility - batched.plausibility) for alone, batched in pairs)
    print(f"Alone and in a batch: {same} of {ALONE} verdicts equal, plausibility within {gap:.1e}")
    for data in sys.argv[1:] or METRICS:
        metric = METRICS.get(data, "accuracy")
        found = [gumption.evaluate(data, engine=e).metrics[metric].value for e in (default, exact)]
        print(
            "{} {}: {:.2f} by default, {:.2f} in float32".format(data, metric, *found), flush=True
        )


if __name__ == "__main__":
    main()
