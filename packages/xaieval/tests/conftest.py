import pytest
import torch
from torch import nn

SIDE = 24
QUICK = {
    "lime": {"samples": 60, "segments": 12},
    "baylime": {"samples": 60, "segments": 12},
    "shap": {"samples": 6},
    "integrated_gradients": {"steps": 6},
    "smoothgrad": {"samples": 6},
    "distdeepshap": {"samples": 6},
    "blrp": {"samples": 6},
    "cxplain": {"members": 2, "epochs": 2, "samples": 4, "block": 6},
}


class SmallNet(nn.Module):
    """Normalises its input, and has a reused in-place ReLU, a functional one, a shortcut and overlapping pooling."""

    def __init__(self, outputs, channels, dropout):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(channels, 8, 3, padding=1), nn.BatchNorm2d(8))
        self.relu = nn.ReLU(inplace=True)
        self.pool = nn.MaxPool2d(3, 2, 1)
        self.branch = nn.Conv2d(8, 8, 3, padding=1)
        self.last = nn.Sequential(nn.Conv2d(8, 16, 3, padding=1), nn.ReLU())
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(16, outputs))

    def forward(self, images):
        features = self.pool(self.relu(self.stem((images - 0.5) / 0.2)))
        mixed = torch.relu(self.branch(features))
        self.relu(mixed := mixed - features)
        return self.head(self.last(mixed + features).mean(dim=(2, 3)))


@pytest.fixture(scope="session")
def small_net():
    def build(outputs=2, channels=1, dropout=0.2):
        torch.manual_seed(0)
        return SmallNet(outputs, channels, dropout).eval()

    return build


@pytest.fixture(scope="session")
def phantoms():
    def draw(count, seed=0):
        """Images, labels and masks. Three corners hold a dark disc; the fourth of every other image, a bright one."""
        generator = torch.Generator().manual_seed(seed)
        corners = torch.rand(count, 4, 1, 1, generator=generator).argsort(dim=1)
        rows, columns = (
            4
            + 13 * torch.stack([corners // 2, corners % 2])
            + torch.randint(3, (2, *corners.shape), generator=generator)
        )
        discs = (torch.arange(SIDE)[:, None] - rows).square() + (torch.arange(SIDE) - columns).square() <= 12
        labels = torch.arange(count) % 2
        masks = discs[:, 0] & labels.bool()[:, None, None]
        tissue = 0.5 + 0.03 * torch.randn(count, SIDE, SIDE, generator=generator)
        return (tissue + 0.3 * masks - 0.3 * discs[:, 1:].any(dim=1)).clamp(0, 1)[:, None], labels, masks

    return draw


@pytest.fixture(scope="session")
def quick_explainer(phantoms):
    """Any explainer, with few samples."""
    from xaieval.explainers import make_explainer

    def build(name, model, **settings):
        return make_explainer(name, model, **{"references": phantoms(8, seed=9)[0], **QUICK.get(name, {}), **settings})

    return build
