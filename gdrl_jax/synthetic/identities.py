"""Features with a weak identity signal, under strong noise whose scale depends on the identity."""

from typing import Any

import jax
import jax.numpy as jnp

from gdrl_jax.errors import check_integer
from gdrl_jax.synthetic.base import DomainSample, Generator, GeneratorParams
from gdrl_jax.synthetic.tables import VIEW_NAME

_FACTOR_COUNT = 16
_NOISE_DIM = 64
_NOISE_SCALE = 4.0  # the median std of a noise direction, relative to that of a factor
_LOG_SCALE_STD = 0.5  # of the noise scales, between identities
_WITHIN_IDENTITY_STD = 0.5  # of the factors, between rows of one identity
_COLUMN_NOISE_STD = 1.2  # of the independent noise in every column


def hidden_identities(identities: int = 200, columns: int = 256, gain: float = 1.0) -> Generator:
    """Build a generator of features for person identification.

    Each identity has 16 factors. They determine the mean of the features, and the scales of 64
    noise directions whose standard deviation is about 4 times that of a factor.

    Args:
        identities: The number of identities.
        columns: The number of features.
        gain: Each standardized feature x becomes tanh(gain * x). With 0, it is left linear.

    Returns:
        A generator of `DomainSample`s whose `domain` is the identity, drawn uniformly.
    """
    check_integer("identities", identities, minimum=2)
    check_integer("columns", columns)

    def init(key: jax.Array) -> GeneratorParams:
        keys = jax.random.split(key, 3)
        factors = jax.random.normal(keys[0], (identities, _FACTOR_COUNT))
        normals = jax.random.normal(keys[1], (_FACTOR_COUNT, _NOISE_DIM))
        log_scale_weights = normals * _LOG_SCALE_STD / _FACTOR_COUNT**0.5
        noise_scales = _NOISE_SCALE * jnp.exp(factors @ log_scale_weights)
        return {
            "factors": factors,
            "scales": noise_scales,
            "mixing": jax.random.normal(keys[2], (_FACTOR_COUNT + _NOISE_DIM, columns)),
            # The approximate standard deviation of a column.
            "std": jnp.sqrt(_FACTOR_COUNT + jnp.mean(noise_scales**2, 0).sum()),
        }

    def sample_row(params: GeneratorParams, key: jax.Array) -> Any:
        identity_key, noise_key = jax.random.split(key)
        identity = jax.random.randint(identity_key, (), 0, identities)
        source_count = _FACTOR_COUNT + _NOISE_DIM
        normals = jax.random.normal(noise_key, (source_count + columns,))
        factor_noise, noise, column_noise = jnp.split(normals, [_FACTOR_COUNT, source_count])
        factors = params["factors"][identity]
        row_factors = factors + _WITHIN_IDENTITY_STD * factor_noise
        sources = jnp.hstack([row_factors, params["scales"][identity] * noise])
        x = (sources @ params["mixing"] + _COLUMN_NOISE_STD * column_noise) / params["std"]
        return DomainSample(
            {VIEW_NAME: jnp.tanh(gain * x) if gain else x}, {VIEW_NAME: factors}, identity
        )

    return Generator({VIEW_NAME: _FACTOR_COUNT}, init, sample_row)
