"""Linear discriminant analysis, against its closed form."""

import numpy as np

from gdrl_jax.classification.discriminant import fit_discriminant
from gdrl_jax.classification.validation import LabeledRows


def test_fit_discriminant_of_two_identities_matches_fisher_direction():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(4, 4))
    shift = rng.normal(size=4)
    labels = np.arange(8000) % 2
    x = (rng.normal(size=(8000, 4)) @ mixing + np.outer(labels - 0.5, shift) / 4).astype("f")
    rows = LabeledRows(x[:4000] - x[:4000].mean(0), labels[:4000], x[4000:], labels[4000:])
    estimated = fit_discriminant(rows).axes[:, 0]
    expected = np.linalg.solve(mixing.T @ mixing, shift)
    assert abs(np.corrcoef(x @ estimated, x @ expected)[0, 1]) > 0.99
