"""The settings of `fit_classifier`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from gdrl_jax.classification import methods
from gdrl_jax.errors import InputError, check_integer
from gdrl_jax.methods import variational
from gdrl_jax.methods.base import check_hyper_names, is_weight_sequence

_INTEGER_FIELDS = (
    "epochs",
    "least_steps",
    "batch_size",
    "factors",
    "hidden",
    "classifier_hidden",
    "jacobian_rows",
)


@dataclass(frozen=True)
class ClassifierSettings:
    """The settings of both phases. Defaults follow the dependent-noise paper where it states them.

    Attributes:
        epochs: The length of each phase. An epoch samples as many rows as the training set has.
        least_steps: The minimum number of steps in a phase, since an epoch of a small data set is
            only one or two steps.
        batch_size: The number of rows in each step.
        factors: The dimension of the latent factors and of the noise latents, and the number of
            components of "pca". The method "default" determines its dimension from the data.
        hidden: The width of the first phase's networks.
        classifier_hidden: The width of the head.
        jacobian: Candidate weights of the Jacobian sparsity penalty. Validation selects one.
        jacobian_rows: The number of rows of a batch from which that penalty is estimated.
        jitter: Candidate standard deviations of the noise that is added to the latents while the
            head trains, relative to their within-identity standard deviation. Validation selects
            one.
        hyper: Overrides of `defaults`.
    """

    epochs: int = 80
    least_steps: int = 1000
    batch_size: int = 128
    factors: int = 32
    hidden: int = 128
    classifier_hidden: int = 256
    jacobian: Sequence[float] = (1.0, 0.001)
    jacobian_rows: int = 8
    jitter: Sequence[float] = (0.5, 1.5)
    hyper: Mapping[str, float] = field(default_factory=dict)
    defaults: ClassVar[Mapping[str, float]] = methods.HYPER | {
        name: variational.HYPER[name] for name in ("factor_kl", "noise_kl")
    }

    def __post_init__(self) -> None:
        for name in _INTEGER_FIELDS:
            check_integer(name, getattr(self, name))
        for name in ("jacobian", "jitter"):
            values = getattr(self, name)
            if not is_weight_sequence(values) or not values:
                raise InputError(
                    f"{name} must be a non-empty sequence of finite, non-negative numbers, such as "
                    f"'(0.1,1)', not {values!r}."
                )
        check_hyper_names(self.hyper, self.defaults)

    def count_steps(self, row_count: int) -> int:
        """Return the number of steps in a phase with `row_count` training rows."""
        return max(math.ceil(self.epochs * row_count / self.batch_size), self.least_steps)
