"""Single views whose noise depends on their factors. The view and its one block are named `x`.

Example:
    generator = volatile(factors=6)
    params = generator.init(jax.random.key(0))
    views, factors = generator.sample(params, jax.random.key(1), 10_000)

With `domains` above 0, a sample is a `DomainSample`, whose third field is the domain of each row.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri

from gdrl_jax.errors import check_integer
from gdrl_jax.synthetic.base import DomainSample, Generator, GeneratorParams, Sample

VIEW_NAME = "x"
_QUADRATURE_POINT_COUNT = 2048


class _Mechanisms(NamedTuple):
    """The three ways in which a column of `mechanisms` depends on its factor."""

    normal_scale: jax.Array
    deterministic_value: jax.Array
    laplace_scale: jax.Array


def _sample_uniforms(key: jax.Array, *shape: int) -> jax.Array:
    """Draw values in (0, 1) as one flat array, which compiles much faster than several draws."""
    return jax.random.uniform(key, (math.prod(shape),), minval=1e-7).reshape(shape)


def _compute_laplace_quantile(probability: jax.Array) -> jax.Array:
    return jnp.where(probability < 0.5, jnp.log(2 * probability), -jnp.log(2 - 2 * probability))


def _sample_crosstalk_matrix(key: jax.Array, column_count: int) -> jax.Array:
    """Draw a matrix that adds 5% to 20% of one other column, of either sign, to each column."""
    offset_uniforms, weight_uniforms = _sample_uniforms(key, 2, column_count)
    next_columns = jnp.arange(column_count) + 1
    offsets = (offset_uniforms * (column_count - 1)).astype(int)
    source_columns = (next_columns + offsets) % column_count
    weights = jnp.where(
        weight_uniforms < 0.5, -0.05 - 0.3 * weight_uniforms, -0.1 + 0.3 * weight_uniforms
    )
    return jnp.eye(column_count) + jax.nn.one_hot(source_columns, column_count).T * weights


def _build_table_generator(
    factor_count: int,
    domain_count: int,
    init: Callable[[jax.Array], GeneratorParams],
    sample_columns: Callable[[GeneratorParams, jax.Array, jax.Array], jax.Array],
    factor_quantile: Callable[[jax.Array], jax.Array],
) -> Generator:
    """Build a generator that mixes the columns by `params["crosstalk"]` and applies an arcsinh.

    Args:
        factor_count: The number of factors.
        domain_count: The number of domains. If it is above 0, the factors are normal, with the
            per-domain `params["mean"]` and `params["sd"]`.
        init: Draws the parameters.
        sample_columns: `(params, factors, key) -> columns` of one row, before mixing.
        factor_quantile: The quantile function of the factors if there are no domains.
    """
    check_integer("domains", domain_count, minimum=0)

    def sample_row(params: GeneratorParams, key: jax.Array) -> Any:
        factor_key, noise_key = jax.random.split(key)
        uniforms = _sample_uniforms(factor_key, 1, factor_count + 1)[0]
        domain = (uniforms[-1] * domain_count).astype(int)
        if domain_count:
            factors = params["mean"][domain] + params["sd"][domain] * ndtri(uniforms[:-1])
        else:
            factors = factor_quantile(uniforms[:-1])
        unmixed = sample_columns(params, factors, noise_key)
        x = jnp.arcsinh(jnp.matmul(unmixed, params["crosstalk"], precision="highest"))
        sample = Sample({VIEW_NAME: x}, {VIEW_NAME: factors})
        return DomainSample(*sample, domain) if domain_count else sample

    return Generator({VIEW_NAME: factor_count}, init, sample_row)


def _evaluate_mechanisms(z: jax.Array) -> _Mechanisms:
    return _Mechanisms(
        normal_scale=jnp.sinh(z) * jnp.abs(z),
        deterministic_value=jnp.tanh(z) * jax.nn.sigmoid(-z),
        laplace_scale=jnp.abs(z) ** 3,
    )


def mechanisms(factors: int = 3, domains: int = 0) -> Generator:
    """Build the generator of Eq. 49 in the dependent-noise paper, with one column per factor.

    The columns cycle through three mechanisms: normal noise scaled by the factor, a deterministic
    function of the factor, and Laplace noise scaled by the factor.

    Args:
        factors: The number of factors.
        domains: The number of domains. With 0, the factors are uniform on (0, 1). Otherwise they
            are normal, with a mean in (-4, 4) and a variance in (0.01, 1) for each domain.

    Returns:
        A generator of one `[rows, factors]` view.
    """
    check_integer("factors", factors, minimum=2)

    def init(key: jax.Array) -> GeneratorParams:
        crosstalk_key, domain_key = jax.random.split(key)
        mean_uniforms, variance_uniforms = _sample_uniforms(domain_key, 2, domains, factors)
        domain_std = jnp.sqrt(0.01 + 0.99 * variance_uniforms)
        return {
            "crosstalk": _sample_crosstalk_matrix(crosstalk_key, factors),
            "mean": 8 * mean_uniforms - 4,
            "sd": domain_std,
        }

    def sample_columns(params: GeneratorParams, z: jax.Array, key: jax.Array) -> jax.Array:
        uniforms = _sample_uniforms(key, 1, factors)[0]
        normal_scale, deterministic_value, laplace_scale = _evaluate_mechanisms(z)
        candidates = [
            normal_scale * ndtri(uniforms),
            deterministic_value,
            laplace_scale * _compute_laplace_quantile(uniforms),
        ]
        return jax.lax.select_n(jnp.arange(factors) % 3, *candidates)

    return _build_table_generator(factors, domains, init, sample_columns, lambda uniforms: uniforms)


def mechanisms_posterior_mean(params: GeneratorParams, x: jax.Array) -> jax.Array:
    """Compute the Bayes-optimal estimate of the factors of `mechanisms`, by quadrature.

    Args:
        params: The parameters of a generator without domains.
        x: `[rows, factors]`, the view.

    Returns:
        The `[rows, factors]` posterior mean.
    """
    grid = (jnp.arange(_QUADRATURE_POINT_COUNT) + 0.5) / _QUADRATURE_POINT_COUNT
    normal_scale, deterministic_value, laplace_scale = _evaluate_mechanisms(grid)

    def estimate_factor(inputs: tuple[jax.Array, jax.Array]) -> jax.Array:
        mechanism_index, column = inputs
        values = column[:, None]
        log_likelihoods = [
            -0.5 * (values / normal_scale) ** 2 - jnp.log(normal_scale),
            # A Gaussian about one grid step wide replaces the point mass.
            -0.5 * (2 * _QUADRATURE_POINT_COUNT * (values - deterministic_value)) ** 2,
            -jnp.abs(values) / laplace_scale - jnp.log(laplace_scale),
        ]
        return jax.nn.softmax(jax.lax.select_n(mechanism_index, *log_likelihoods)) @ grid

    unmixed = jnp.linalg.solve(params["crosstalk"].T, jnp.sinh(x).T)
    return jax.lax.map(estimate_factor, (jnp.arange(len(unmixed)) % 3, unmixed)).T


def volatile(factors: int = 6, domains: int = 0, width: int = 8) -> Generator:
    """Build a generator of normal factors with sparse effects on column means and noise scales.

    The first half of the factors affects means, and the second half affects noise scales. Each
    column depends on one factor of each kind, and every third column on a second mean factor.

    Args:
        factors: The number of factors.
        domains: The number of domains. If it is above 0, the factors of each kind are rotated
            first. Their effects are then dense, and only the per-domain means and variances
            identify them.
        width: The number of columns per factor.

    Returns:
        A generator of one `[rows, width * factors]` view.
    """
    check_integer("factors", factors, minimum=2)
    check_integer("width", width)
    column_count = width * factors
    scale_factor_count = factors // 2
    mean_factor_count = factors - scale_factor_count
    column_indices = jnp.arange(column_count)

    def init(key: jax.Array) -> GeneratorParams:
        keys = jax.random.split(key, 4)
        (
            parent_uniforms,
            offset_uniforms,
            *link_uniforms,
            first_sign_uniforms,
            second_sign_uniforms,
            scale_sign_uniforms,
        ) = _sample_uniforms(keys[0], 7, column_count)
        first_parent = (parent_uniforms * mean_factor_count).astype(int)
        parent_offset = (offset_uniforms * (mean_factor_count - 1)).astype(int)
        second_parent = (first_parent + 1 + parent_offset) % mean_factor_count
        has_second_parent = (column_indices % 3 == 0) & (mean_factor_count > 1)
        first_weight = jnp.sign(first_sign_uniforms - 0.5)
        second_weight = jnp.sign(second_sign_uniforms - 0.5) * has_second_parent
        mean_uniforms, std_uniforms = _sample_uniforms(keys[1], 2, domains, factors)
        is_mean_factor = jnp.arange(factors) < mean_factor_count
        is_same_kind = is_mean_factor == is_mean_factor[:, None]
        normals = ndtri(_sample_uniforms(keys[2], factors, factors))
        rotation = jnp.linalg.qr(normals * is_same_kind)[0] if domains else jnp.eye(factors)
        return {
            # [2, columns]: the two mean factors of a column, their nonlinearities and weights.
            "parents": jnp.stack([first_parent, second_parent]),
            "nonlinearities": (3 * jnp.stack(link_uniforms)).astype(int),
            "weights": jnp.stack([first_weight, second_weight]),
            "slopes": 0.7 * jnp.sign(scale_sign_uniforms - 0.5),  # of the log noise scale
            "rotation": rotation,
            "crosstalk": _sample_crosstalk_matrix(keys[3], column_count),
            "mean": mean_uniforms - 0.5,
            "sd": 0.4 + 1.1 * std_uniforms,
        }

    def sample_columns(params: GeneratorParams, z: jax.Array, key: jax.Array) -> jax.Array:
        rotated = z @ params["rotation"]
        uniforms = _sample_uniforms(key, 1, column_count)[0]
        parents = rotated[params["parents"]]
        effects = jax.lax.select_n(
            params["nonlinearities"],
            parents,
            1.6 * jnp.tanh(parents),
            1.7 * jax.nn.softplus(parents),
        )
        scale_parents = rotated[mean_factor_count + column_indices % scale_factor_count]
        scale = 0.5 * jnp.exp(params["slopes"] * scale_parents)
        noise = jnp.where(column_indices % 2, ndtri(uniforms), _compute_laplace_quantile(uniforms))
        return (params["weights"] * effects).sum(0) + scale * noise

    return _build_table_generator(factors, domains, init, sample_columns, ndtri)


TABLE_CASES: dict[str, Callable[..., Generator]] = {"mechanisms": mechanisms, "volatile": volatile}
