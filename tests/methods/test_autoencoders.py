import jax
import numpy as np
import pytest
from support.methods import KEY, compile_quickly, sample_normal, sample_params

from gdrl_jax.batch import Batch
from gdrl_jax.methods import autoencoder, club
from gdrl_jax.nn.networks import shapes_of

STRUCTURE = "a+c=2,b=1,c=1"
VIEWS = {
    "a": sample_normal(0, 32, 3, 2),
    "b": sample_normal(1, 32, 4),
    "c": sample_normal(2, 32, 5),
}
BATCH = Batch.of(VIEWS)
METHOD = autoencoder(shapes_of(VIEWS), STRUCTURE, hidden=8, penalties={"club": club(STRUCTURE, 8)})


@pytest.fixture(scope="module")
def params():
    return compile_quickly(METHOD.init)(KEY, BATCH)


def test_loss_uses_published_weights(params):
    loss, aux = jax.device_get(compile_quickly(METHOD.loss)(params, METHOD.hyper, BATCH, KEY, 0.0))
    reconstruct = compile_quickly(
        lambda params: METHOD.decode(params, METHOD.encode(params, BATCH))
    )
    reconstruction = jax.device_get(reconstruct(params))
    error = sum(np.mean((reconstruction[name] - view) ** 2) for name, view in VIEWS.items())
    assert loss == pytest.approx(float(10 * error + 0.01 * aux["club"]), rel=1e-6)


def test_block_affects_only_its_views(params):
    differentiate = jax.jacfwd(lambda latents: METHOD.decode(params, latents[None]))
    jacobians = jax.device_get(compile_quickly(differentiate)(np.ones(4)))
    is_affected = [jacobians[name].reshape(-1, 4).any(0) for name in VIEWS]
    np.testing.assert_array_equal(is_affected, [[1, 1, 0, 0], [0, 0, 1, 0], [1, 1, 0, 1]])


def test_every_label_has_an_optimizer():
    labels = METHOD.labels(sample_params(METHOD.init, BATCH))
    assert labels == {"encoder": "networks", "decoder": "networks", "penalties": "penalties"}
    assert set(METHOD.optimisers(METHOD.hyper, 10)) == set(labels.values())
