"""Tiny models and data, built from nothing."""

import random
import string

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

CPU = torch.device("cpu")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"  # where the tiny models train and run
THINGS = {
    "rock": "hard", "soap": "bitter", "fire": "hot", "ice": "cold", "sand": "dry",
    "glass": "sharp", "mud": "dirty", "iron": "heavy",
}  # fmt: skip
FOODS = ["bread", "rice", "soup", "cake", "fish", "corn", "jam", "pie"]
PEOPLE = ["He", "She", "Tom", "Ann"]
FACTS = [
    *(("HasProperty", thing, quality) for thing, quality in THINGS.items()),
    *(("IsA", food, "food") for food in FOODS),
    ("HasPrerequisite", "eat", "food"),
    ("HasA", "mouth", "tooth"),
    ("UsedFor", "mouth", "eat"),
    ("AtLocation", "food", "kitchen"),
]


def write_table(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return path


def random_facts(seed, concepts=40, facts=130):
    draw = random.Random(seed)
    names = [f"word{number}" for number in range(concepts)] + ["the", "not"]
    relations = ["IsA", "HasA", "PartOf", "HasContext", "Synonym", "RelatedTo", "Likes"]
    return [(draw.choice(relations), *draw.sample(names, 2)) for _ in range(facts)]


def random_tokens(seed, count, longest=9):
    draw = random.Random(seed)
    return [[draw.randrange(5, 90) for _ in range(draw.randint(1, longest))] for _ in range(count)]


def _unigram():
    words = [*THINGS, *THINGS.values(), *FOODS, *PEOPLE, *string.ascii_letters]
    words += "yes no eats is food never not can than before too to eat".split()
    specials = ["<pad>", "</s>", "<unk>", "<extra_id_0>", "<extra_id_1>"]
    characters = string.ascii_letters + string.digits + "▁.,?!:;'\"|()/-_>"
    pieces = [*specials, *characters, *(f"▁{word}" for word in dict.fromkeys(words))]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=2))
    tokenizer.add_special_tokens(specials)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    tokenizer.decoder = decoders.Metaspace()
    return tokenizer


def _save(folder, build, tokenizer):
    torch.manual_seed(0)
    model = build(tokenizer.get_vocab_size())
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "layer_norm" in name or "relative_attention_bias" in name:
                weight.add_(0.3 * torch.randn_like(weight))
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def save_t5(folder, gated=True):
    """Heads times head size is not the model's width, as in flan-t5-small."""

    def build(size):
        config = transformers.T5Config(
            vocab_size=size, d_model=48, d_kv=8, num_heads=4, d_ff=64, num_layers=2,
            num_decoder_layers=3, decoder_start_token_id=0, dropout_rate=0.0,
            relative_attention_num_buckets=8, relative_attention_max_distance=12,
            feed_forward_proj="gated-gelu" if gated else "relu",
        )  # fmt: skip
        return transformers.T5ForConditionalGeneration(config)

    return _save(folder, build, _unigram())


def save_gpt2(folder):
    def build(size):
        config = transformers.GPT2Config(
            vocab_size=size, n_embd=32, n_head=2, n_layer=2, bos_token_id=1, eos_token_id=1,
            initializer_range=0.2,
        )  # fmt: skip
        return transformers.GPT2LMHeadModel(config)

    return _save(folder, build, _unigram())


def save_bert(folder):
    def build(size):
        config = transformers.BertConfig(
            vocab_size=size, hidden_size=24, num_hidden_layers=1, num_attention_heads=2,
            intermediate_size=32,
        )  # fmt: skip
        return transformers.BertModel(config)

    return _save(folder, build, _unigram())
