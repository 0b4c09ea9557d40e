import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.methods import KEY, compile_quickly, sample_normal, sample_params

from gdrl_jax.batch import Batch
from gdrl_jax.methods import Penalty, block_discovery, structural
from gdrl_jax.nn.networks import shapes_of
from gdrl_jax.training import Trainer, from_rows

RNG = np.random.default_rng(0)
VIEWS = {
    "image": RNG.normal(size=(64, 4, 4, 1)).astype(np.float32),
    "table": RNG.normal(size=(64, 3)).astype(np.float32),
}
BATCH = Batch.of(VIEWS)
METHOD = block_discovery(shapes_of(VIEWS), 3, hidden=8)


class ConvEncoder(nn.Module):
    @nn.compact
    def __call__(self, views):
        features = nn.Conv(2, (2, 2))(views["image"]).reshape(len(views["table"]), -1)
        return nn.Dense(3)(jnp.hstack([features, views["table"]]))


def compute_target_penalty(params, latents, decode, batch, key):
    """This is minimal where the first latent is 3 and the penalty's parameter is 1."""
    return batch.mean((latents[:, 0] - 3) ** 2) + (params - 1) ** 2


CUSTOM_METHOD = block_discovery(
    shapes_of(VIEWS),
    3,
    encoder=ConvEncoder(),
    penalties={"target": Penalty(compute_target_penalty, init=lambda key, latents: jnp.zeros(()))},
)


@pytest.fixture(scope="module")
def params():
    return compile_quickly(METHOD.init)(KEY, BATCH) | {"rotation": sample_normal(1, 3, 3)}


def test_masked_entries_affect_neither_loss_nor_gradient(params):
    mask = sample_normal(2, 64, 3) > -0.5

    @compile_quickly
    @jax.value_and_grad
    def compute_loss_and_gradient(params, table):
        batch = Batch.of(VIEWS | {"table": table}, {"table": mask})
        return METHOD.loss(params, METHOD.hyper, batch, KEY, 0.4)[0]

    with_nan = compute_loss_and_gradient(params, np.where(mask, VIEWS["table"], np.nan))
    with_constant = compute_loss_and_gradient(params, np.where(mask, VIEWS["table"], 7.0))
    assert np.isfinite(with_nan[0])
    jax.tree.map(np.testing.assert_array_equal, with_nan, with_constant)


def test_rotation_changes_latents_but_not_reconstruction(params):
    @compile_quickly
    def reconstruct(params):
        latents = METHOD.encode(params, BATCH)
        return latents, METHOD.decode(params, latents)["image"]

    rotated, unrotated = reconstruct(params), reconstruct(params | {"rotation": np.zeros((3, 3))})
    assert not np.allclose(rotated[0], unrotated[0], atol=0.01)
    np.testing.assert_allclose(rotated[1], unrotated[1], atol=1e-4)


def test_loss_with_custom_modules_reports_edges_and_penalty():
    params = sample_params(CUSTOM_METHOD.init, BATCH, std=0) | structural.initialize_variances(
        2, 16
    )
    edges = np.array([[1, 1, 0], [0, 1, 1]], bool)
    params["decoder"]["params"]["networks"]["linear"]["kernel"][edges] = 1
    compute_loss = compile_quickly(CUSTOM_METHOD.loss)
    (unweighted, aux), (weighted, _) = jax.device_get(
        [
            compute_loss(params, CUSTOM_METHOD.hyper | {"target": weight}, BATCH, KEY, 0.4)
            for weight in (0.0, 10.0)
        ]
    )
    np.testing.assert_array_equal(aux["edges"], edges)
    assert aux["prior"] == 0 and aux["target"] == pytest.approx(3**2 + 1)
    assert weighted - unweighted == pytest.approx(10 * aux["target"], rel=1e-3)


@pytest.mark.slow
def test_training_with_custom_encoder_and_penalty():
    trainer = Trainer(CUSTOM_METHOD, 200, 32)
    keys = jax.random.split(KEY, 2)
    state = trainer.train(from_rows(BATCH), keys, sweep={"target": [0.0, 500.0]})
    unpenalized, penalized = (
        CUSTOM_METHOD.encode(state.params_of(index), BATCH)[:, 0].mean() for index in (0, 1)
    )
    assert abs(unpenalized) < 0.5 and penalized == pytest.approx(3, abs=0.1)
    np.testing.assert_allclose(state.params["penalties"]["target"], [0, 1], atol=0.01)


def test_custom_parameters_are_trained_whatever_their_names():
    params = {
        "encoder": {"params": {"projection": jnp.ones(2), "readout": jnp.ones(2)}},
        "unit_variance": jnp.ones(2),
    }
    assert METHOD.labels(params) == {
        "encoder": {"params": {"projection": "other", "readout": "other"}},
        "unit_variance": "frozen",
    }
