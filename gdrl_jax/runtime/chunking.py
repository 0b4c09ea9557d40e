"""Evaluation of a Flax module on any number of rows, in chunks of one fixed shape."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from gdrl_jax.runtime.compilation import compile_function

_MIN_CHUNK_ROW_COUNT, _MAX_CHUNK_ROW_COUNT = 32, 4096
_MAX_CHUNK_ENTRY_COUNT = 2**21


@functools.lru_cache(maxsize=16)
def _compile_apply(network: nn.Module, method: str | None) -> Callable[..., Any]:
    return compile_function(functools.partial(network.apply, method=method))


def apply_to_rows(network: nn.Module, params: Any, *inputs: Any, method: str | None = None) -> Any:
    """Apply `network` in bounded memory, with matrix products at full float32 precision.

    Args:
        network: A module that treats each row independently.
        params: The module's variables.
        *inputs: Pytrees of `[rows, ...]` NumPy arrays.
        method: The name of the method to call instead of `__call__`.

    Returns:
        The module's output pytree, of `[rows, ...]` NumPy arrays.
    """
    leaves = jax.tree.leaves(inputs)
    row_count, row_entry_count = len(leaves[0]), sum(x[0].size for x in leaves)
    # The chunk size ignores `row_count`, so that one compilation serves every input.
    chunk_size = max(_MAX_CHUNK_ENTRY_COUNT // row_entry_count, _MIN_CHUNK_ROW_COUNT)
    chunk_size = min(chunk_size, _MAX_CHUNK_ROW_COUNT)

    def apply_to_chunk(start: int) -> Any:
        size = min(chunk_size, row_count - start)
        padded = jax.tree.map(
            lambda x: np.resize(x[start : start + size], (chunk_size, *x.shape[1:])), inputs
        )
        outputs = _compile_apply(network, method)(params, *padded)
        return jax.tree.map(lambda x: np.asarray(x)[:size], outputs)

    with jax.default_matmul_precision("highest"):
        chunks = map(apply_to_chunk, range(0, row_count, chunk_size))
        return jax.tree.map(lambda *x: np.concatenate(x), *chunks)
