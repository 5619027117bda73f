import csv
import random

import numpy as np
import pytest
import torch
import toys
from torch.testing import assert_close

import gumption
from gumption.answerer.answering import reply
from gumption.answerer.calibration import calibrate
from gumption.answerer.language import is_english, split_sentences
from gumption.answerer.model import Answerer
from gumption.answerer.seeds import Seeds, read_seeds
from gumption.backbone.layout import Layout
from gumption.data.files import load_examples
from gumption.errors import InputError

PAPER = {"recipe": "dscqa-paper", "general_prefix": 3, "general_bottleneck": 8}
PAPER |= {"dynamic_bottleneck": 8, "sentence_encoder": "backbone", "learning_rate": 1e-2}


def skills_of(text):
    seeds = Seeds(read_seeds(None))
    return {skill for skill, needed in zip(seeds.skills, seeds.labels(text), strict=True) if needed}


def test_seeds_match_whole_words():
    assert skills_of("A dog is NEVER as big as a bus") == {"negation", "plausibility", "comparison"}
    assert skills_of("Cats don’t purchase anything") == {"negation"}
    assert skills_of("Nothingness is another cannery") == {"unknown"}


def test_seeds_mostly_agree_with_the_authors_labels(public_data):
    with (public_data / "known-answers" / "skill-labels-dev.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    questions = load_examples("csqa", "dev") + load_examples("csqa2", "dev")
    pairs = zip(questions, rows, strict=True)
    agree = [skills_of(question.text) == set(row["skills"].split(", ")) for question, row in pairs]
    print(f"{np.mean(agree):.1%} of the dev questions get exactly the same skills")
    assert np.mean(agree) > 0.93  # theirs also match inside words


def test_users_bring_their_own_skills(tmp_path, train_answerer):
    (tmp_path / "skills.toml").write_text('diet = ["never eats"]\nability = ["can ... eat"]\n')
    train_answerer(tmp_path / "model", seeds=str(tmp_path / "skills.toml"), skill_epochs=40)
    (tmp_path / "skills.toml").unlink()
    skills = gumption.Gumption(model=tmp_path / "model").answer("She never eats jam?").skills
    assert list(skills) == ["diet", "ability", "unknown"]
    assert max(skills, key=skills.get) == "diet"


def test_a_bad_skills_file_is_refused(tmp_path):
    (tmp_path / "skills.toml").write_text('diet = "eat"')
    with pytest.raises(InputError, match="diet needs a list of words"):
        read_seeds(str(tmp_path / "skills.toml"))


def test_the_dynamic_skill_is_multi_head_attention_over_the_skill_means(engine):
    skills = engine.answerer.skills
    sentences = engine.answerer.embed_sentences(["He never eats rock", "Tom can eat"])
    stock = torch.nn.MultiheadAttention(96, 12, bias=False)
    query, key, value, out = skills.attention.detach()
    stock.in_proj_weight.data = torch.cat([query.T * 8**0.5 / 8.0, key.T, value.T])
    stock.out_proj.weight.data = out.T
    means = skills._narrowed(skills.means)
    wanted = stock(skills._narrowed(sentences), means, means)
    assert_close(skills.dynamic_skill(sentences), wanted, atol=1e-4, rtol=1e-4)


def test_the_keyword_focus_is_one_softmax_over_real_tokens(engine):
    torch.manual_seed(0)
    states, skills = torch.randn(7, 48), engine.answerer.skills
    focus = skills.keyword_focus(states, Layout([2, 5], toys.CPU)).exp()
    assert_close(focus.sum(1), torch.ones(2))
    assert_close(focus[0, :2], skills.keyword_focus(states[:2], Layout([2], toys.CPU))[0].exp())


def test_a_batch_of_questions_equals_single_ones(engine):
    asked = [
        ("He never eats rock?", []),
        ("Jam?", []),
        ("Why?", ["a", "b", "c"]),
        ("Who?", list("xy")),
    ]
    for together, (question, choices) in zip(engine.answer(asked), asked, strict=True):
        alone = engine.answer(question, choices)
        assert together.probabilities == pytest.approx(alone.probabilities, abs=1e-4)
        assert together.skills == pytest.approx(alone.skills, abs=1e-4)


@pytest.mark.parametrize("count", [2, 3, 5, 6, 11, 32])
def test_the_answer_is_a_choice_whatever_their_order(engine, count):
    draw = random.Random(count)
    choices = [f"{draw.choice(toys.FOODS)} {number}" for number in range(count - 1)]
    choices.append(choices[0])
    first = engine.answer("What can Tom eat?", choices)
    assert first.answer == max(sorted(first.probabilities), key=first.probabilities.get)
    assert set(first.probabilities) == set(choices)
    assert sum(first.probabilities.values()) == pytest.approx(1)
    assert engine.answer("What can Tom eat?", draw.sample(choices, count)) == first


def test_yes_and_no_as_choices_are_the_yes_no_question(engine):
    plain, listed = engine.answer("Tom eats mud?"), engine.answer("Tom eats mud?", ["No", "Yes"])
    assert listed.probabilities["Yes"] == plain.probabilities["yes"]


@pytest.mark.parametrize(
    ("question", "choices", "message"),
    [
        ("Why?", ["one"], "2 to 32 choices, not 1"),
        ("Why?", list(map(str, range(33))), "2 to 32 choices, not 33"),
        ("Why?", ["one", " "], "choice 2 is empty"),
        ("Why?", "ab", "list of texts"),
        ("", [], "question is empty"),
        ("Why?", ["rock " * 300, "soap " * 300], "the limit is 512"),
        ("Why \ue000?", [], "cannot read"),
    ],
)
def test_a_bad_question_is_refused(engine, question, choices, message):
    with pytest.raises(InputError, match=message):
        engine.answer(question, choices)


def test_each_ablation_and_baseline_trains_and_answers_differently(tmp_path, train_answerer):
    no_skills = {"dynamic_prefix": 0, "keyword_focus": False}
    variants = [
        {}, {"dynamic_prefix": 0}, {"keyword_focus": False}, {"skill_classes": False},
        {**no_skills, "static_labels": True}, {"dynamic_prefix": 3}, no_skills,
        {**no_skills, "general_prefix": 0, "fine_tune": True},
        {"sentence_encoder": str(toys.save_bert(tmp_path / "bert"))},
    ]  # fmt: skip
    seen = set()
    for number, changes in enumerate(variants):
        train_answerer(tmp_path / str(number), **PAPER | changes)
        engine = gumption.Gumption(model=tmp_path / str(number), precision="float32")
        yes_no, choice = engine.answer(["Tom never eats mud?", ("When?", ["soon", "later"])])
        assert bool(choice.focus) == changes.get("keyword_focus", True)
        seen.add((yes_no.probabilities["yes"], choice.probabilities["soon"]))
    assert len(seen) == len(variants)


def test_a_saved_and_reloaded_answerer_gives_the_same_outputs(engine, tmp_path):
    model = engine.answerer
    model.save(tmp_path / "again")
    queries = [model.queries.statement("He eats ice."), model.queries.question("Who?", list("ab"))]
    assert reply(Answerer.load(tmp_path / "again", toys.DEVICE, "float32"), queries) == reply(
        model, queries
    )


def test_calibration_recovers_true_probabilities_and_keeps_its_limits():
    draw = np.random.default_rng(0)
    true_odds = draw.normal(0, 3, 20_000)
    sensible = draw.random(20_000) < 1 / (1 + np.exp(-true_odds))
    log_odds = 3 * true_odds + 2
    fitted = calibrate([(log_odds, sensible)], false_alarms=0.05, unsure=0.2)
    assert (fitted.scale, fitted.shift) == pytest.approx((1 / 3, -2 / 3), abs=0.05)
    verdicts = np.array([fitted.verdict(fitted.plausibility(each)) for each in log_odds])
    assert 0.045 < np.mean(verdicts[sensible] == "nonsense") <= 0.05
    assert 0.19 < np.mean(verdicts == "unsure") <= 0.2


@pytest.mark.parametrize(
    "text",
    [
        "He eats soap.", "Thanks!", "Restart nginx and rerun kubectl on the prod cluster.",
        "Zoë Okonkwo met Xiaoming in Ouagadougou.", "COWS CAN'T FLY", "I won't go.",
    ],
)  # fmt: skip
def test_english_is_judged(text):
    assert is_english(text)


@pytest.mark.parametrize(
    "text",
    [
        "Le chat mange une souris dans le jardin.", "Der Hund trinkt Wasser aus dem Napf.",
        "El perro come piedras en la playa.", "Il gatto beve il latte.", "De kat zit in de boom.",
        "Vado a Roma", "猫は魚を食べる。", "Кошка пьёт молоко.", "12 345", "?!", "asdf qwer zxcv",
    ],
)  # fmt: skip
def test_other_text_is_not(text):
    assert not is_english(text)


def test_sentences_are_split_without_list_numbers():
    assert split_sentences("Dr. Lee ran 3.5 km. It rained!") == [
        "Dr. Lee ran 3.5 km.",
        "It rained!",
    ]
    assert split_sentences("...") == ["..."]
