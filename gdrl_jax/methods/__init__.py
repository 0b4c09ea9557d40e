"""Training objectives for `Trainer`. Each method is written for one seed on one device."""

from gdrl_jax.methods.autoencoders import autoencoder
from gdrl_jax.methods.base import Hyper, Method, Penalty
from gdrl_jax.methods.baselines import VARIANTS
from gdrl_jax.methods.blocks import block_discovery
from gdrl_jax.methods.critics import club
from gdrl_jax.methods.variational import dependent_noise

__all__ = [
    "VARIANTS",
    "Hyper",
    "Method",
    "Penalty",
    "autoencoder",
    "block_discovery",
    "club",
    "dependent_noise",
]
