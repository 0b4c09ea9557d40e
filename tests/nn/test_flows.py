import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.methods import KEY, compile_quickly, sample_normal

from gdrl_jax.nn import flows

LAYER_FACTORIES = {
    "affine": lambda params: flows.build_affine(params[:, 0], params[:, 1]),
    "spline": flows.build_spline,
    "tails": lambda params: flows.TailWarp(params[:, :2]),
    "chain": lambda params: flows.build_chain(
        flows.build_affine(params[:, 0], params[:, 1]), flows.build_spline(params)
    ),
}


def evaluate_layer(name, params, x):
    """Return the log-determinant, the autodiff Jacobian and the round trip of `x`."""
    layer = LAYER_FACTORIES[name](params)
    y, log_det = layer.forward_and_log_det(x)
    return log_det, jax.jacfwd(layer.forward)(x), layer.inverse(y)


evaluate_compiled_layer = compile_quickly(evaluate_layer, static_argnums=0)


@pytest.mark.parametrize("name", LAYER_FACTORIES)
@given(seed=st.integers(0, 10_000))
def test_layer_log_det_matches_autodiff_and_inverse_round_trips(name, seed):
    x = 3 * sample_normal(seed, 5)  # some values lie outside the spline's range
    params = sample_normal(seed + 1, 5, 13)
    log_det, jacobian, round_trip = evaluate_compiled_layer(name, params, x)
    np.testing.assert_allclose(jacobian, np.diag(np.exp(log_det)), rtol=2e-3)
    np.testing.assert_allclose(round_trip, x, atol=0.01)


@pytest.mark.parametrize("name", LAYER_FACTORIES)
def test_layer_with_zero_params_is_identity(name):
    params = np.zeros((5, 13), np.float32)
    log_det, jacobian, _ = evaluate_compiled_layer(name, params, sample_normal(0, 5))
    np.testing.assert_allclose(jacobian, np.eye(5), atol=1e-4)
    np.testing.assert_allclose(log_det, 0, atol=1e-4)


@pytest.mark.parametrize("bins", [0, 4])
def test_conditional_flow_is_normalized_and_depends_on_context(bins):
    flow = flows.ConditionalFlow(bins, hidden=8)
    grid = np.linspace(-40, 40, 8001, dtype=np.float32)
    noise = np.stack([grid, grid], 1)
    params = compile_quickly(flow.init)(KEY, noise, noise)

    @compile_quickly
    def compute_density(noise, context):
        return jnp.exp(flow.apply(params, noise, jnp.full_like(noise, context)))

    densities = np.array([compute_density(noise, -2.0), compute_density(noise, 3.0)])
    np.testing.assert_allclose(np.trapezoid(densities, grid, axis=1), 1, atol=2e-3)
    assert np.abs(densities[0] - densities[1]).max() > 0.02
