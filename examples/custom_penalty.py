"""Train 20 seeds on TwoShapes with a custom penalty (HSIC) and a convolutional encoder.

python examples/custom_penalty.py [SEEDS [STEPS]]
"""

import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import pandas as pd

from gdrl_jax import metrics, synthetic
from gdrl_jax.batch import Batch, Views
from gdrl_jax.methods import Penalty, autoencoder
from gdrl_jax.methods.base import DecodeFunction, Params
from gdrl_jax.nn.networks import shapes_of
from gdrl_jax.structure import by_block
from gdrl_jax.training import Trainer, from_generator

GENERATOR = synthetic.two_shapes()
BLOCK_COUNT = 3
BLOCK_DIM = 2
FREQUENCY_COUNT = 8


class ConvEncoder(nn.Module):
    """Maps the two `[rows, size, size]` images to `[rows, BLOCK_COUNT * BLOCK_DIM]` latents."""

    @nn.compact
    def __call__(self, views: Views) -> jax.Array:
        x = jnp.stack([views["a"], views["b"]], -1) - 0.3
        x = nn.avg_pool(x, (4, 4), (4, 4))  # the gradient of a convolution is slow on a CPU
        x = nn.relu(nn.Conv(16, (3, 3), padding="VALID")(x))
        output_layer = nn.Dense(BLOCK_COUNT * BLOCK_DIM)
        return output_layer(nn.relu(nn.Dense(64)(x.reshape(len(x), -1))))


def compute_hsic(
    params: Params, latents: jax.Array, decode: DecodeFunction, batch: Batch, key: jax.Array
) -> jax.Array:
    """Sum HSIC over the pairs of blocks, with random Fourier features of a Gaussian kernel."""
    centered = latents - batch.mean(latents)
    standardized = centered / jnp.sqrt(batch.mean(centered**2) + 1e-8)
    blocks = standardized.reshape(-1, BLOCK_COUNT, BLOCK_DIM)
    angles = blocks @ jax.random.normal(key, (BLOCK_DIM, FREQUENCY_COUNT))
    features = jnp.concatenate([jnp.cos(angles), jnp.sin(angles)], -1) / FREQUENCY_COUNT**0.5
    features -= batch.mean(features)
    # With three blocks, pairing each with the previous one covers every pair.
    cross_covariances = batch.mean(features[..., None] * jnp.roll(features, 1, 1)[:, :, None])
    return jnp.sum(cross_covariances**2)


def main(seeds: int = 20, steps: int = 4000) -> pd.DataFrame:
    """Return the equivalence score of each block (columns) for each finite seed (rows)."""
    views, true_factors = GENERATOR.sample(None, jax.random.key(0), 2000)
    method = autoencoder(
        shapes_of(views),
        GENERATOR.structure,
        hidden=64,
        encoder=ConvEncoder(),
        penalties={"hsic": Penalty(compute_hsic, weight=0.3)},
    )
    state = Trainer(method, steps, batch_size=64, group=1).train(
        from_generator(GENERATOR, None),
        keys=jax.random.split(jax.random.key(1), seeds),
        hyper={"learning_rate": 3e-3, "weight_decay": 0.1},
    )

    def score_blocks(params: Params) -> dict[str, jax.Array]:
        estimated_factors = by_block(method.encode(params, Batch.of(views)), GENERATOR.structure)
        return jax.tree.map(metrics.equivalence, estimated_factors, true_factors)

    scores = jax.device_get(jax.lax.map(score_blocks, state.params))
    return pd.DataFrame(scores).iloc[state.finite]


if __name__ == "__main__":
    print(main(*map(int, sys.argv[1:])).describe().round(3))
