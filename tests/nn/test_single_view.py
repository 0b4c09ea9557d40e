import jax
import numpy as np
import pytest
from support.methods import compile_quickly, sample_normal, sample_params

from gdrl_jax.nn.single_view import HeteroscedasticVAE, Unmixing


def test_unmixing_log_det_matches_autodiff_and_inverse_round_trips():
    network, x = Unmixing(4), sample_normal(0, 4)
    params = {
        "first": np.eye(4),
        "correction": sample_normal(1, 4, 4),
        "warps": {"shape": sample_normal(2, 2, 4)},
    }

    @compile_quickly
    def evaluate_network(variables):
        components, log_derivative = network.apply(variables, x)
        jacobian = jax.jacfwd(lambda x: network.apply(variables, x, None, method="encode"))(x)
        round_trip = network.apply(variables, components, method="inverse")
        return log_derivative.sum(), jacobian, round_trip

    log_det, jacobian, round_trip = jax.device_get(evaluate_network({"params": params}))
    assert log_det == pytest.approx(np.linalg.slogdet(jacobian).logabsdet, abs=1e-3)
    np.testing.assert_allclose(round_trip, x, atol=1e-3)


@pytest.mark.parametrize("dependent", [True, False])
def test_vae_noise_scale_depends_on_latents_only_if_dependent(dependent):
    network = HeteroscedasticVAE(columns=3, units=2, hidden=4, dependent=dependent)
    params = sample_params(network.init, sample_normal(0, 5, 3), np.zeros(5, int))
    differentiate = jax.jacfwd(
        lambda latents: network.apply(params, latents, method="compute_effects")
    )
    is_affected = np.any(np.asarray(compile_quickly(differentiate)(sample_normal(1, 2))), 1)
    np.testing.assert_array_equal(is_affected, [True] * 3 + [dependent] * 3)
