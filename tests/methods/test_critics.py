import jax
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.methods import KEY, compile_quickly, sample_normal, sample_params

from gdrl_jax.batch import Batch
from gdrl_jax.methods import Method, club
from gdrl_jax.methods.critics import compute_club_bound
from gdrl_jax.training import Trainer, from_rows

CORRELATIONS = np.array([0.0, 0.5, 0.8])
PENALTY = club("a=1,b=1", hidden=16)


def sample_correlated_pair(correlation, row_count=20_000):
    x, noise = sample_normal(0, 2, row_count)
    y = correlation * x + (1 - correlation**2) ** 0.5 * noise
    return np.stack([x, y], 1).astype(np.float32)


def compute_penalty(params, latents):
    return PENALTY.loss(params, latents, None, Batch.of({"latents": latents}), KEY)


differentiate_penalty = compile_quickly(jax.value_and_grad(compute_penalty, (0, 1)))


@compile_quickly
def compute_weighted_bound(mean, log_variance, targets, weights):
    batch = Batch.of({"targets": targets}, weights=weights)
    return compute_club_bound(mean, log_variance, targets, batch)


@pytest.fixture(scope="module")
def trained_state():
    """One seed per correlation: critics trained by the penalty's gradient on fixed latents."""

    def loss(params, hyper, batch, key, progress):
        return PENALTY.loss(params, batch.table(), None, batch, key), {}

    def build_optimizers(hyper, step_count):
        return {"all": optax.adam(optax.cosine_decay_schedule(1e-2, step_count))}

    method = Method(
        init=lambda key, batch: PENALTY.init(key, batch.table()),
        encode=None,
        decode=None,
        loss=loss,
        optimisers=build_optimizers,
        labels=lambda params: "all",
        hyper={},
    )
    pairs = np.stack([sample_correlated_pair(correlation) for correlation in CORRELATIONS])
    source = from_rows(jax.vmap(Batch.of)({"latents": pairs}), per_seed=True)
    return Trainer(method, 1000, 512).train(source, jax.random.split(KEY, 3))


@given(st.integers(0, 1000))
def test_club_bound_matches_sum_over_row_pairs(seed):
    rng = np.random.default_rng(seed)
    mean, log_variance, targets = rng.normal(size=(3, 9, 2))
    weights = rng.dirichlet(np.ones(9))
    log_q = -((mean[:, None] - targets) ** 2) / (2 * np.exp(log_variance[:, None]))
    expected = np.einsum("i,iid->d", weights, log_q) - np.einsum("i,j,ijd", weights, weights, log_q)
    bound = compute_weighted_bound(mean, log_variance, targets, weights)
    np.testing.assert_allclose(bound, expected, rtol=1e-4, atol=1e-5)


def test_club_creates_no_array_of_row_pairs():
    latents = sample_correlated_pair(0.5, row_count=1009)
    params = sample_params(PENALTY.init, latents)
    jaxpr = str(jax.make_jaxpr(jax.grad(compute_penalty, (0, 1)))(params, latents))
    assert "1009,16]" in jaxpr and "1009,1009" not in jaxpr


@pytest.mark.parametrize("seed_index", range(3))
def test_club_matches_gaussian_closed_form_at_any_scale(trained_state, seed_index):
    correlation = CORRELATIONS[seed_index]
    # This exceeds the mutual information, -log(1 - correlation^2) / 2.
    block_bound = correlation**2 / (1 - correlation**2)
    for scale in (1, 0.01):
        latents = scale * sample_correlated_pair(correlation) + 1
        value, _ = differentiate_penalty(trained_state.params_of(seed_index), latents)
        assert float(value) == pytest.approx(2 * block_bound, rel=0.04, abs=0.003)


def test_club_with_negative_bound_trains_only_critics(trained_state):
    outputs = differentiate_penalty(trained_state.params_of(2), sample_correlated_pair(-0.8))
    value, (critic_gradients, latent_gradient) = jax.device_get(outputs)
    assert value == 0 and not latent_gradient.any()
    assert np.sqrt(sum((x**2).sum() for x in jax.tree.leaves(critic_gradients))) > 0.1


@pytest.mark.parametrize("offset", [-50.0, 50.0])
def test_club_with_saturated_variance_has_restoring_gradient(trained_state, offset):
    params = trained_state.params_of(2)
    output_layer = params["params"]["last"]
    output_layer["bias"] = output_layer["bias"] + np.float32([0, 0, offset, offset])
    outputs = differentiate_penalty(params, sample_correlated_pair(0.8))
    value, (critic_gradients, latent_gradient) = jax.device_get(outputs)
    assert 0 < value < 2 * np.exp(3) and np.isfinite(latent_gradient).all()
    assert (critic_gradients["params"]["last"]["bias"][:, 2:].diagonal() * offset > 0).all()


def test_club_gradient_is_finite_for_constant_latents(trained_state):
    latents = np.ones((20_000, 2), np.float32)
    _, (_, latent_gradient) = differentiate_penalty(trained_state.params_of(2), latents)
    assert np.isfinite(latent_gradient).all()
