"""The loss of the structural layer: a variational bound with a Laplace posterior.

A batch has one view, `scores`, of shape `[rows, views, components]`. Its mask is the precision with
which each score was measured, which is 0 for padding and for an absent view.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.lax import stop_gradient

from gdrl_jax.batch import Batch, Views
from gdrl_jax.linalg.arrays import get_namespace
from gdrl_jax.linalg.rotation import invert_with_log_det
from gdrl_jax.methods import optimizers
from gdrl_jax.methods.base import Aux, Hyper, Method, Optimizers, Params, Scalar
from gdrl_jax.nn.factor_networks import (
    apply_decoder,
    apply_encoder,
    initialize_decoder,
    initialize_encoder,
)

HYPER = {
    "learning_rate": 0.01,
    "weight_decay": 0.02,
    "edge_price": 0.2,  # the weight of the group lasso on the decoder's Jacobian
    "unit_price": 0.3,  # the nats by which a factor must raise a validation row's log-likelihood
}
# The first and last variance of the noise that is added in the first round, and in later ones.
COARSE_ADDED_VARIANCES = (0.4, 0.004)
FINE_ADDED_VARIANCES = (0.01, 0.0001)
# The estimator sets these for each round. Variances are relative to `unit_variance`.
ROUND_HYPER = {
    "first_added_variance": COARSE_ADDED_VARIANCES[0],
    "last_added_variance": COARSE_ADDED_VARIANCES[1],
    "network_rate": 1.0,  # multiplies the learning rate of the hidden layers
    "duration": 1.0,  # a shorter round runs only this last fraction of the trainer's steps
}

DEGREES_OF_FREEDOM = 8.0  # of the Student-t distribution of a row's residuals
# Edges are read as if the noise were at least this, so that a very weak effect is not one.
EDGE_NOISE_VARIANCE = 0.1
_SOLVER_STEP_COUNT = 3
_JACOBIAN_ROW_COUNT = 4
_ENCODER_WEIGHT = 10.0
_INITIAL_VARIANCE = 0.02
_VARIANCE_PENALTY_WEIGHT = 0.06  # pulls the log-variance of each score toward its view's
_FROZEN_NAMES = ("projection", "readout", "unit_variance")

type Decoder = Callable[[Params, Any], Any]  # from [rows, latents] to [views, rows, components]
type _SolverState = tuple[jax.Array, jax.Array, jax.Array, jax.Array]
type LinearMap = Callable[[jax.Array], jax.Array]


def compute_score_variance(params: Params, added_variance: Any = 0.0) -> Any:
    """Return the `[views, components]` variance that the factors leave unexplained."""
    log_variance = params["view_log_variance"] + params["log_variance"]
    return params["unit_variance"] * (get_namespace(params).exp(log_variance) + added_variance)


def get_scores(batch: Batch) -> tuple[Any, Any]:
    """Return the `[views, rows, components]` scores and their precisions."""
    return batch.views["scores"].swapaxes(0, 1), batch.masks["scores"].swapaxes(0, 1)


def encode_scores(params: Params, scores: Any, precision: Any) -> Any:
    """Apply the encoder to the scores' posterior means, as `StructuralLayer.infer` does."""
    is_present = (precision > 0).any(-1, keepdims=True).astype(scores.dtype)
    return apply_encoder(params["encoder"], scores * precision / (1 + precision), is_present)


def compute_row_costs(
    params: Params,
    batch: Batch,
    variance: Any,
    latents: Any,
    errors: Any,
    decode: Decoder = apply_decoder,
) -> Any:
    """Return each row's negative evidence lower bound, less the terms of the posterior covariance.

    Args:
        params: The decoder's parameters, under `decoder`.
        batch: The scores.
        variance: `[views, 1, components]`, the noise added to that of the measurement.
        latents: `[rows, latents]`, the posterior means.
        errors: `[rows, latents]`, a centered draw from the posterior, used with both signs.
        decode: The decoder.
    """
    xp, (scores, precision) = get_namespace(params, latents), get_scores(batch)
    outputs = decode(params["decoder"], xp.vstack([latents + errors, latents - errors]))
    residuals = outputs.reshape(len(scores), 2, *scores.shape[1:]) - scores[:, None]
    inflation = 1 + precision * variance
    distances = (residuals**2 * (precision / inflation)[:, None]).sum((0, 3)).mean(0)
    counts = (precision > 0).sum((0, 2))
    costs = (DEGREES_OF_FREEDOM + counts) * xp.log1p(distances / DEGREES_OF_FREEDOM)
    # Without this penalty, the noise of a single score could stand in for a private factor.
    variance_penalty = _VARIANCE_PENALTY_WEIGHT * (params["log_variance"] ** 2).sum()
    return (costs + xp.log(inflation).sum((0, 2)) + (latents**2).sum(1)) / 2 + variance_penalty


def compute_damping(residuals: Any, precision: Any) -> Any:
    """Return the `[rows, 1]` prior precision, raised where standardized residuals are large."""
    return 1 + (residuals**2).sum((0, 2))[:, None] / (precision > 0).sum((0, 2)).clip(1)[:, None]


def _solve_rows(multiply: LinearMap, right_side: jax.Array, preconditioner: jax.Array) -> jax.Array:
    """Take conjugate gradient steps in one linear system for each row."""

    def take_step(state: _SolverState, _: None) -> tuple[_SolverState, None]:
        solution, residual, direction, norm = state
        product = multiply(direction)
        step_size = norm / (jnp.vecdot(direction, product)[:, None] + 1e-20)
        residual -= step_size * product
        gradient = residual @ preconditioner
        next_norm = jnp.vecdot(residual, gradient)[:, None]
        next_direction = gradient + next_norm / (norm + 1e-20) * direction
        return (solution + step_size * direction, residual, next_direction, next_norm), None

    direction = right_side @ preconditioner
    start = 0 * right_side, right_side, direction, jnp.vecdot(right_side, direction)[:, None]
    return jax.lax.scan(take_step, start, None, _SOLVER_STEP_COUNT)[0][0]


def _sample_posterior(
    params: Params,
    batch: Batch,
    variance: jax.Array,
    start: jax.Array,
    key: jax.Array,
    decode: Decoder,
) -> tuple[jax.Array, jax.Array]:
    """Return one Gauss-Newton step from `start`, and a centered draw from the Laplace posterior.

    Only Jacobian-vector products are used, so the cost is linear in the number of latents.
    """
    scores, precision = get_scores(batch)
    weights = stop_gradient(jnp.sqrt(precision / (1 + precision * variance)))
    residuals = (scores - decode(params["decoder"], start)) * weights
    damping = stop_gradient(compute_damping(residuals, precision))
    decoder = stop_gradient(params["decoder"])
    _, apply_jacobian = jax.linearize(lambda z: decode(decoder, z) * weights, start)
    apply_transpose = jax.linear_transpose(apply_jacobian, start)

    view_count, _, width = scores.shape
    noise = batch.sample_normal(key, view_count * width + start.shape[1])
    score_noise = noise[:, : view_count * width].reshape(-1, view_count, width).swapaxes(0, 1)
    (probes,) = apply_transpose(score_noise)
    mean_precision = batch.mean(probes[..., None] * probes[:, None]) + jnp.eye(start.shape[1])
    preconditioner, _ = invert_with_log_det(mean_precision)

    def multiply(x: jax.Array) -> jax.Array:
        return jnp.asarray(apply_transpose(apply_jacobian(x))[0] + damping * x)

    def solve(_: Any, right_side: jax.Array) -> jax.Array:
        return _solve_rows(multiply, right_side, preconditioner)

    gradient = apply_transpose(residuals)[0] - start
    step = jax.lax.custom_linear_solve(multiply, gradient, solve, symmetric=True)
    errors = solve(None, probes + jnp.sqrt(damping) * noise[:, view_count * width :])
    return start + step, stop_gradient(errors)


class Bound(NamedTuple):
    """The terms of the loss that need a posterior, and that posterior."""

    terms: dict[str, jax.Array]  # `cost`, the negative evidence lower bound, and `encoder_error`
    latents: jax.Array  # [rows, latents], the means
    errors: jax.Array  # [rows, latents], a centered draw


def compute_bound(
    params: Params,
    batch: Batch,
    variance: jax.Array,
    estimate: jax.Array,
    key: jax.Array,
    decode: Decoder = apply_decoder,
) -> Bound:
    """Refine the encoder's `estimate`. It is then the encoder's target."""
    start = stop_gradient(estimate)
    latents, errors = _sample_posterior(params, batch, variance, start, key, decode)
    cost = batch.mean(compute_row_costs(params, batch, variance, latents, errors, decode))
    distances = jnp.sqrt(EDGE_NOISE_VARIANCE + ((estimate - stop_gradient(latents)) ** 2).sum(1))
    terms = {"cost": cost, "encoder_error": _ENCODER_WEIGHT * batch.mean(distances)}
    return Bound(terms, latents, errors)


def compute_edge_information(
    params: Params,
    batch: Batch,
    latents: jax.Array,
    axes: jax.Array,
    decode: Decoder = apply_decoder,
) -> jax.Array:
    """Return the `[views, latents]` Fisher information along the columns of `axes`."""
    head = batch.take_first_rows(_JACOBIAN_ROW_COUNT)
    latents = stop_gradient(latents[:_JACOBIAN_ROW_COUNT])
    # Rows are independent, so a shift common to all gives every row's Jacobian in one pass.
    differentiate = jax.jacfwd(lambda shift: decode(params["decoder"], latents + axes @ shift))
    jacobians = differentiate(jnp.zeros(len(axes))).swapaxes(0, 1)
    variance = stop_gradient(compute_score_variance(params, EDGE_NOISE_VARIANCE))
    precision = head.masks["scores"] / (1 + head.masks["scores"] * variance)
    return head.mean((jacobians**2 * precision[..., None]).sum(2))


def compute_edge_penalty(information: jax.Array) -> jax.Array:
    """Return the group lasso penalty on the decoder's Jacobian, capped smoothly.

    An uncapped one would shrink strong edges too, until noise replaced their factors.
    """
    return jnp.tanh(jnp.sqrt(information + EDGE_NOISE_VARIANCE)).sum()


def compute_annealed_variance(params: Params, hyper: Hyper, progress: Scalar) -> jax.Array:
    """Return the `[views, 1, components]` variance, with added noise that falls during a round.

    A coarse noise level lets the decoders curve before spare latents can substitute for that.
    """
    first, last = hyper["first_added_variance"], hyper["last_added_variance"]
    remaining = (1 - progress) / hyper["duration"]
    added_variance = first**remaining * last ** (1 - remaining)
    return jnp.asarray(compute_score_variance(params, added_variance)[:, None])


def _compute_loss(
    params: Params, hyper: Hyper, batch: Batch, key: jax.Array, progress: Scalar
) -> tuple[jax.Array, Aux]:
    variance = compute_annealed_variance(params, hyper, progress)
    bound = compute_bound(params, batch, variance, encode_batch(params, batch), key)
    axes = jnp.eye(bound.latents.shape[1])
    edge_penalty = compute_edge_penalty(
        compute_edge_information(params, batch, bound.latents, axes)
    )
    total = sum(bound.terms.values()) + hyper["edge_price"] * edge_penalty
    return total, bound.terms | {"edge_penalty": edge_penalty}


def label_parameters(params: Params) -> Any:
    """Extend `optimizers.label_parameters` with `frozen`, for what only the estimator sets."""
    return jax.tree.map_with_path(
        lambda path, label: "frozen" if path[-1].key in _FROZEN_NAMES else label,
        optimizers.label_parameters(params),
    )


def build_optimizers(hyper: Hyper, step_count: int) -> Optimizers:
    """Build an optimizer for each label of `label_parameters`."""
    by_label = optimizers.build_muon_optimizers(hyper, step_count * hyper["duration"])
    by_label["matrix"] = optax.chain(by_label["matrix"], optax.scale(hyper["network_rate"]))
    return by_label | {"frozen": optax.set_to_zero()}


def encode_batch(params: Params, batch: Batch) -> jax.Array:
    """Return the encoder's `[rows, latents]` estimate."""
    return jnp.asarray(encode_scores(params, *get_scores(batch)))


def _decode(params: Params, latents: jax.Array) -> Views:
    return {"scores": apply_decoder(params["decoder"], latents).swapaxes(0, 1)}


def initialize_variances(view_count: int, width: int) -> Params:
    """Return the parameters of `compute_score_variance`."""
    return {
        "view_log_variance": np.full((view_count, 1), np.log(_INITIAL_VARIANCE), np.float32),
        "log_variance": np.zeros((view_count, width), np.float32),
        "unit_variance": np.ones((view_count, width), np.float32),
    }


def initialize_params(
    rng: np.random.Generator,
    loadings: np.ndarray,
    coefficients: np.ndarray,
    hidden: int,
    output_gain: float,
) -> Params:
    """Return networks near a linear model, or equal to it if `output_gain` is 0.

    Args:
        rng: Draws the hidden layers.
        loadings: `[views, latents, components]`, the linear decoder.
        coefficients: `[views, components, latents]`, the linear encoder.
        hidden: The hidden width of the encoder.
        output_gain: The scale of the layers that read the hidden units.
    """
    view_count, _, width = loadings.shape
    return {
        "decoder": initialize_decoder(rng, loadings, hidden, output_gain),
        "encoder": initialize_encoder(rng, coefficients, hidden, output_gain),
    } | initialize_variances(view_count, width)


def build_structural_method(latent_count: int, hidden: int) -> Method:
    """Build the method that trains a structural layer.

    Its `init` gives zero loadings. The estimator replaces those parameters by a linear fit's.
    """

    def init(key: jax.Array, batch: Batch) -> Params:
        _, view_count, width = batch.views["scores"].shape
        loadings = np.zeros((view_count, latent_count, width))
        return initialize_params(np.random.default_rng(0), loadings, loadings.mT, hidden, 1.0)

    return Method(
        init,
        encode_batch,
        _decode,
        _compute_loss,
        build_optimizers,
        label_parameters,
        HYPER | ROUND_HYPER,
    )
