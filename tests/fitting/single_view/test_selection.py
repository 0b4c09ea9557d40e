import numpy as np
import pytest

from gdrl_jax.fitting.single_view.selection import holds_up, rejoined, supported


def test_supported_rejects_redundant_and_unreliable_directions():
    strong, *weak = np.random.default_rng(0).normal(size=(5, 1000))
    quadratic = (strong**2 - 1) / 2**0.5
    directions = np.c_[strong, quadratic, weak[0], 0.8 * weak[1], 0.8 * weak[2], 0.5 * weak[3]]
    dense, sparse = np.ones(100), np.arange(100) < 4
    effects = np.c_[dense, sparse, 0.1 * dense, 0.1 * dense, sparse, dense]
    assert supported(directions, effects).tolist() == [True, False, True, False, True, False]


@pytest.mark.parametrize("seed", range(5))
def test_rejoined_merges_split_factor_but_not_clusters_or_independent_factors(seed):
    rng = np.random.default_rng(seed)
    z, clusters = rng.normal(size=(3, 1000)), np.eye(3)[rng.integers(0, 3, 1000), :2].T
    signals = [z[0].clip(0), z[1], (-z[0]).clip(0), z[2] ** 3, *clusters]
    latents = np.transpose(signals) + 0.1 * rng.normal(size=(1000, 6))
    variances, axes = np.linalg.eigh(np.cov(latents.T))
    whitened = (latents - latents.mean(0)) @ axes / np.sqrt(variances) @ axes.T
    rotation, is_redundant = rejoined(whitened)
    assert list(np.flatnonzero(is_redundant)) == [2]
    assert abs(np.corrcoef(whitened @ rotation[:, 0], z[0])[0, 1]) > 0.98
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(6), atol=1e-12)
    nearly_collinear = whitened[:, [1, 1]] + [0, 0.01] * whitened[:, [0, 2]]
    assert not rejoined(nearly_collinear)[1].any()


def test_holds_up_requires_half_of_training_gain_or_large_gain():
    training_gains = np.repeat([[4.0], [4.0], [100.0], [100.0]], 40, 1)
    held_out_gains = np.repeat([[2.1], [1.9], [5.1], [4.9]], 40, 1)
    assert holds_up(held_out_gains, training_gains).tolist() == [True, False, True, False]
    assert holds_up(held_out_gains + np.tile([-1, 1], 20), training_gains).all()
    assert holds_up(0 * held_out_gains[:, :10], training_gains).all()
