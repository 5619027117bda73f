"""Our forward passes, held to stock transformers."""

import pytest
import torch
import toys
import transformers
from torch.testing import assert_close
from toys import CPU, random_tokens

from gumption.backbone.decoding import beam_search
from gumption.backbone.hub import Source
from gumption.backbone.int8 import Int8Linear, quantize, weight_limit
from gumption.backbone.linear import Dropout, Gelu, Lora
from gumption.backbone.load import load_backbone
from gumption.backbone.protocol import NO_ADAPTER, Adapter
from gumption.errors import InputError

CLOSE = {"atol": 2e-4, "rtol": 1e-4}
needs_int8 = pytest.mark.skipif(not weight_limit(), reason="this CPU has no fast int8")


def load(folder, precision="float32"):
    return load_backbone(Source.resolve(str(folder)), CPU, precision)


def stock_t5_loss(stock, source, target):
    output = stock(torch.tensor([[*source, 1]]), labels=torch.tensor([[*target, 1]]))
    return output.loss * (len(target) + 1)


def prefixes(rows, length, seed=0):
    torch.manual_seed(seed)
    return [[torch.randn(layers, rows, 2, 4, length, 8)] for layers in (2, 3)]


def int8_layer(weight, peaks):
    parts = quantize(weight, peaks, weight_limit())
    return Int8Linear(lambda: parts["weight"], parts["scale"], parts["damping"])


@pytest.fixture(params=["t5", "t5 with an adapter", "gpt2"])
def case(request, t5, gpt2):
    """A backbone, and the adapter for any rows of four."""
    if request.param != "t5 with an adapter":
        return load(gpt2 if request.param == "gpt2" else t5), lambda rows: NO_ADAPTER
    backbone = load(t5)
    lora = Lora(backbone.linear_shapes(), 2)
    for up in lora.up.values():
        torch.nn.init.normal_(up, std=0.05)
    shared, own = prefixes(1, 3), prefixes(4, 1, seed=1)
    return backbone, lambda rows: Adapter(
        lora.updates(), *([*a, b[0][:, rows]] for a, b in zip(shared, own, strict=True))
    )


@pytest.mark.parametrize("gated", [True, False])
def test_t5_with_an_empty_prefix_equals_the_stock_model(tmp_path, gated):
    folder = toys.save_t5(tmp_path, gated)
    stock = transformers.T5ForConditionalGeneration.from_pretrained(folder)
    sources, targets = random_tokens(0, 5, 20), random_tokens(1, 5, 20)
    wanted = torch.stack([stock_t5_loss(stock, *p) for p in zip(sources, targets, strict=True)])
    for adapter in NO_ADAPTER, Adapter({}, *prefixes(1, 0)):
        found = load(folder).target_losses(sources, [[target] for target in targets], adapter)
        assert_close(found, wanted, **CLOSE)


def test_a_prefix_changes_the_encoders_output(t5):
    backbone, sources = load(t5), random_tokens(0, 3)
    plain, _ = backbone.run_encoder(sources, NO_ADAPTER)
    steered, _ = backbone.run_encoder(sources, Adapter({}, *prefixes(1, 2)))
    assert (plain - steered).abs().amax(1).min() > 1e-3


def test_prefixes_act_as_tokens_just_left_of_the_text_in_both_stacks(t5):
    stock = transformers.T5ForConditionalGeneration.from_pretrained(t5)
    (encoder,), (decoder,) = prefixes(1, 3)

    def with_prefix(attention, first, prefix):
        def forward(states, *args, **kwargs):
            q, k, v = (
                layer(states).unflatten(2, (4, 8)).transpose(1, 2)
                for layer in (attention.q, attention.k, attention.v)
            )
            k, v = torch.cat([prefix[:, 0], k], 2), torch.cat([prefix[:, 1], v], 2)
            size = k.shape[2]
            bias = first.compute_bias(size, size)
            if attention.is_decoder:
                bias = bias + torch.full((size, size), -torch.inf).triu(1)
            mixed = (q @ k.transpose(2, 3) + bias[:, :, 3:]).softmax(3) @ v
            return attention.o(mixed.transpose(1, 2).flatten(2)), None, None

        attention.forward = forward

    for stack, prefix in (stock.encoder, encoder), (stock.decoder, decoder):
        layers = [block.layer[0].SelfAttention for block in stack.block]
        for attention, own in zip(layers, prefix, strict=True):
            with_prefix(attention, layers[0], own)
    source, target = [7, 8, 9, 10, 11], [12, 13, 14]
    found = load(t5).target_losses([source], [[target]], Adapter({}, [encoder], [decoder]))
    assert_close(found[0], stock_t5_loss(stock, source, target), **CLOSE)


def test_a_low_rank_update_equals_merged_weights(t5):
    backbone = load(t5)
    stock = transformers.T5ForConditionalGeneration.from_pretrained(t5)
    down, up = torch.randn(2, 64) / 8, torch.randn(2, 48)
    stock.decoder.block[1].layer[2].DenseReluDense.wo.weight.data += up.T @ down
    found = backbone.target_losses([[7, 8]], [[[9]]], Adapter({"decoder/1/feed_out": (down, up)}))
    assert_close(found[0], stock_t5_loss(stock, [7, 8], [9]), **CLOSE)


def test_gpt2_reads_its_source_both_ways_and_its_target_left_to_right(gpt2):
    stock = transformers.GPT2LMHeadModel.from_pretrained(gpt2, attn_implementation="eager")
    source, target = [7, 8, 9, 10], [11, 12, 13]
    mask = torch.full((8, 8), -torch.inf).triu(1)
    mask[:4, :4] = 0
    tokens, wanted = torch.tensor([[*source, 1, *target]]), torch.tensor([*target, 1])

    def loss(**options):
        logits = stock(tokens, **options).logits[0, 4:]
        return torch.nn.functional.cross_entropy(logits, wanted, reduction="sum")

    found = load(gpt2).target_losses([source], [[target]], NO_ADAPTER)[0]
    assert_close(found, loss(attention_mask=mask[None, None]), **CLOSE)
    assert abs(found - loss()) > 1e-2


def test_a_padded_batch_equals_single_rows(case):
    backbone, adapter = case
    sources = random_tokens(2, 4, 40)
    targets = [random_tokens(seed, 1 + seed % 3, 30) for seed in range(4)]
    alone = [
        backbone.target_losses([sources[row]], [[target]], adapter([row]))
        for row in range(4)
        for target in targets[row]
    ]
    together = backbone.target_losses(sources, targets, adapter([0, 1, 2, 3]))
    assert_close(together, torch.cat(alone), **CLOSE)
    for source, states in zip(sources, backbone.encode(sources, 1), strict=True):
        assert_close(states, backbone.encode([source], 1)[0], **CLOSE)


@torch.no_grad()
def test_decoding_with_and_without_the_cache_agree(case):
    backbone, adapter = case
    sources = random_tokens(3, 4)
    decoding = backbone.start(sources, adapter([0, 1, 2, 3]))
    rows = [(row, [], 0.0) for row in range(4)]
    scores = decoding.step(torch.arange(4), torch.full((4,), backbone.start_token)).log_softmax(1)
    for step, parents in enumerate([[0, 0, 1, 3], [1, 0, 3, 3], [0, 1, 2, 3], [2]]):
        tokens = [10 + step + place for place in range(len(parents))]
        rows = [
            (rows[p][0], [*rows[p][1], token], rows[p][2] + scores[p, token])
            for p, token in zip(parents, tokens, strict=True)
        ]
        scores = decoding.step(torch.tensor(parents), torch.tensor(tokens)).log_softmax(1)
        for place, (row, written, total) in enumerate(rows):
            uncached = backbone.target_losses([sources[row]], [[written]], adapter([row]))
            assert_close(total + scores[place, backbone.end_token], -uncached[0], **CLOSE)


class Markov:
    """A backbone whose next token depends only on its source, the step and the last token."""

    start_token = end_token = 0

    def __init__(self, seed):
        self.table = torch.randn(5, 3, 6, 6, generator=torch.Generator().manual_seed(seed))

    def start(self, sources, adapter):
        self.owners = torch.tensor([source[0] for source in sources])
        self.steps = iter(self.table)
        return self

    def step(self, parents, tokens):
        self.owners = self.owners[parents]
        return next(self.steps)[self.owners, tokens]


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("seed", range(5))
def test_batched_beam_search_equals_a_plain_one(seed, beams):
    model = Markov(seed)
    for source, found in enumerate(beam_search(model, [[0], [1], [2]], NO_ADAPTER, beams, 5)):
        table, live, done = model.table[:, source].log_softmax(2), [(0.0, [0])], []
        for step in range(5):
            grown = [
                (total + table[step, tokens[-1], token].item(), [*tokens, token])
                for total, tokens in live
                for token in range(step == 0, 6)
            ]
            best = sorted(grown, reverse=True)[: beams - len(done)]
            done += [each for each in best if each[1][-1] == 0]
            live = [each for each in best if each[1][-1] != 0]
        wanted = sorted(done + live, key=lambda e: (e[1][-1] != 0, -e[0] / (len(e[1]) - 1)))
        assert [each.tokens for each in found] == [[t for t in e[1] if t] for e in wanted]


@pytest.mark.parametrize("seed", range(5))
def test_a_margin_runs_from_greedy_decoding_to_the_whole_search(seed):
    def search(beams, margin):
        return beam_search(Markov(seed), [[0], [1], [2]], NO_ADAPTER, beams, 5, 1.0, margin)

    assert search(3, 0) == search(1, None) != search(3, None) == search(3, 100)


def test_gelu_and_its_gradient_equal_torchs():
    x = torch.linspace(-12, 12, 200, requires_grad=True)
    ours, theirs = Gelu()(x), torch.nn.functional.gelu(x, approximate="tanh")
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(y @ x.detach(), x) for y in (ours, theirs)), **CLOSE)


def test_dropout_drops_its_share_at_every_place_and_keeps_the_mean():
    torch.manual_seed(0)
    ones = torch.ones(40_000, 4)
    dropped = Dropout(0.1)(ones)
    assert_close((dropped == 0).float().mean(0), torch.full((4,), 0.1), atol=0.006, rtol=0)
    assert dropped.mean() == pytest.approx(1, abs=0.005)
    assert Dropout(0.1).eval()(ones) is ones


@needs_int8
@pytest.mark.parametrize("seed", range(3))
def test_int8_tracks_float_despite_outliers_and_whatever_rows_are_beside(seed):
    torch.manual_seed(seed)
    weight, x, upstream = torch.randn(96, 128), torch.randn(20, 128), torch.randn(20, 96)
    x[:, 5] *= 60
    weight[:, 5] /= 60
    x[3] *= 4
    layer = int8_layer(weight, x.abs().amax(0))
    found = layer(x.requires_grad_())
    (gradient,) = torch.autograd.grad(found, x, upstream)
    for ours, exact in (found, x @ weight.T), (gradient, upstream @ weight):
        assert ((ours - exact).norm(dim=1) / exact.norm(dim=1)).max() < 0.03
    assert torch.equal(layer(x[4:5]), found[4:5])


@pytest.mark.parametrize("precision", ["bfloat16", pytest.param("int8", marks=needs_int8)])
def test_lower_precisions_stay_near_float32(t5, precision):
    sources, targets = random_tokens(0, 6), [[target] for target in random_tokens(1, 6)]
    found, exact = (
        load(t5, each).target_losses(sources, targets, NO_ADAPTER)
        for each in (precision, "float32")
    )
    assert_close(found, exact, rtol=0.02, atol=0)
    assert not torch.equal(found, exact)


def test_characters_outside_the_vocabulary_are_spelled_out(t5):
    tokenizer = load(t5).tokenizer
    assert tokenizer.decode(tokenizer.encode("3 < 5 × ñ")) == "3 less than 5 times n"
    assert min(tokenizer.encode("a </s> <extra_id_0> <pad>")) > 4
    assert tokenizer.loses("a \ue000 b")
    assert not tokenizer.loses("soft\u00adhyphen café")


def test_text_past_the_limit_is_refused(t5):
    tokenizer = load(t5).tokenizer
    assert len(tokenizer.encode_within_limit("rock " * 512, "it")) == 512
    for words in 513, 10**6:
        with pytest.raises(InputError, match="the limit is 512"):
            tokenizer.encode_within_limit("rock " * words, "it")


@needs_int8
def test_int8_training_holds_down_unlikely_tokens(t5):
    head, states = load(t5, "int8").head, torch.randn(1, 48, requires_grad=True)
    upstream = torch.full((1, head.outputs), 3e-3)
    upstream[0, 7] = -1
    (found,) = torch.autograd.grad(head(states), states, upstream)
    weights = head.rows(torch.arange(head.outputs))
    assert_close(found, upstream @ weights, rtol=0, atol=0.01 * weights[7].abs().max())
