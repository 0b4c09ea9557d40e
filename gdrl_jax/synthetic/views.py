"""Multi-view data: blocks of Gaussian factors, mixed into each view by random networks.

Example:
    generator = split(width=200, noise=0.3)
    params = generator.init(jax.random.key(0))
    views, factors = generator.sample(params, jax.random.key(1), 10_000)
"""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp

from gdrl_jax.batch import Views
from gdrl_jax.errors import InputError, check_integer, format_names
from gdrl_jax.structure import Structure, collect_views, get_block_views, parse_structure
from gdrl_jax.synthetic.base import Generator, GeneratorParams, Sample

TWO_VIEW_STRUCTURE = "a+b=5,a=3,b=4"
POWERSET_STRUCTURE = "a+b+c=2,a+b=2,a+c=2,b+c=2,a=2,b=2,c=2"  # all seven blocks of three views
_HIDDEN_WIDTH = 64
_STD_ESTIMATION_ROW_COUNT = 4096

# A view is the sum of one or more networks. These list their inputs, and their two layers.
NetworkInputs = dict[str, list[jax.Array]]
NetworkLayers = dict[str, list[list[jax.Array]]]


def _sample_layer(key: jax.Array, input_dim: int, output_dim: int) -> jax.Array:
    """Draw weights, with the biases as the last row, uniformly in +-1 / sqrt(input_dim)."""
    uniforms = jax.random.uniform(key, (input_dim + 1, output_dim), minval=-1, maxval=1)
    return uniforms / input_dim**0.5


def _sample_normal_vectors(key: jax.Array, sizes: Mapping[str, int]) -> Views:
    """Slice named vectors from one draw, which compiles much faster than one draw per vector."""
    normals = jax.random.normal(key, (sum(sizes.values()),))
    vectors = {}
    start = 0
    for name, size in sizes.items():
        vectors[name] = normals[start : start + size]
        start += size
    return vectors


def _build_generator(
    structure: Structure,
    select_inputs: Callable[[Views], NetworkInputs],
    width: int = 10,
    gain: float = 1.0,
    noise: float = 0.0,
) -> Generator:
    """Build a generator in which `select_inputs` maps one row's factors to the network inputs."""
    check_integer("width", width)
    if not (gain > 0 and noise >= 0):
        raise InputError(
            f"gain must be positive and noise must be non-negative, not gain={gain} and "
            f"noise={noise}."
        )
    view_names = collect_views(structure)

    def apply_network(layers: list[jax.Array], x: jax.Array) -> jax.Array:
        hidden_layer, output_layer = layers
        hidden = jnp.tanh(gain * x @ hidden_layer[:-1] + hidden_layer[-1])
        return hidden @ output_layer[:-1] + output_layer[-1]

    def sample_noiseless_row(networks: NetworkLayers, key: jax.Array) -> Sample:
        factors = _sample_normal_vectors(key, structure)
        inputs = select_inputs(factors)
        views = {}
        for view in view_names:
            outputs = list(map(apply_network, networks[view], inputs[view], strict=True))
            views[view] = jnp.stack(outputs).sum(0)
        return Sample(views, factors)

    def init(key: jax.Array) -> GeneratorParams:
        inputs = select_inputs({block: jnp.zeros(dim) for block, dim in structure.items()})
        network_count = sum(map(len, inputs.values()))
        keys = iter(jax.random.split(key, 1 + 2 * network_count))

        def sample_network(input_dim: int) -> list[jax.Array]:
            hidden_layer = _sample_layer(next(keys), input_dim, _HIDDEN_WIDTH)
            return [hidden_layer, _sample_layer(next(keys), _HIDDEN_WIDTH, width)]

        networks = {view: [sample_network(len(x)) for x in inputs[view]] for view in inputs}
        row_keys = jax.random.split(next(keys), _STD_ESTIMATION_ROW_COUNT)
        noiseless = jax.vmap(sample_noiseless_row, (None, 0))(networks, row_keys)
        column_stds = {view: x.std(0) for view, x in noiseless.views.items()}
        return {"networks": networks, "std": column_stds}

    def sample_row(params: GeneratorParams, key: jax.Array) -> Sample:
        factor_key, noise_key = jax.random.split(key)
        noiseless, factors = sample_noiseless_row(params["networks"], factor_key)
        normals = _sample_normal_vectors(noise_key, dict.fromkeys(view_names, width))
        views = {
            view: noiseless[view] + noise * params["std"][view] * normals[view]
            for view in view_names
        }
        return Sample(views, factors)

    return Generator(structure, init, sample_row)


def _parse_two_view_structure(structure: str | Mapping[str, int]) -> Structure:
    block_dims = parse_structure(structure)
    if set(block_dims) != {"a", "b", "a+b"}:
        raise InputError(
            f"structure must have exactly the blocks a+b, a and b for this case, as in "
            f"{TWO_VIEW_STRUCTURE}, but has {format_names(block_dims)}."
        )
    return block_dims


def blocks(structure: str | Mapping[str, int] = POWERSET_STRUCTURE, **mixing: Any) -> Generator:
    """Build a generator of any structure, in which a view is a random network of its blocks.

    Args:
        structure: The dimension of each block, such as `{"a+b": 2, "a": 1, "b+c": 3}`. By default,
            all seven blocks of three views.
        **mixing: `width`, the number of columns of each view (10); `gain`, the input scale of the
            networks, which increases their nonlinearity (1); and `noise`, the standard deviation of
            additive Gaussian noise relative to that of each column (0).

    Returns:
        A generator of `[rows, width]` views.
    """
    block_dims = parse_structure(structure)

    def select_inputs(factors: Views) -> NetworkInputs:
        inputs = {}
        for view in collect_views(block_dims):
            view_blocks = [block for block in block_dims if view in get_block_views(block)]
            inputs[view] = [jnp.hstack([factors[block] for block in view_blocks])]
        return inputs

    return _build_generator(block_dims, select_inputs, **mixing)


def concatenation(
    structure: str | Mapping[str, int] = TWO_VIEW_STRUCTURE, **mixing: Any
) -> Generator:
    """Build a generator of two views that both depend on the entire shared block.

    The arguments are those of `blocks`. `structure` must have exactly the blocks a+b, a and b.
    """
    return blocks(_parse_two_view_structure(structure), **mixing)


def split(structure: str | Mapping[str, int] = TWO_VIEW_STRUCTURE, **mixing: Any) -> Generator:
    """Build a generator in which `a` gets the shared block's positive part and `b` its negative.

    The arguments are those of `blocks`. `structure` must have exactly the blocks a+b, a and b.
    """

    def select_inputs(factors: Views) -> NetworkInputs:
        return {
            "a": [jnp.hstack([factors["a"], jnp.maximum(factors["a+b"], 0)])],
            "b": [jnp.hstack([jnp.minimum(factors["a+b"], 0), factors["b"]])],
        }

    return _build_generator(_parse_two_view_structure(structure), select_inputs, **mixing)


def fusion(structure: str | Mapping[str, int] = TWO_VIEW_STRUCTURE, **mixing: Any) -> Generator:
    """Build a generator in which `a` adds a network of its private block to one of the shared.

    The arguments are those of `blocks`. `structure` must have exactly the blocks a+b, a and b.
    """

    def select_inputs(factors: Views) -> NetworkInputs:
        return {
            "a": [factors["a"], factors["a+b"]],
            "b": [jnp.hstack([factors["a+b"], factors["b"]])],
        }

    return _build_generator(_parse_two_view_structure(structure), select_inputs, **mixing)


CASES: dict[str, Callable[..., Generator]] = {
    "blocks": blocks,
    "concatenation": concatenation,
    "split": split,
    "fusion": fusion,
}
