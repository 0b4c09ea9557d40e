import jax
import numpy as np
import pytest
from support.methods import KEY, compile_quickly, sample_params

from gdrl_jax.batch import Batch
from gdrl_jax.methods.flow_ica import build_flow_ica
from gdrl_jax.nn.single_view import Unmixing


def test_likelihood_is_normalized_per_domain_and_decode_inverts_encode():
    method = build_flow_ica(Unmixing(1), domain_count=2)
    grid = np.linspace(-15, 15, 3001, dtype=np.float32)
    batch = Batch.of({"x": np.tile(grid, 2)[:, None]}, domain=np.repeat([0, 1], len(grid)))
    params = sample_params(method.init, batch, std=0.1)
    params["network"]["params"]["first"] = np.eye(1, dtype=np.float32)

    @compile_quickly
    def evaluate_method(params, batch):
        loss, aux = method.loss(params, method.hyper, batch, KEY, 0.0)
        return loss, aux["log_likelihood"], method.decode(params, method.encode(params, batch))

    loss, log_likelihood, round_trip = jax.device_get(evaluate_method(params, batch))
    densities = np.exp(log_likelihood).reshape(2, -1)
    np.testing.assert_allclose(np.trapezoid(densities, grid), 1, atol=2e-3)
    assert np.abs(densities[0] - densities[1]).max() > 0.01
    assert loss == pytest.approx(-log_likelihood.mean(), rel=1e-4)
    np.testing.assert_allclose(round_trip["columns"], batch.views["x"], atol=1e-3)
