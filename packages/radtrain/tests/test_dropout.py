import pytest
import torch

from radtrain import Architecture, build_network


def test_dropout_acts_in_training_alone_and_adds_no_weights():
    plain, dropping = (
        build_network(Architecture("vgg11", 16, last_stage="features_4", dropout=rate), 1, "random")
        for rate in (0, 0.5)
    )
    dropping.load_state_dict(plain.state_dict())
    images = torch.rand(2, 1, 16, 16, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(dropping(images), plain(images))
    assert not torch.equal(dropping.train()(images), plain.train()(images))
    with pytest.raises(ValueError, match="dropout"):
        Architecture(dropout=1)
