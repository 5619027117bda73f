"""The page that sets our figures beside the papers'. Its prose is in page.md."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from string import Template
from typing import Any

from experiments import quoted
from experiments.counts import COUNTS
from experiments.figures import Figures
from experiments.plan import BASELINES, PREFIX_LENGTHS, QUESTION_SETS
from experiments.plots import plot_hops, plot_series
from experiments.records import PREDICTIONS, read_record
from experiments.words import METRICS, NOT_RUN, cell, finding, table, target
from gumption.training.recipes import load_recipe

Parts = Iterator[str]  # paragraphs
_MAIN = ("bleu4", "concept_f1")
_SETS = [data.upper() for data in QUESTION_SETS]
_NOT_RUN = "Not run."
_DSCQA_BUDGETS = [
    f"{data}-{name}"
    for name in ("dscqa", "small-dscqa", "small-fine-tuning")
    for data in QUESTION_SETS
]
_GRAPHS = {"english-subset.tsv.gz": "the ConceptNet subset", "conceptnet": "ConceptNet 5.7"}
_COMPONENTS = {
    "no-context": "The context embedding",
    "no-distance": "The distance embedding",
    "no-routing": "Path routing",
    "two-hops": "Three hops over two",
    "one-hop": "Three hops over one",
    "gpt2": "Bridge concepts over plain GPT-2",
    "prefix": "DSCQA over prefix tuning",
    "fine-tuning": "DSCQA over full fine-tuning",
    "no-dynamic-prefix": "The dynamic prefix",
    "no-reweighting": "Re-weighting",
    "no-classes": "Skill classes",
    "static-labels": "Dynamic skills over static labels",
}


def write_page(figures: Figures, page: Path) -> None:
    """Write the page, and its plots in a folder of the same name."""
    counts, plots = read_record(figures.folder / COUNTS), page.with_suffix("")
    sections = {
        "status": _status(figures),
        "ji_table_1": _ji_table_1(figures),
        "ji_table_2": _ji_table_2(figures),
        "ji_figure_3": _ji_figure_3(counts, plots / "hops.png"),
        "ji_figure_4": _ji_figure_4(figures, plots / "concepts.png"),
        "ji_settings": _settings(figures, "bridge-paper", ["bridge", "short-bridge"]),
        "baselines": _baselines(figures),
        "bao_table_2": _bao_table_2(counts),
        "bao_table_3": _bao_table_3(figures),
        "bao_table_4": _bao_table_4(figures),
        "bao_table_5": _bao_table_5(figures),
        "bao_figure_3": _bao_figure_3(figures, plots / "prefix-lengths.png"),
        "bao_settings": _settings(figures, "dscqa-paper", _DSCQA_BUDGETS),
        "runs": _runs(figures),
    }
    template = Template(Path(__file__).with_suffix(".md").read_text(encoding="utf-8"))
    text = template.substitute({name: "\n\n".join(parts) for name, parts in sections.items()})
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(text, encoding="utf-8")


def _graph(record: Mapping[str, str]) -> str:
    return _GRAPHS.get(record["name"], f"`{record['name']}`")


def _image(title: str, path: Path) -> str:
    return f"![{title}]({path.parent.name}/{path.name})"


def _status(figures: Figures) -> Parts:
    done = sum(map(bool, figures.seeds.values()))
    yield f"**{done} of the {len(figures.runs)} runs have a result.**"
    for name in figures.runs:
        scores = [own[f"{PREDICTIONS}.jsonl"] for own in figures.saved(name, "scores.json")]
        for reason in sorted({own["contamination"] for own in scores} - {None}):
            yield f"**The figures of `{name}` are contaminated:** {reason}."


def _measured_on(figures: Figures, names: list[str]) -> Parts:
    saved = [own for name in names for own in figures.saved(name, "settings.json")]
    if graphs := sorted({_graph(own["graph"]) for own in saved}):
        yield f"Measured on {' and '.join(graphs)}."


def _unequal_steps(figures: Figures, *names: str) -> Parts:
    """A warning, if runs that are compared kept their best models at different steps."""
    seeds = figures.shared_seeds(*names)
    steps = {
        name: ", ".join(
            str(own["provenance"]["step"])
            for own in figures.saved(name, "settings.json")
            if own["recipe"]["seed"] in seeds
        )
        for name in names
    }
    if len(set(steps.values())) > 1:
        kept = " and ".join(f"step {own} of `{name}`" for name, own in steps.items())
        yield (
            f"The held-out slice chose {kept}. A difference between them may come from the length "
            "of training, which the intervals do not cover."
        )


def _ji_table_1(figures: Figures) -> Parts:
    keys = [*quoted.EXPLANATION_METRICS, "echo_rate"]
    copying = figures.trivial("bridge")
    rows: list[list[object]] = [
        ["Copying the statement", "ours", *(cell(copying[k]) for k in keys)]
    ]
    for name, (label, theirs) in quoted.JI_TABLE_1.items():
        ours = figures.of(name)
        rows += [[label, "ours", *(cell(ours.get(k)) for k in keys)], ["", "paper", *theirs, ""]]
    yield table(["Model", "From", *(METRICS[key] for key in keys)], rows)
    yield from _measured_on(figures, list(quoted.JI_TABLE_1))
    ours, gains = figures.of("bridge"), figures.gain("bridge", "gpt2")
    targets = zip(_MAIN, quoted.JI_TABLE_2["bridge"][1], strict=True)
    lines = [target("with bridge concepts", k, ours.get(k), theirs) for k, theirs in targets]
    yield "\n".join(lines + [finding(_COMPONENTS["gpt2"], k, gains.get(k)) for k in _MAIN])
    yield from _unequal_steps(figures, "bridge", "gpt2")


def _ji_table_2(figures: Figures) -> Parts:
    rows, lines = [], []
    for name, (label, theirs) in quoted.JI_TABLE_2.items():
        ours = figures.of(f"short-{name}")
        pairs = zip((cell(ours.get(key)) for key in _MAIN), theirs, strict=True)
        rows.append([label, *(each for pair in pairs for each in pair)])
        if name != "bridge":
            gains = figures.gain("short-bridge", f"short-{name}")
            lines += [finding(_COMPONENTS[name], key, gains.get(key)) for key in _MAIN if gains]
    yield table(["Setting", "BLEU-4", "Paper", "Concept F1", "Paper"], rows)
    yield from _measured_on(figures, [f"short-{name}" for name in quoted.JI_TABLE_2])
    yield from ["\n".join(lines)] if lines else []


def _ji_figure_3(counts: Mapping[str, Any] | None, path: Path) -> Parts:
    if not counts:
        yield _NOT_RUN
        return
    found = counts["retrieval"]
    plot_hops(path, found)
    yield _image("Hops needed, and the size of subgraphs", path)
    titles = {
        "hops": "Hops",
        "needed": "Explanations that need them, %",
        "whole_size": "Concepts, whole",
        "whole_coverage": "Bridge concepts held, %",
        "pruned_size": "Concepts, pruned",
        "pruned_coverage": "Bridge concepts held, %",
    }
    yield table(list(titles.values()), zip(*(found[key] for key in titles), strict=True))
    yield (
        f"On {_graph(found['graph'])}, {sum(found['needed'][1:3]):.0f}% need two or three hops, "
        f"and three hops hold {found['whole_size'][2]:,.0f} concepts. The paper has over 80% and "
        "over 6,000."
    )


def _ji_figure_4(figures: Figures, path: Path) -> Parts:
    if not figures.seeds["bridge"]:
        yield _NOT_RUN
        return
    run = figures.runs["bridge"]
    trained = run.recipe(0).model_dump()["concepts"]
    found = {
        count: figures.of("bridge", PREDICTIONS if count == trained else f"concepts-{count}")
        for count in run.concept_counts
    }
    keys = {"concept_precision": "Precision", "concept_recall": "Recall"}
    keys["concept_f1"] = "Concept F1"
    *picks, (_, f1) = (
        (label, {count: own[key] for count, own in found.items() if key in own})
        for key, label in keys.items()
    )
    panels = {"Top N concepts (%)": dict(picks), "Concept F1": {"": f1}}
    plot_series(path, "Bridge concepts, N", panels)
    yield _image("Precision, recall and Concept F1 by the number of concepts", path)
    rows = ([count, *(cell(own.get(key)) for key in keys)] for count, own in found.items())
    yield table(["N", *keys.values()], rows)
    yield from _measured_on(figures, ["bridge"])


def _bao_table_2(counts: Mapping[str, Any] | None) -> Parts:
    def both(skill: str, split: str, theirs: float) -> str:
        ours = f"{counts['skills'][split][skill]:.2f}" if counts else NOT_RUN
        return f"{ours} ({theirs:.2f})"

    rows = (
        [skill, *(both(skill, *each) for each in zip(quoted.SPLITS, theirs, strict=True))]
        for skill, theirs in quoted.BAO_TABLE_2.items()
    )
    yield table(["Skill", *(split.replace("csqa", "CSQA") for split in quoted.SPLITS)], rows)


def _accuracy_rows(figures: Figures, infix: str, names: list[str]) -> Iterator[list[object]]:
    majority = [cell(figures.trivial(f"{data}-dscqa")["accuracy"]) for data in QUESTION_SETS]
    yield ["The majority answer", majority[0], "", majority[1], ""]
    for name in names:
        label, theirs = quoted.BAO_TABLES_3_AND_4[name]
        ours = [cell(figures.of(f"{d}{infix}-{name}").get("accuracy")) for d in QUESTION_SETS]
        yield [label, ours[0], f"{theirs[0]:.2f}", ours[1], f"{theirs[1]:.2f}"]


def _accuracy_findings(figures: Figures, infix: str, names: list[str]) -> Iterator[str]:
    for name in names:
        for data in QUESTION_SETS:
            if gains := figures.gain(f"{data}{infix}-dscqa", f"{data}{infix}-{name}"):
                subject = f"{_COMPONENTS[name]} on {data.upper()}"
                yield finding(subject, "accuracy", gains["accuracy"])


def _backbone(figures: Figures, name: str) -> str:
    return f"Ours are on `{figures.runs[name].recipe(0).backbone}`."


def _bao_table_3(figures: Figures) -> Parts:
    rows = list(_accuracy_rows(figures, "", ["prefix", "dscqa"]))
    for label, (first, second) in quoted.BAO_ONLY_QUOTED.items():
        rows.append([label, "quoted only", first, "quoted only", second])
    yield _backbone(figures, "csqa2-dscqa")
    yield table(["Model", _SETS[0], "Paper", _SETS[1], "Paper"], rows)
    lines = [
        target(f"on {data.upper()}", "accuracy", figures.of(f"{data}-dscqa").get("accuracy"), own)
        for data, own in zip(QUESTION_SETS, quoted.BAO_TABLES_3_AND_4["dscqa"][1], strict=True)
    ]
    yield "\n".join([*lines, *_accuracy_findings(figures, "", ["prefix"])])
    for data in QUESTION_SETS:
        yield from _unequal_steps(figures, f"{data}-dscqa", f"{data}-prefix")


def _bao_table_4(figures: Figures) -> Parts:
    names = list(quoted.BAO_TABLES_3_AND_4)
    yield f"{_backbone(figures, 'csqa2-small-dscqa')} The paper's are on T5-large."
    rows = _accuracy_rows(figures, "-small", names)
    yield table(["Setting", _SETS[0], "Paper", _SETS[1], "Paper"], rows)
    if lines := list(_accuracy_findings(figures, "-small", names[1:])):
        yield "\n".join(lines)


def _bao_table_5(figures: Figures) -> Parts:
    for data, skills in quoted.BAO_TABLE_5.items():
        prefix, dscqa = figures.of(f"{data}-prefix"), figures.of(f"{data}-dscqa")
        gains, rows = figures.gain(f"{data}-dscqa", f"{data}-prefix"), []
        for skill, (before, after) in skills.items():
            ours = (cell(own.get(f"accuracy_{skill}")) for own in (prefix, dscqa, gains))
            rows.append([skill, *ours, f"{before:.2f}", f"{after:.2f}", f"{after - before:+.2f}"])
        columns = ["Prefix tuning", "DSCQA", "Gain"]
        yield table([data.upper(), *columns, *(f"Paper: {each}" for each in columns)], rows)


def _bao_figure_3(figures: Figures, path: Path) -> Parts:
    names = {1: "dscqa", **{length: f"length-{length}" for length in PREFIX_LENGTHS}}
    panels, rows = {}, {length: [str(length)] for length in names}
    for data in QUESTION_SETS:
        found = {n: figures.of(f"{data}-small-{names[n]}").get("accuracy") for n in names}
        for length, name in names.items():
            gains = figures.gain(f"{data}-small-{name}", f"{data}-small-dscqa")
            rows[length] += [cell(found[length]), cell(gains.get("accuracy")) * (length > 1)]
        if len(points := {length: own for length, own in found.items() if own}) > 1:
            panels[f"{data.upper()} accuracy (%)"] = {"": points}
    yield _backbone(figures, "csqa2-small-dscqa")
    if panels:
        plot_series(path, "Length of the dynamic prefix", panels)
        yield _image("Accuracy by the length of the dynamic prefix", path)
    yield table(["Length", _SETS[0], "Against 1", _SETS[1], "Against 1"], rows.values())


def _settings(figures: Figures, recipe: str, names: list[str]) -> Parts:
    """Every setting in which these runs differ from the paper's recipe."""
    paper = load_recipe(recipe, {}).model_dump()
    ours = [figures.runs[name].recipe(0).model_dump() for name in names]
    rows = (
        [f"`{key}`", *(json.dumps(own[key]).strip('"') for own in (paper, *ours))]
        for key in paper
        if key not in ("data", "checkpoint_every") and any(own[key] != paper[key] for own in ours)
    )
    yield table(["Setting", *(f"`{name}`" for name in (recipe, *names))], rows)


def _baselines(figures: Figures) -> Parts:
    keys = ("width", "dropout", "epochs", "batch_size", "learning_rate")
    recipes = {name: figures.runs[name].recipe(0).model_dump() for name in BASELINES}
    rows = ([f"`{name}`", *(own[key] for key in keys)] for name, own in recipes.items())
    yield table(["Baseline", *(f"`{key}`" for key in keys)], rows)


def _runs(figures: Figures) -> Parts:
    rows = []
    for name, run in figures.runs.items():
        key = "bleu4" if run.data == "eg" else "accuracy"
        for own in figures.saved(name, "settings.json"):
            seed, minutes = own["recipe"]["seed"], own["processor_minutes"]
            value = f"{figures.of(name, seeds=[seed])[key].value:.1f} {METRICS[key]}"
            machine = f"{own['device']}, {own['threads']} threads"
            rows.append([f"`{name}`", seed, value, machine, minutes or "unknown: resumed"])
    if rows:
        yield table(["Run", "Seed", "Result", "Device", "Processor minutes, all threads"], rows)
    if waiting := [f"`{name}`" for name in figures.runs if not figures.seeds[name]]:
        yield f"Not run: {', '.join(waiting)}."
