"""Random inputs and parameters for the tests of networks and methods."""

import jax
import numpy as np

from gdrl_jax.runtime.compilation import compile_function

KEY = jax.random.key(0)


def compile_quickly(function, **options):
    """Apply `jax.jit` without backend optimization, which would take longer than a small test."""
    return compile_function(function, True, **options)


def sample_normal(seed, *shape):
    """Return a float32 NumPy array of standard normal values."""
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def sample_params(init, *inputs, seed=0, std=0.3):
    """Return normal NumPy parameters with the shapes of `init(key, *inputs)`, without compiling."""
    rng = np.random.default_rng(seed)
    shapes = jax.eval_shape(init, KEY, *inputs)
    return jax.tree.map(lambda x: std * rng.normal(size=x.shape).astype(np.float32), shapes)
