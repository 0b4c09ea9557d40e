"""Training settings. The defaults are intended to suit any data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from gdrl_jax.errors import InputError, check_integer
from gdrl_jax.methods import autoencoders, critics, heteroscedastic_vae, structural
from gdrl_jax.methods.base import check_hyper_names


@dataclass(frozen=True)
class Settings:
    """The settings of a fit to several views.

    Attributes:
        restarts: The number of training runs, each from a different random initialization.
        steps: Gradient updates in a full round of training.
        batch_size: Rows in each update.
        hidden: The width of the networks' hidden layers.
        units: The initial latent dimension, which doubles while all units are in use. None
            estimates it from the data.
        held_out: The fraction of rows held out of training, to select a restart and score the fit.
        hyper: Overrides of `gdrl_jax.methods.structural.HYPER`, such as `{"unit_price": 1}`.
        linear: For several views, whether to keep the linear model and train no networks.
    """

    restarts: int = 2
    steps: int = 1000
    batch_size: int = 128
    hidden: int = 64
    units: int | None = None
    held_out: float = 0.1
    hyper: Mapping[str, float] = field(default_factory=dict)
    linear: bool = field(default=False, kw_only=True)
    defaults: ClassVar[Mapping[str, float]] = structural.HYPER

    def __post_init__(self) -> None:
        for name in ("restarts", "steps", "batch_size", "hidden"):
            check_integer(name, getattr(self, name))
        if self.units is not None:
            check_integer("units", self.units)
        if not 0 < self.held_out <= 0.5:
            raise InputError(f"held_out must be above 0 and at most 0.5, not {self.held_out!r}.")
        check_hyper_names(self.hyper, self.defaults)


@dataclass(frozen=True)
class TableSettings(Settings):
    """The settings of a fit to a single view. `Settings` describes the inherited fields.

    Attributes:
        steps: The maximum number of updates in a run. A small table gets fewer.
        units: The latent dimension, and so the maximum number of factors. None estimates it from
            the data.
        hyper: Overrides of `gdrl_jax.methods.heteroscedastic_vae.HYPER`, such as `{"sparsity": 0}`.
        dependent_noise: Whether the scale of the noise may depend on the factors.
    """

    restarts: int = 1
    steps: int = 4000
    dependent_noise: bool = True
    defaults: ClassVar[Mapping[str, float]] = heteroscedastic_vae.HYPER


@dataclass(frozen=True)
class AutoencoderSettings:
    """The settings of the minimality paper's autoencoder. Both widths are 512 in the paper.

    Attributes:
        steps: Gradient updates in each run.
        batch_size: Rows in each update.
        hidden: The hidden width of the encoder and the decoders.
        critic_hidden: The hidden width of the CLUB critics.
        restarts: The number of training runs. The one with the lowest training loss is kept,
            because a single run often ends with a non-injective encoding of a small block.
        floor: Views are whitened, except for components below this fraction of their variance.
            For images, whose weak components are only fine detail, use 1 or more.
        hyper: Overrides of `defaults`, which are the paper's loss weights and learning rate.
    """

    steps: int = 20_000
    batch_size: int = 128
    hidden: int = 128
    critic_hidden: int = 32
    restarts: int = 4
    floor: float = 0.005
    hyper: Mapping[str, float] = field(default_factory=dict)
    defaults: ClassVar[Mapping[str, float]] = autoencoders.HYPER | {"club": critics.DEFAULT_WEIGHT}

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "hidden", "critic_hidden", "restarts"):
            check_integer(name, getattr(self, name))
        if not 0 <= self.floor < math.inf:
            raise InputError(f"floor must be finite and non-negative, not {self.floor!r}.")
        check_hyper_names(self.hyper, self.defaults)
