"""Supervised methods. A batch holds inputs in `INPUT_VIEW` and class indices in `IDENTITY_VIEW`."""

import jax
import jax.numpy as jnp
import optax

from gdrl_jax.batch import Batch, Views
from gdrl_jax.classification.networks import build_head
from gdrl_jax.linalg.rotation import compute_cayley_rotation
from gdrl_jax.methods.base import Aux, Hyper, Method, Params
from gdrl_jax.methods.optimizers import build_cosine_optimizers

INPUT_VIEW = "x"
IDENTITY_VIEW = "identity"
HYPER = {"learning_rate": 2e-3, "weight_decay": 1e-2}
_NOISE_AXES_HYPER = {"learning_rate": 0.03, "weight_decay": 0.0}
_ROTATION_STEP_SCALE = 1 / 8  # the rotation must change more slowly than the noise scales
# Bounds the density of an identity whose rows are all equal.
_NOISE_VARIANCE_FLOOR = 1e-2


def build_head_method(identity_count: int, hidden: int = 256) -> Method:
    """Build the second phase: cross-entropy on fixed latents with added Gaussian noise.

    Args:
        identity_count: The number of classes.
        hidden: The width of the head's hidden layers.

    Returns:
        A method whose hyperparameter `jitter` is the noise's standard deviation, and whose `decode`
        maps `[rows, latent_dim]` latents to `[rows, identity_count]` logits.
    """
    network = build_head(identity_count, hidden)

    def init(key: jax.Array, batch: Batch) -> Params:
        return network.init(key, batch.views[INPUT_VIEW])

    def encode(params: Params, batch: Batch) -> jax.Array:
        return batch.views[INPUT_VIEW]

    def decode(params: Params, latents: jax.Array) -> Views:
        return {IDENTITY_VIEW: network.apply(params, latents)}

    def loss(
        params: Params, hyper: Hyper, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Aux]:
        latents = encode(params, batch)
        noise = hyper["jitter"] * batch.sample_normal(key, latents.shape[1])
        logits = decode(params, latents + noise)[IDENTITY_VIEW]
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch.views[IDENTITY_VIEW])
        return batch.mean(losses), {}

    hyper = HYPER | {"jitter": 0.0}
    return Method(init, encode, decode, loss, build_cosine_optimizers, lambda _: "all", hyper)


def build_noise_axes_method(identity_count: int, row_count: int, factor_count: int = 32) -> Method:
    """Build the Gaussian likelihood of whitened noise whose scales depend on the identity.

    The noise is independent along unknown orthogonal axes. Each identity has factors with a
    standard normal prior, and the log standard deviation along each axis is affine in them.

    Args:
        identity_count: The number of classes.
        row_count: The number of training rows. The loss is a mean, so the prior is divided by it.
        factor_count: The number of factors of each identity.

    Returns:
        A method whose `encode` rotates `[rows, axes]` noise onto the learned axes.
    """

    def init(key: jax.Array, batch: Batch) -> Params:
        axis_count = batch.views[INPUT_VIEW].shape[1]
        draws = jax.random.normal(key, (identity_count + axis_count, factor_count))
        return {
            "rotation": jnp.zeros((axis_count, axis_count)),  # the argument of the Cayley transform
            "factors": 0.3 * draws[:identity_count],
            "effects": 0.1 * draws[identity_count:].T / factor_count**0.5,
            "log_std_offset": jnp.zeros(axis_count),  # the intercept of the log standard deviation
        }

    def compute_rotation(params: Params) -> jax.Array:
        return compute_cayley_rotation(_ROTATION_STEP_SCALE * params["rotation"])

    def encode(params: Params, batch: Batch) -> jax.Array:
        return batch.views[INPUT_VIEW] @ compute_rotation(params)

    def decode(params: Params, latents: jax.Array) -> Views:
        return {INPUT_VIEW: latents @ compute_rotation(params).T}

    def loss(
        params: Params, hyper: Hyper, batch: Batch, key: jax.Array, progress: jax.Array
    ) -> tuple[jax.Array, Aux]:
        row_factors = params["factors"][batch.views[IDENTITY_VIEW]]
        log_std = row_factors @ params["effects"] + params["log_std_offset"]
        variance = jnp.exp(2 * log_std) + _NOISE_VARIANCE_FLOOR
        deviance = batch.mean(encode(params, batch) ** 2 / variance + jnp.log(variance)).sum()
        prior_penalty = jnp.sum(params["factors"] ** 2) / row_count
        return (deviance + prior_penalty) / 2, {}

    return Method(
        init, encode, decode, loss, build_cosine_optimizers, lambda _: "all", _NOISE_AXES_HYPER
    )
