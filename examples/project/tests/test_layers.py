import layers
import pytest
import torch

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_embed():
    table, ids = torch.randn(100, 64, device="cuda"), torch.randint(100, (12,), device="cuda")
    assert torch.equal(layers.embed(table, ids), table[ids])


@pytest.mark.parametrize("rows", [5, 32])
def test_scale_rows(rows):
    x, factors = torch.randn(rows, 256).cuda(), torch.randn(rows).cuda()
    torch.testing.assert_close(layers.scale_rows(x, factors), x * factors[:, None])


@pytest.mark.parametrize("shape", [(4, 100), (7, 1000)])
def test_softmax(shape):
    x = torch.randn(shape, device="cuda")
    torch.testing.assert_close(layers.softmax(x), x.softmax(1))


def test_relu():
    x = torch.randn(3000, device="cuda")
    assert torch.equal(layers.relu(x), x.relu())
