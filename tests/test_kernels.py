"""The fused CPU kernels and the workers, held to their plain torch forms."""

import os
import random
import subprocess
import sys
import threading

import pytest
import torch
from test_backbone import int8_layer, needs_int8
from torch.testing import assert_close
from toys import CPU

from gumption.backbone.attention import Pattern
from gumption.backbone.layout import Layout
from gumption.backbone.linear import GatedGelu, Linear, Norm
from gumption.backbone.workers import BatchSize, map_batches


def random_attention(seed):
    torch.manual_seed(seed)
    draw = random.Random(seed)
    heads, size = draw.choice([(3, 5), (4, 64), (16, 8)])
    asking = Layout([draw.randint(row == 0, 7) for row in range(5)], CPU)
    seen = torch.randint(20, (5, 9)).where(Layout([9, 1, 4, 9, 2], CPU).real, -1)
    bias = 3 * torch.randn(asking.longest, 9, heads)
    bias[0, 1:] = -torch.inf
    queries = torch.randn(sum(asking.lengths), 3 * heads * size)
    pool = torch.randn(20, 2 * heads * size).to(torch.bfloat16 if seed % 2 else torch.float32)
    return Pattern(asking, seen, bias), queries, pool


@pytest.mark.parametrize("seed", range(6))
def test_attention_in_place_equals_padded_attention(seed):
    pattern, *inputs = random_attention(seed)
    found, wanted = pattern.attend(*inputs), pattern.attend_padded(*inputs)
    assert_close(found, wanted, atol=1e-4, rtol=1e-4)
    assert not torch.equal(found, wanted)


@pytest.mark.parametrize("seed", range(8))
def test_attention_in_place_has_the_gradients_of_padded_attention(seed, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)  # with many, both would be padded
    pattern, *inputs = random_attention(seed)
    inputs = [each.float().requires_grad_() for each in inputs]
    outputs = pattern.attend(*inputs), pattern.attend_padded(*inputs)
    slope = torch.randn_like(outputs[0])
    found, wanted = (torch.autograd.grad(each, inputs, slope) for each in outputs)
    assert_close(found, wanted, atol=1e-4, rtol=1e-4)
    assert not torch.equal(found[1], wanted[1])


@needs_int8
@pytest.mark.parametrize("before", ["nothing", "norm", "gate", "relu"])
@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_a_fused_projection_equals_its_steps(before, seed):
    torch.manual_seed(seed)
    layer = int8_layer(torch.randn(40, 72), torch.rand(72) + 1)
    x = torch.randn(9, 144 if before == "gate" else 72) * torch.logspace(-2, 1.5, 9)[:, None]
    x[4] = 0
    norm = Norm(torch.nn.Parameter(torch.randn(72)), 1e-6)
    step = {"nothing": None, "norm": norm, "gate": GatedGelu(), "relu": torch.nn.ReLU()}[before]
    rest = [(torch.randn(3, 72), torch.randn(3, 40)), torch.randn(9, 40)] if seed else []
    found, wanted = layer.project(x, step, *rest), Linear.project(layer, x, step, *rest)
    assert ((found - wanted).norm(dim=1) <= 3e-3 * wanted.norm(dim=1)).all()


@needs_int8
def test_packing_a_matrix_changes_no_result():
    torch.manual_seed(0)
    layer, x = int8_layer(torch.randn(96, 128), torch.ones(128)), torch.randn(5, 128)
    before = layer(x)
    layer.matrix.pack()
    assert torch.equal(layer(x), before)


@pytest.mark.parametrize("count", [0, 1, 7, 100])
def test_workers_return_results_in_order_and_leave_the_thread_count(count):
    lengths, threads = random.Random(count).choices(range(1, 30), k=count), torch.get_num_threads()

    def double(batch):
        assert len(batch) <= 8
        assert len(batch) * max(lengths[i] for i in batch) <= 100
        assert not torch.is_grad_enabled()
        return [2 * item for item in batch]

    found = map_batches(double, range(count), lengths, BatchSize(8, 100), CPU)
    assert found == list(range(0, 2 * count, 2))
    later = []
    thread = threading.Thread(target=lambda: later.append(torch.get_num_threads()))
    thread.start()
    thread.join()
    assert later == [threads] == [torch.get_num_threads()]


def test_a_cpu_without_vnni_gets_the_same_losses(t5):
    script = """
import sys, torch
from gumption.backbone.hub import Source
from gumption.backbone.load import load_backbone
from gumption.backbone.protocol import NO_ADAPTER
for precision in "auto", "float32":
    model = load_backbone(Source.resolve(sys.argv[1]), torch.device("cpu"), precision)
    print(model.target_losses([[7, 8, 9]] * 40, [[[10, 11]]] * 40, NO_ADAPTER).mean().item())
"""
    capped = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
    command = [sys.executable, "-c", script, t5]
    done = subprocess.run(command, env=capped, capture_output=True, text=True, check=True)
    found, exact = map(float, done.stdout.split())
    assert found == pytest.approx(exact, rel=0.02)
