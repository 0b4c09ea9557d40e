import jax
import numpy as np
import pytest
from support.methods import KEY, compile_quickly

from gdrl_jax.batch import Batch
from gdrl_jax.methods.subset_encoder import build_subset_encoder_method, sample_view_subsets


def build_batch(view_scores, row_count=3000):
    scores = np.tile(np.float32(view_scores)[:, None], (row_count, 1, 1))
    latents = np.zeros((row_count, 1), np.float32)
    return Batch.of({"scores": scores, "latents": latents}, {"scores": np.full_like(scores, 1e6)})


def test_every_proper_subset_size_is_equally_likely():
    masks = jax.device_get(compile_quickly(sample_view_subsets)(build_batch([1] * 4), KEY))
    frequencies = np.bincount(masks.sum(0)[:, 0], minlength=5) / 3000
    np.testing.assert_allclose(frequencies, [0, 1 / 3, 1 / 3, 1 / 3, 0], atol=0.03)
    np.testing.assert_allclose(masks.mean((1, 2)), 0.5, atol=0.03)


def test_loss_shows_one_of_two_views_per_row():
    method, batch = build_subset_encoder_method(4), build_batch([1, -3])
    params = method.init(KEY, batch)
    params["encoder"]["linear"]["kernel"][[0, 2]] = 1  # the sum of the visible scores
    loss, _ = compile_quickly(method.loss)(params, method.hyper, batch, KEY, 0.0)
    assert float(loss) == pytest.approx((1 + 9) / 2, abs=0.3)
    latents = method.encode(params, batch)
    np.testing.assert_allclose(method.decode(params, latents)["latents"], -2, atol=1e-4)
