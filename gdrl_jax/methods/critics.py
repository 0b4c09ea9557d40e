"""CLUB, the contrastive log-ratio upper bound on mutual information, as a penalty.

For each block, a critic fits a diagonal Gaussian q(block | other blocks). The bound is the mean of
log q over matching rows, minus its mean over all pairs of rows.

Reference: Cheng et al., "CLUB", ICML 2020.
"""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient

from gdrl_jax.batch import Batch
from gdrl_jax.methods.base import DecodeFunction, Params, Penalty
from gdrl_jax.nn.networks import ReluMLP, apply_network, stack_networks
from gdrl_jax.structure import parse_structure

DEFAULT_WEIGHT = 0.01
_MAX_ABS_LOG_VARIANCE = 3.0


def compute_club_bound(
    mean: jax.Array, log_variance: jax.Array, targets: jax.Array, batch: Batch
) -> jax.Array:
    """Compute the CLUB bound in time and memory linear in the number of rows.

    The mean squared distance from a prediction to all targets equals its squared distance to their
    mean plus their variance, so no pairs of rows are formed.

    Args:
        mean: `[rows, columns]`, the critic's predicted means.
        log_variance: `[rows, columns]`, the critic's predicted log-variances.
        targets: `[rows, columns]`, the values that the critic predicts.
        batch: Supplies the row weights.

    Returns:
        `[columns]`, the bound in nats.
    """
    target_mean = batch.mean(targets)
    marginal_error = (mean - target_mean) ** 2 + batch.mean((targets - target_mean) ** 2)
    joint_error = (mean - targets) ** 2
    return batch.mean((marginal_error - joint_error) * jnp.exp(-log_variance) / 2)


def club(
    structure: str | Mapping[str, int], hidden: int = 512, weight: float = DEFAULT_WEIGHT
) -> Penalty:
    """Build a penalty that sums the CLUB bounds between each block and all other latents.

    One backward pass trains both sides. The latents get the gradient of the bound, and the critics
    get the gradient of their negative log-likelihood with the latents held constant.

    Args:
        structure: The dimension of each block. The latents are in the canonical block order.
        hidden: The hidden width of the critics.
        weight: The default weight of the penalty.

    Returns:
        A penalty whose parameters are the critics.
    """
    block_dims = list(parse_structure(structure).values())
    # [blocks, latent_dim]
    block_masks = np.repeat(np.eye(len(block_dims), dtype=np.float32), block_dims, 1)
    critics = stack_networks(ReluMLP, 2 * sum(block_dims), hidden)

    def build_critic_inputs(latents: jax.Array) -> jax.Array:
        """Return `[blocks, rows, latent_dim]`, with each critic's target block set to 0."""
        return latents * (1 - block_masks)[:, None]

    def init(key: jax.Array, latents: jax.Array) -> Params:
        return critics.init(key, build_critic_inputs(latents))

    def predict_moments(params: Params, latents: jax.Array) -> tuple[jax.Array, jax.Array]:
        outputs = apply_network(critics, params, build_critic_inputs(latents))
        block_outputs = (outputs * np.tile(block_masks, 2)[:, None]).sum(0)
        mean, unbounded = jnp.split(block_outputs, 2, -1)
        # An algebraic sigmoid, because a critic cannot recover once tanh's gradient has vanished.
        log_variance = unbounded / jnp.sqrt(1 + (unbounded / _MAX_ABS_LOG_VARIANCE) ** 2)
        return mean, log_variance

    def loss(
        params: Params, latents: jax.Array, decode: DecodeFunction, batch: Batch, key: jax.Array
    ) -> jax.Array:
        # Mutual information is scale-invariant, but a critic with bounded variance is not: without
        # standardization, shrinking the latents would lower the bound.
        centered = latents - batch.mean(latents)
        standardized = centered * jax.lax.rsqrt(batch.mean(centered**2) + 1e-8)
        mean, log_variance = predict_moments(stop_gradient(params), standardized)
        block_bounds = block_masks @ compute_club_bound(mean, log_variance, standardized, batch)

        mean, log_variance = predict_moments(params, stop_gradient(standardized))
        squared_errors = (mean - stop_gradient(standardized)) ** 2
        critic_deviance = batch.mean(squared_errors * jnp.exp(-log_variance) + log_variance)
        # A negative bound only means that the critic is wrong, which must not reward the encoder.
        bound = jnp.maximum(block_bounds, 0).sum()
        # The second term is 0, and contributes only the critics' gradient.
        return bound + (critic_deviance - stop_gradient(critic_deviance)).sum() / 2

    return Penalty(loss, weight, init)
