"""The minimality paper's R2: that of an MLP regression with early stopping."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike

from gdrl_jax.metrics.regression import compute_held_out_r2

_INITIAL_LEARNING_RATE = 1e-3
_MAX_BATCH_SIZE = 256
_MIN_STEPS_PER_EPOCH = 40  # with fewer, the improvement per epoch is smaller than its noise
_IMPROVEMENT_RATIO = 0.999  # an improvement is an error below this fraction of the best so far
# Numbers of consecutive epochs without improvement.
_EPOCHS_BEFORE_HALVING = 3
_EPOCHS_BEFORE_STOPPING = 10


class _TrainingState(NamedTuple):
    params: Any
    optimizer_state: optax.OptState
    best_params: Any
    best_error: float | jax.Array
    learning_rate: float | jax.Array
    epoch: int | jax.Array
    epochs_since_improvement: int | jax.Array


def _fit_and_predict_mlp(
    x: jax.Array, y: jax.Array, test_x: jax.Array, hidden: int, max_epoch_count: int
) -> jax.Array:
    """Train on the first 80% of `x` and `y`, validate on the rest, and predict at `test_x`."""
    layers: list[Callable[..., Any]] = [
        nn.Dense(hidden),
        nn.relu,
        nn.Dense(hidden),
        nn.relu,
        nn.Dense(y.shape[1]),
    ]
    network = nn.Sequential(layers)
    predict: Callable[..., Any] = network.apply
    training_count = 4 * len(x) // 5
    batch_size = min(_MAX_BATCH_SIZE, -(-training_count // _MIN_STEPS_PER_EPOCH))
    batch_count = training_count // batch_size

    def compute_error(params: Any, rows: jax.Array | slice) -> jax.Array:
        return jnp.mean((predict(params, x[rows]) - y[rows]) ** 2)

    def run_step(state: _TrainingState, rows: jax.Array) -> tuple[_TrainingState, None]:
        gradients = jax.grad(compute_error)(state.params, rows)
        optimizer = optax.adamw(state.learning_rate)
        updates, optimizer_state = optimizer.update(gradients, state.optimizer_state, state.params)
        params = optax.apply_updates(state.params, updates)
        return state._replace(params=params, optimizer_state=optimizer_state), None

    def run_epoch(state: _TrainingState) -> _TrainingState:
        shuffle_key = jax.random.fold_in(jax.random.key(1), state.epoch)
        shuffled_rows = jax.random.permutation(shuffle_key, training_count)
        batches = shuffled_rows[: batch_count * batch_size].reshape(-1, batch_size)
        state, _ = jax.lax.scan(run_step, state, batches)
        state = state._replace(epoch=state.epoch + 1)
        validation_error = compute_error(state.params, slice(training_count, None))
        stalled_count = state.epochs_since_improvement + 1
        stalled_rate = jnp.where(
            stalled_count % _EPOCHS_BEFORE_HALVING, state.learning_rate, state.learning_rate / 2
        )
        improved = state._replace(
            best_params=state.params, best_error=validation_error, epochs_since_improvement=0
        )
        stalled = state._replace(learning_rate=stalled_rate, epochs_since_improvement=stalled_count)
        has_improved = validation_error < _IMPROVEMENT_RATIO * state.best_error
        return jax.lax.cond(has_improved, lambda: improved, lambda: stalled)

    def should_continue(state: _TrainingState) -> bool | jax.Array:
        has_epochs_remaining = state.epoch < max_epoch_count
        return has_epochs_remaining & (state.epochs_since_improvement < _EPOCHS_BEFORE_STOPPING)

    params = network.init(jax.random.key(0), x[:1])
    initial_state = _TrainingState(
        params=params,
        optimizer_state=optax.adamw(_INITIAL_LEARNING_RATE).init(params),
        best_params=params,
        best_error=jnp.inf,
        learning_rate=_INITIAL_LEARNING_RATE,
        epoch=0,
        epochs_since_improvement=0,
    )
    final_state = jax.lax.while_loop(should_continue, run_epoch, initial_state)
    return predict(final_state.best_params, test_x)


@functools.partial(jax.jit, static_argnames=("hidden", "epochs"))
def mlp_r2(
    source: ArrayLike, target: ArrayLike, hidden: int = 1024, epochs: int = 500
) -> jax.Array:
    """Compute `r2` with an MLP of two hidden ReLU layers. It is not differentiable.

    The MLP is trained with AdamW on three quarters of the rows. A fifth of those rows is the
    validation set, which controls learning rate decay and early stopping.

    Args:
        source: `[rows, any]`, the predictors, with rows in random order.
        target: `[rows, any]`, the responses.
        hidden: The width of both hidden layers. The default is the paper's.
        epochs: The maximum number of epochs. The default is the paper's.

    Returns:
        The R2 on the last quarter of the rows, a scalar from 0 to 1.
    """
    regress = functools.partial(_fit_and_predict_mlp, hidden=hidden, max_epoch_count=epochs)
    return compute_held_out_r2(source, target, regress)
