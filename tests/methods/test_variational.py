import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.methods import KEY, compile_quickly, sample_normal, sample_params

from gdrl_jax.batch import Batch
from gdrl_jax.methods import Penalty, dependent_noise
from gdrl_jax.nn.flows import StandardNormal
from gdrl_jax.training import Trainer, from_rows

BATCH = Batch.of({"x": sample_normal(0, 200, 3)}, domain=np.arange(200) % 2)
NORM_PENALTY = Penalty(
    lambda params, latents, decode, batch, key: batch.mean(latents**2).sum(), 0.0
)


def test_penalty_receives_posterior_mean_and_decode_defaults_to_zero_noise():
    method = dependent_noise(
        3, 2, hidden=4, sparse=False, noise_prior=StandardNormal(), penalties={"norm": NORM_PENALTY}
    )

    @compile_quickly
    def evaluate_method(params):
        latents = method.encode(params, BATCH)
        _, aux = method.loss(params, method.hyper, BATCH, KEY, 0.0)
        expected = method.decode(params, latents, jnp.zeros_like(latents))
        return latents, aux["norm"], method.decode(params, latents), expected

    outputs = evaluate_method(sample_params(method.init, BATCH))
    latents, penalty, reconstruction, expected = jax.device_get(outputs)
    assert penalty == pytest.approx((latents**2).mean(0).sum(), rel=1e-5)
    np.testing.assert_array_equal(reconstruction["x"], expected["x"])
    assert set(method.optimisers(method.hyper, 10)) == {method.labels(None)}


@pytest.mark.slow
def test_jacobian_penalty_shrinks_jacobian_and_keeps_reconstruction():
    method = dependent_noise(3, 3, hidden=16, penalties={"norm": NORM_PENALTY})
    state = Trainer(method, 1000, 32, chunk=1000).train(
        from_rows(BATCH),
        jnp.stack([KEY, KEY]),
        hyper={"learning_rate": 5e-3},
        sweep={"jacobian": [0.0, 1.0]},
    )
    compute_aux = jax.vmap(lambda params: method.loss(params, method.hyper, BATCH, KEY, 1.0)[1])
    aux = jax.device_get(compile_quickly(compute_aux)(state.params))
    assert aux["jacobian"][1] < 0.1 * aux["jacobian"][0]
    assert (aux["error"] < 0.2).all()
