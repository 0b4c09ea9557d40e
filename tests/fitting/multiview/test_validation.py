"""The evaluation of a structural layer on validation rows."""

import numpy as np
import pytest

from gdrl_jax.batch import Batch
from gdrl_jax.fitting.multiview.validation import ValidationSet, evaluate_params
from gdrl_jax.methods import structural

ROW_COUNT = 1000


@pytest.mark.parametrize("noise_variances", [(0.01, 0.01), (0.05, 0.1)])
def test_repeated_evaluation_converges_to_noise_of_each_view(noise_variances):
    rng = np.random.default_rng(0)
    loadings, variances = rng.normal(size=(2, 3, 12)), np.array(noise_variances)
    scores = rng.normal(size=(ROW_COUNT, 3)) @ loadings
    scores += np.sqrt(variances)[:, None, None] * rng.normal(size=scores.shape)
    coefficients = np.linalg.pinv(np.hstack(list(loadings))).reshape(2, 12, 3)
    params = structural.initialize_params(rng, loadings, coefficients, 0, 0.0)
    scores = scores.swapaxes(0, 1).astype(np.float32)
    batch = Batch.of({"scores": scores}, {"scores": np.full_like(scores, 1e4)})
    validation = ValidationSet(batch, np.arange(ROW_COUNT), np.zeros(2, bool))
    for _ in range(8):
        params = evaluate_params(params, 3, validation, unit_price=0.0).params
    # The scale of a Student-t distribution that is fitted to Gaussian residuals is a little low.
    estimates = structural.compute_score_variance(params).mean(1)
    np.testing.assert_allclose(estimates, variances, rtol=0.1)
