import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hem import InputError, hem_loss
from hem.models import loss
from hem.models.loss import authors_loss


def equation_1(predictions, hem, epsilon):
    pairs = list(combinations(range(len(hem)), 2))
    total = predictions.sum() * 0
    for i, j in pairs:
        if np.linalg.norm(hem[i] - hem[j]) < epsilon:
            total = total + ((predictions[i] - predictions[j]) ** 2).sum()
    return total / len(pairs)


def authors_code(logits, hem, epsilon):
    terms = [
        [
            len(hem) * (logits[i] - logits[j]) ** 2 * max(epsilon - abs(h[i] - h[j]), 0)
            for i, j in combinations(range(len(hem)), 2)
        ]
        for h in hem.T
    ]
    return torch.stack([torch.stack(term).mean() for term in terms])


def assert_same(fast, plain, talks, labels, modalities, epsilon, seed):
    rng = np.random.default_rng(seed)
    values = torch.tensor(rng.random((talks, labels)), requires_grad=True)
    hem = rng.random((talks, modalities))
    found, expected = fast(values, hem, epsilon), plain(values, hem, epsilon)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(v.sum(), values) for v in (found, expected)))


PAIRS = pytest.mark.parametrize(
    ("fast", "plain"), [(hem_loss, equation_1), (authors_loss, authors_code)]
)


@PAIRS
@given(
    st.integers(2, 12), st.integers(1, 6), st.integers(1, 3), st.floats(0, 2), st.integers(0, 99)
)
def test_value_and_gradient_equal_a_double_loop(fast, plain, talks, labels, hems, epsilon, seed):
    assert_same(fast, plain, talks, labels, hems, epsilon, seed)


@PAIRS
def test_blocks_of_rows_change_nothing(fast, plain, monkeypatch):
    monkeypatch.setattr(loss, "_BLOCK", 100)
    assert_same(fast, plain, 23, 6, 2, 0.4, 0)


def test_a_pair_exactly_epsilon_apart_is_not_close():
    predictions, hem = torch.tensor([0.0, 1.0]), [0.25, 0.75]
    assert [hem_loss(predictions, hem, e).item() for e in (0.5, 0.51)] == [0, 1]


def test_a_talk_without_hem_is_close_to_none():
    predictions, hem = torch.tensor([0.0, 1.0, 5.0]), [0.5, 0.5, np.nan]
    assert hem_loss(predictions, hem, 0.1).item() == pytest.approx(1 / 3)
    assert authors_loss(predictions, hem, 0.1).item() == pytest.approx(0.1)


def test_one_talk_has_no_penalty():
    assert hem_loss(torch.ones(1, 6, requires_grad=True), [[0.5, 0.5]], 0.1).item() == 0


@pytest.mark.parametrize(
    ("predictions", "hem", "epsilon", "message"),
    [
        (torch.zeros(3), [0, 1], 0.1, "3 predictions but 2 rows"),
        (torch.zeros(2), [0, 1], -1, "0 or more"),
        (torch.zeros(2), [0, 1], float("nan"), "0 or more"),
        (torch.tensor([0, 1]), [0, 1], 0.1, "floating-point"),
        (np.zeros(2), [0, 1], 0.1, "torch tensor"),
    ],
)
def test_bad_input_is_named(predictions, hem, epsilon, message):
    with pytest.raises(InputError, match=message):
        hem_loss(predictions, hem, epsilon)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_twenty_thousand_talks_in_one_batch_fit_in_a_gigabyte():
    code = """
import pathlib, torch, hem
values = torch.rand(20_000, 6, requires_grad=True)
value = hem.hem_loss(values, torch.rand(20_000, 2), 2.0)
value.backward()
# Every pair is close, and the mean squared difference of a pair is twice the variance.
torch.testing.assert_close(value, 2 * values.var(0).sum(), rtol=1e-3, atol=0)
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert int(done.stdout) * 1024 < 1e9
