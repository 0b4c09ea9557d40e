"""The dependent-noise paper's baselines and ablations, as configurations of `dependent_noise`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gdrl_jax.methods.base import Hyper, Method
from gdrl_jax.methods.variational import HYPER, dependent_noise
from gdrl_jax.nn.flows import StandardNormal
from gdrl_jax.nn.priors import SlowPrior
from gdrl_jax.nn.variational import ColumnDecoder

MethodFactory = Callable[..., Method]


def _build_vae(
    columns: int, factors: int, beta: float = 1.0, hyper: Hyper | None = None, **options: Any
) -> Method:
    """Build a VAE without noise latents or a Jacobian penalty. `beta` scales the KL weight."""
    defaults = HYPER | dict(hyper or {})
    defaults["factor_kl"] *= beta
    return dependent_noise(columns, factors, noise=0, sparse=False, hyper=defaults, **options)


def _build_independent_noise_vae(columns: int, factors: int, **options: Any) -> Method:
    """Build a VAE with one noise latent per column."""
    decoder = ColumnDecoder(options.get("hidden", 64), options.get("layers", 1))
    return dependent_noise(columns, factors, noise=columns, decoder=decoder, **options)


def _drop_domains(factory: MethodFactory, **fixed_options: Any) -> MethodFactory:
    """Return `factory` with `fixed_options` bound, and with its `domains` argument ignored."""

    def build_method(columns: int, factors: int, domains: int = 0, **options: Any) -> Method:
        return factory(columns, factors, **fixed_options, **options)

    return build_method


# Each factory takes the arguments of `dependent_noise`.
VARIANTS: dict[str, MethodFactory] = {
    "published": dependent_noise,
    "without-e": partial(dependent_noise, dependent=False),
    "without-s": partial(dependent_noise, sparse=False),
    "without-u": _drop_domains(dependent_noise, sparse=False),
    "IndVAE": _build_independent_noise_vae,
    "MCRL": partial(dependent_noise, noise_prior=StandardNormal()),
    "beta-VAE": _drop_domains(_build_vae, beta=4.0),
    "iVAE": _build_vae,
    "SlowVAE": _drop_domains(_build_vae, prior=SlowPrior()),  # the view is [rows, 2, columns]
}
