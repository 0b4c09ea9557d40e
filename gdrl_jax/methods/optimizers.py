"""The default optimizers: Muon for weight matrices and Adam for the rest, or Adam alone."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from gdrl_jax.methods.base import Hyper, Optimizers, Params, Scalar

HYPER = {"learning_rate": 0.02, "weight_decay": 0.1}
_MAX_ABS_GRADIENT = 100.0
# Points of the learning rate schedule, as fractions of the run.
_WARMUP_END = 0.05
_MUON_DECAY_START = 0.6
_ADAM_DECAY_START = 0.4


def label_parameters(params: Params) -> Any:
    """Label each leaf: `linear` for a skip connection, `matrix` for other kernels, or `other`."""

    def label_leaf(path: jax.tree_util.KeyPath, leaf: jax.Array) -> str:
        names = jax.tree_util.keystr(path, simple=True, separator="/").split("/")
        if names[-1] != "kernel" or leaf.ndim < 2:
            return "other"
        return "linear" if names[-2:-1] == ["linear"] else "matrix"

    return jax.tree.map_with_path(label_leaf, params)


def build_schedule(peak_rate: Scalar, step_count: Scalar, decay_start: float) -> optax.Schedule:
    """Build a learning rate schedule: a linear warmup, a plateau, and a cosine decay to 0.

    Args:
        peak_rate: The learning rate on the plateau.
        step_count: The number of steps in the run.
        decay_start: The fraction of the run at which the decay starts.

    Returns:
        A function from the step index to the learning rate.
    """

    def compute_learning_rate(step: Scalar) -> jax.Array:
        decay_progress = jnp.clip((step / step_count - decay_start) / (1 - decay_start), 0, 1)
        warmup_factor = (step + 1) / step_count / _WARMUP_END
        decay_factor = 0.5 + 0.5 * jnp.cos(jnp.pi * decay_progress)
        return peak_rate * jnp.minimum(warmup_factor, decay_factor)

    return compute_learning_rate


def build_adam_optimizers(hyper: Hyper, step_count: int) -> Optimizers:
    """Build an Adam optimizer for each label of `label_parameters`.

    Adam's steps are cheaper than Muon's, and they preserve a good initialization.
    """
    schedule = build_schedule(hyper["learning_rate"], step_count, _ADAM_DECAY_START)
    unclipped = {
        "matrix": optax.adamw(schedule, b2=0.99, weight_decay=hyper["weight_decay"]),
        "linear": optax.adam(schedule, b2=0.99),
        "other": optax.adam(lambda step: 2 * schedule(step), b2=0.99),
    }
    # The likelihood of one outlier can have a gradient whose square overflows.
    return {
        label: optax.chain(optax.clip(_MAX_ABS_GRADIENT), optimizer)
        for label, optimizer in unclipped.items()
    }


def build_cosine_optimizers(hyper: Hyper, step_count: int) -> Optimizers:
    """Build AdamW with cosine decay, for the label `all`.

    This is the dependent-noise paper's optimizer for person identification.
    """
    schedule = optax.cosine_decay_schedule(hyper["learning_rate"], step_count)
    return {"all": optax.adamw(schedule, weight_decay=hyper["weight_decay"])}


def build_muon_optimizers(hyper: Hyper, step_count: Scalar) -> Optimizers:
    """Build an optimizer for each label of `label_parameters`: Muon, or Adam for `other`.

    Skip connections have no weight decay, which biases the networks toward linear maps.
    """
    schedule = build_schedule(hyper["learning_rate"], step_count, _MUON_DECAY_START)

    def get_matrix_axes(params: Params) -> Any:
        """The leading axes of a stacked kernel are batch axes."""
        return jax.tree.map(lambda _: optax.contrib.MuonDimensionNumbers(-2, -1), params)

    def build_muon(weight_decay: Scalar) -> optax.GradientTransformation:
        return optax.contrib.muon(
            schedule, weight_decay=weight_decay, muon_weight_dimension_numbers=get_matrix_axes
        )

    return {
        "matrix": build_muon(hyper["weight_decay"]),
        "linear": build_muon(0.0),
        "other": optax.adam(lambda step: 2 * schedule(step), b2=0.99),
    }
