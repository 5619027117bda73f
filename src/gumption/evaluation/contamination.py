"""Whether a model or its backbone was trained on the data that it is scored on."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gumption.data.benchmarks import BENCHMARKS, is_on_disk
from gumption.data.examples import Example, fingerprint, group_key
from gumption.data.files import Reading, load_examples
from gumption.errors import GumptionError

_FROM_COMVE_TRAIN = ("comve-a", "comve-b", "comve-c", "comve-c-plus", "eg")


def contamination(
    manifest: Mapping[str, Any], data: str, split: str, examples: Sequence[Example]
) -> str | None:
    """Why figures on `examples` flatter the model that has this manifest, if they do."""
    return next(_reasons(manifest, data, split, examples), None)


def _reasons(
    manifest: Mapping[str, Any], data: str, split: str, examples: Sequence[Example]
) -> Iterator[str]:
    trained = manifest["provenance"].get("data", [])
    in_comve_train = data == "eg" or (data in _FROM_COMVE_TRAIN and split == "train")
    is_flan = re.search(r"(?<![a-z])flan(?![a-z])", manifest["backbone"].lower())
    own = fingerprint(examples)
    if any(entry["checksum"] == own for entry in trained):
        yield "the model was trained on this data"
    if is_flan and (data == "csqa" or in_comve_train):
        yield f"Flan's training mixture holds much of {data} {split}"
    for entry in trained:
        name = entry["name"]
        if data in BENCHMARKS and name in BENCHMARKS:
            # A few statements recur across official splits. That alone marks no figure.
            related = in_comve_train and name in _FROM_COMVE_TRAIN and (data, name) != ("eg", "eg")
            if related or (name, split) == (data, "train"):
                yield f"{data} {split} overlaps {name} train, which the model was trained on"
        elif (seen := _training_examples(entry, manifest["recipe"]["data"])) is not None:
            known = {group_key(example.text) for example in seen}
            if count := sum(group_key(example.text) in known for example in examples):
                yield f"the model was trained on {name}, which has {count:,} of these items"
        elif name == Path(data).name:
            yield f"the model was trained on a file named {name}, perhaps an earlier copy of this"


def _training_examples(entry: Mapping[str, Any], paths: Sequence[str]) -> list[Example] | None:
    """What a model was trained on, if that is still to be had without a download."""
    name = entry["name"]
    if name in BENCHMARKS:
        return load_examples(name, "train") if is_on_disk(name) else None
    for path in {name, *(each for each in paths if Path(each).name == name)} - {"-"}:
        with suppress(GumptionError):
            examples = load_examples(path, "train", Reading(**entry.get("reading", {})))
            if fingerprint(examples) == entry["checksum"]:
                return examples
    return None
