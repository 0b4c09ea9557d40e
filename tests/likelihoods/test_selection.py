"""The choice of a treatment and a likelihood from a view's values."""

import numpy as np
import pytest

from gdrl_jax.likelihoods.selection import select_likelihood, select_treatment

SHAPE = (300, 20)


def draw_counts(rng):
    return rng.negative_binomial(3, 0.3, SHAPE).astype(float)


def draw_mixed(rng):
    return np.hstack([rng.normal(size=SHAPE), rng.random(SHAPE) < 0.3])


@pytest.mark.parametrize(
    ("draw", "treatment", "likelihood"),
    [
        (lambda rng: rng.normal(size=SHAPE), "plain", "gaussian"),
        (lambda rng: rng.integers(1, 6, SHAPE), "plain", "gaussian"),
        (lambda rng: rng.lognormal(size=SHAPE), "log", "gaussian"),
        (lambda rng: rng.dirichlet(np.ones(20), 300), "proportions", "gaussian"),
        (draw_counts, "counts", "negative_binomial"),
        (
            lambda rng: draw_counts(rng) * rng.uniform(0.98, 1.02, SHAPE),
            "counts",
            "negative_binomial",
        ),
        (lambda rng: rng.random(SHAPE) < 0.3, "binary", "bernoulli"),
        (lambda rng: np.eye(4)[rng.integers(4, size=300)], "binary", "categorical"),
        (draw_mixed, "plain", "mixed"),
    ],
)
def test_selection_follows_values(draw, treatment, likelihood):
    x = draw(np.random.default_rng(0)).astype(float)
    x[0, 0] = np.nan
    assert select_treatment(x) == treatment
    assert select_likelihood(x, treatment) == likelihood
