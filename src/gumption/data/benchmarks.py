"""The public benchmarks, and the model-written text that the shipped recipes add to them."""

import csv
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from fnmatch import fnmatch
from itertools import cycle

from gumption.data.downloads import SOURCES, fetch, local_path
from gumption.data.examples import Example, Explained, Labelled, Question, group_key
from gumption.data.text import tidy
from gumption.errors import InputError
from gumption.storage import ASSETS
from gumption.tables import read_cells, read_lines

# ComVE-B has no question, only a statement. Dev and test are asked in wordings that train lacks.
_TRAINED_WORDINGS = (
    'Why is "{}" against common sense?',
    "{} Why does this not make sense?",
    "Why is this wrong? {}",
    "{} Why not?",
    "What is odd here: {}",
    "{}",
    "Which reason shows that this is false? {}",
    "{} Why is that impossible?",
    "Explain why '{}' is nonsense.",
    "{} What's the problem?",
)
_UNSEEN_WORDINGS = (
    'Why doesn\'t "{}" make sense?',
    "{} What is wrong with this sentence?",
    "Pick the best reason that this statement is absurd: {}",
    'Someone says "{}" How do you know it isn\'t true?',
    "{} Why is this silly?",
)


def _comve(task: str, split: str) -> Iterator[tuple[str, list[str], list[str]]]:
    """The id, question cells and answer cells of each row. Only question files have a header."""
    names = ("data_all", "answers_all") if split == "train" else (f"{split}_data", "gold_answers")
    questions, answers = (
        list(csv.reader(read_lines(fetch(f"comve/{split}/subtask{task}_{name}.csv"))))
        for name in names
    )
    by_id = {row[0]: [cell.strip() for cell in row[1:]] for row in answers}
    for row in questions[1:]:
        yield row[0], [cell.strip() for cell in row[1:]], by_id[row[0]]


def _comve_a(split: str) -> Iterator[Labelled]:
    for name, pair, (nonsense,) in _comve("A", split):
        if pair[0] != pair[1]:
            for index, text in enumerate(pair):
                yield Labelled(text, group_key(pair[int(nonsense)]), index != int(nonsense), name)


def _comve_b(split: str) -> Iterator[Question]:
    wordings = cycle(_TRAINED_WORDINGS if split == "train" else _UNSEEN_WORDINGS)
    for _, (statement, *options), (letter,) in _comve("B", split):
        if answer := options["ABC".index(letter)]:
            text, choices = next(wordings).format(tidy(statement)), tuple(filter(None, options))
            yield Question(text, group_key(statement), choices, answer)


def _comve_c_by_id(split: str) -> dict[str, Explained]:
    return {
        name: Explained(statement, group_key(statement), tuple(filter(None, references)))
        for name, (statement,), references in _comve("C", split)
    }


def _comve_c(split: str) -> Iterator[Explained]:
    yield from _comve_c_by_id(split).values()


def _comve_c_plus(split: str) -> Iterator[Explained]:
    rows = read_cells(ASSETS / "training" / "comve-explanations.tsv") if split == "train" else ()
    written = {cells[0]: cells[1] for _, cells in rows}
    for name, example in _comve_c_by_id(split).items():
        yield replace(example, preferred=written.get(name))


def _eg(split: str) -> Iterator[Explained]:
    stem = "eg/val" if split == "dev" else f"eg/{split}"
    lines = zip(*(read_lines(fetch(f"{stem}.{end}")) for end in ("source", "target")), strict=True)
    examples: dict[object, tuple[str, list[str]]] = {}
    for number, (source, target) in enumerate(lines):
        # Train has a line for each reference, and the other splits a line for each statement.
        _, references = examples.setdefault(
            source if split == "train" else number, (source.strip(), [])
        )
        references += filter(None, map(str.strip, target.split("\t")))
    for statement, references in examples.values():
        yield Explained(statement, group_key(statement), tuple(references))


def _csqa(split: str) -> Iterator[Question]:
    for row in map(json.loads, read_lines(fetch(f"csqa/{split}_rand_split.jsonl"))):
        text = row["question"]["stem"]
        choices = {choice["label"]: choice["text"] for choice in row["question"]["choices"]}
        yield Question(text, group_key(text), tuple(choices.values()), choices[row["answerKey"]])


def _csqa2(split: str) -> Iterator[Question]:
    stem = "test_no_answers" if split == "test" else split
    for row in map(json.loads, read_lines(fetch(f"csqa2/CSQA2_{stem}.json.gz"))):
        yield Question(row["question"], group_key(row["question"]), (), row.get("answer", ""))


BENCHMARKS: dict[str, Callable[[str], Iterator[Example]]] = {
    "comve-a": _comve_a,
    "comve-b": _comve_b,
    "comve-c": _comve_c,
    "comve-c-plus": _comve_c_plus,
    "eg": _eg,
    "csqa": _csqa,
    "csqa2": _csqa2,
}
UNLABELLED = {("csqa2", "test")}


def read_benchmark(name: str, split: str) -> list[Example]:
    """One split of a benchmark. In one that is `UNLABELLED`, the answers are empty."""
    splits = ["train", "dev"] if name == "csqa" else ["train", "dev", "test"]
    if split not in splits:
        raise InputError(f"{name} has no split '{split}'; choose {' or '.join(splits)}")
    return list(BENCHMARKS[name](split))


def is_on_disk(name: str) -> bool:
    """Whether a benchmark's train split can be read with no download."""
    family, *task = name.upper().split("-")
    pattern = f"{family.lower()}/train/subtask{task[0]}_*" if task else f"{name}/*train*"
    listed = [each for each in json.loads(SOURCES.read_bytes()) if fnmatch(each, pattern)]
    return all(local_path(each).is_file() for each in listed)
