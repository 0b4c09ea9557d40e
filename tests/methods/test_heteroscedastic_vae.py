import jax
import numpy as np
import pytest
from scipy import stats
from support.methods import KEY, compile_quickly, sample_normal, sample_params

from gdrl_jax.batch import Batch
from gdrl_jax.methods.heteroscedastic_vae import build_heteroscedastic_vae
from gdrl_jax.nn.single_view import HeteroscedasticVAE

X = sample_normal(0, 16, 3)


def build_linear_case(domain_count):
    """Return a method, a batch, and parameters whose decoder is linear and the rest are 0."""
    method = build_heteroscedastic_vae(HeteroscedasticVAE(3, 2, hidden=4, domains=domain_count))
    batch = Batch.of({"x": X}, domain=np.arange(16) % domain_count)
    params = sample_params(method.init, batch, std=0)
    params["network"]["params"]["decoder"]["linear"]["kernel"] = sample_normal(1, 2, 6)
    return method, batch, params


@pytest.mark.parametrize("domain_count", [1, 2])
def test_loss_is_negative_elbo_plus_penalty(domain_count):
    method, batch, params = build_linear_case(domain_count)
    network_params = params["network"]["params"]
    network_params["shifts"][:] = 0.5
    compute_loss = compile_quickly(method.loss)
    loss, aux = jax.device_get(compute_loss(params, method.hyper, batch, KEY, 0.0))
    if domain_count == 1:
        jacobian = network_params["decoder"]["linear"]["kernel"]
        expected_penalty = method.hyper["sparsity"] * np.abs(jacobian).sum()
    else:
        expected_penalty = method.hyper["shift_price"] * 0.5 * 6
    assert loss + aux["log_likelihood"].mean() == pytest.approx(expected_penalty, abs=1e-3)

    # With zero parameters the posterior equals the prior, and every column is standard normal.
    zero_params = jax.tree.map(np.zeros_like, params)
    _, aux = compute_loss(zero_params, method.hyper, batch, KEY, 0.0)
    np.testing.assert_allclose(aux["log_likelihood"], stats.norm.logpdf(X).sum(1), atol=1e-4)


def test_encode_returns_posterior_mean_and_decode_splits_outputs():
    method, batch, params = build_linear_case(1)
    network_params = params["network"]["params"]
    network_params["guess"]["last"]["bias"][:] = [1, -2]

    @compile_quickly
    def evaluate_method(params):
        latents = method.encode(params, batch)
        moments = HeteroscedasticVAE(3, 2, hidden=4).apply(
            params["network"], X, batch.domain, method="encode_with_log_std"
        )
        return latents, moments, method.decode(params, latents)

    latents, moments, outputs = jax.device_get(evaluate_method(params))
    np.testing.assert_array_equal(moments, [latents, np.zeros_like(latents)])
    np.testing.assert_array_equal(latents, [[1, -2]] * 16)
    expected = latents @ network_params["decoder"]["linear"]["kernel"]
    actual = np.hstack([outputs["location"], outputs["log_scale"]])
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(("column_count", "expected_scale"), [(9, 1.0), (144, 0.5)])
def test_learning_rate_is_reduced_for_wide_tables(column_count, expected_scale):
    method = build_heteroscedastic_vae(HeteroscedasticVAE(column_count, 2))
    optimizer = method.optimisers(method.hyper, 10)["linear"]
    compute_update = compile_quickly(lambda x: optimizer.update(x, optimizer.init(x))[0])
    expected = -expected_scale * method.hyper["learning_rate"]
    np.testing.assert_allclose(compute_update(np.ones(2, np.float32)), expected, rtol=1e-4)
