import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from radcore.modes import frozen_copy
from xaieval.engine.dense import DenseConv
from xaieval.engine.folding import fold_batch_norms
from xaieval.engine.prepare import prepare
from xaieval.engine.stem import StemConv
from xaieval.engine.winograd import WinogradConv

quick = settings(max_examples=25, derandomize=True, deadline=None)


def assert_stands_in(kind, conv, shape):
    assert kind.suits(conv.requires_grad_(False))
    inputs = torch.randn(shape, requires_grad=True)
    outputs, expected = kind(conv)(inputs).mul_(2), 2 * conv(inputs)
    torch.testing.assert_close(outputs, expected, atol=2e-4, rtol=0)
    upstream = torch.randn_like(expected)
    gradients = (torch.autograd.grad(result, inputs, upstream) for result in (outputs, expected))
    torch.testing.assert_close(*gradients, atol=2e-4, rtol=0)


@quick
@given(st.integers(1, 14), st.integers(3, 50), st.integers(3, 50), st.integers(0, 1), st.booleans())
def test_winograd_equals_the_convolution(count, height, width, padding, bias):
    torch.manual_seed(0)
    assert_stands_in(WinogradConv, nn.Conv2d(32, 40, 3, padding=padding, bias=bias), (count, 32, height, width))


@quick
@given(
    st.integers(1, 4), st.integers(1, 7), st.integers(2, 4), st.integers(0, 3), st.integers(7, 20), st.integers(7, 20)
)
def test_the_stem_equals_the_convolution(channels, kernel, stride, padding, height, width):
    torch.manual_seed(0)
    assert_stands_in(StemConv, nn.Conv2d(channels, 5, (kernel, 3), stride, (padding, 1)), (2, channels, height, width))


@pytest.mark.parametrize("side", [4, 5])
def test_a_dense_convolution_equals_the_convolution(side):
    torch.manual_seed(0)
    assert_stands_in(DenseConv, nn.Conv2d(512, 512, 4), (2, 512, side, side))


class Awkward(nn.Module):
    """Only `norm` may be folded, and `view` fails on channels-last tensors."""

    def __init__(self):
        super().__init__()
        self.conv, self.read_twice, self.run_twice = nn.Conv2d(1, 4, 3), nn.Conv2d(4, 4, 3), nn.Conv2d(4, 4, 1)
        self.norm, self.second, self.third = (nn.BatchNorm2d(4) for _ in range(3))

    def forward(self, images):
        self.kept = self.read_twice(self.norm(self.conv(images)))
        features = self.third(self.run_twice(self.run_twice(self.second(self.kept) + self.kept)))
        return features.view(len(images), -1)[:, :3]


@pytest.fixture
def awkward():
    torch.manual_seed(0)
    model = Awkward()
    model(torch.rand(4, 1, 8, 8))
    return model.eval()


def norms(model):
    return [name for name, module in model.named_modules() if isinstance(module, nn.BatchNorm2d)]


def test_only_safe_steps_are_taken(awkward):
    images = torch.rand(3, 1, 8, 8)
    prepared = prepare(awkward, images[:1])
    assert norms(prepared) == ["second", "third"]
    torch.testing.assert_close(prepared(images), awkward(images))


def test_a_kept_convolution_is_not_folded(awkward):
    model = frozen_copy(awkward)
    fold_batch_norms(model, torch.rand(1, 1, 8, 8), keep=model.conv)
    assert norms(model) == norms(awkward)


def test_a_step_that_changes_the_logits_is_left_out(awkward):
    awkward.norm.register_forward_hook(lambda module, inputs, output: 3 * output)
    images = torch.rand(2, 1, 8, 8)
    torch.testing.assert_close(prepare(awkward, images[:1])(images), awkward(images))


def test_a_model_that_cannot_be_copied_is_named(awkward):
    awkward.batches = (batch for batch in ())
    with pytest.raises(TypeError, match="copy of the model"):
        frozen_copy(awkward)
