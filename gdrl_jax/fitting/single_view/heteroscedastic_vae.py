"""The heteroscedastic VAE's fit: train it, select its factors and rotate them."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg

from gdrl_jax.fitting.settings import TableSettings
from gdrl_jax.fitting.single_view.initialization import SpectralInitialization, write_start
from gdrl_jax.fitting.single_view.rotation import domain_spreads, nearest_rotation, orient
from gdrl_jax.fitting.single_view.selection import RELIABLE, holds_up, rejoined, supported
from gdrl_jax.fitting.single_view.training import Candidate, train
from gdrl_jax.fitting.single_view.training_data import StandardizedRows, domain_means
from gdrl_jax.linalg.rotation import compute_cayley_rotation
from gdrl_jax.methods.heteroscedastic_vae import (
    HYPER,
    build_heteroscedastic_vae,
    compute_log_densities,
)
from gdrl_jax.nn.single_view import HeteroscedasticVAE
from gdrl_jax.runtime import compilation
from gdrl_jax.runtime.chunking import apply_to_rows

_SPARE_UNITS = 2
_JACOBIAN_CELLS = 2**21
_TRIED_ROWS = 200  # of each kind, held out and not


@functools.lru_cache(maxsize=8)
def _geometry(network: HeteroscedasticVAE) -> Callable[..., Any]:
    """From parameters and codes to the decoder's Jacobians there, and the learned rotation."""
    slopes = jax.vmap(
        jax.jacfwd(functools.partial(network.apply, method="compute_effects"), 1), (None, 0)
    )
    return compilation.compile_function(
        lambda p, code: (slopes(p, code), compute_cayley_rotation(p["params"]["rotation"]))
    )


@functools.lru_cache(maxsize=8)
def _worth(network: HeteroscedasticVAE) -> Callable[..., Any]:
    """`[directions, rows]`: the nats that a row loses with one direction at its domain's mean."""

    def worth(params: Any, x: Any, domain: Any, means: Any, axes: Any, back: Any) -> jax.Array:
        seen: Any = network.apply(params["network"], x, domain)
        moves = ((seen.mean - means[domain]) @ axes).T[:, :, None] * back.T[:, None]
        codes = seen.mean - jnp.pad(moves, ((1, 0), (0, 0), (0, 0)))
        fits = jax.lax.map(
            lambda code: compute_log_densities(network, params, seen.warped, code, domain).sum(1),
            codes,
        )
        return fits[0] - fits[1:]

    return compilation.compile_function(worth)


def _read_code(
    network: HeteroscedasticVAE,
    params: Any,
    rows: StandardizedRows,
    count: int | None,
    sparsity: float,
) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    """The readout of the code's reliable directions, their effects, and which are supported."""
    x, domain = rows.sample()
    own = params["network"]
    code, log_sd = apply_to_rows(network, own, np.float32(x), domain, method="encode_with_log_std")
    doubt = np.exp(2 * log_sd.astype(float))
    means = domain_means(code, domain, rows.domains)
    centred = code - means[domain]
    within = centred.T @ centred / len(code)
    whole = within + np.diag(doubt.mean(0))
    reliability, axes = scipy.linalg.eigh(within, whole)
    axes = axes[:, ::-1][:, : max(int((reliability > RELIABLE).sum()), count or 0)]

    few = code[: np.clip(_JACOBIAN_CELLS // (2 * network.columns * network.units), 8, 128)]
    slopes, learned = jax.device_get(_geometry(network)(own, few))
    slopes = slopes @ whole @ axes
    if axes.shape[1] > 1 and (sparsity or rows.domains > 1):
        lengths = np.sqrt(np.diag(learned.T @ whole @ learned))
        # Where the domains differ only by chance, sparsity decides.
        weight = sparsity if rows.domains == 1 else 25 * sparsity * rows.domains / len(code)
        turn = orient(
            nearest_rotation(axes.T @ whole @ learned / lengths),
            weight / len(few) * np.vstack(slopes),
            domain_spreads(centred, doubt, axes, domain),
        )
        axes, slopes = axes @ turn, slopes @ turn
    turn, curves = rejoined(centred @ axes)
    axes, slopes = axes @ turn, slopes @ turn

    held = min(rows.held, _TRIED_ROWS)
    tried = slice(rows.held - held, rows.held + _TRIED_ROWS)
    x, domain = rows.smooth[tried], rows.domain[tried]
    worth = np.asarray(_worth(network)(params, x, domain, means, axes, whole @ axes))
    real = holds_up(worth[:, :held], worth[:, held:]) & ~curves

    total = np.sqrt((code @ axes).var(0) + doubt.mean(0) @ axes**2)
    effects = np.sqrt((slopes**2).mean(0)) * np.where(slopes.mean(0) < 0, -1, 1) * total
    matrix = axes / total
    return (
        {"matrix": matrix, "offset": -code.mean(0) @ matrix},
        effects.reshape(2, network.columns, axes.shape[1]),
        supported(centred @ axes, effects) & real,
    )


def fit_heteroscedastic_vae(
    rows: StandardizedRows,
    start: SpectralInitialization,
    count: int | None,
    key: jax.Array,
    settings: TableSettings,
    label: str | None,
) -> Candidate:
    """Train an oversized code, and keep its reliable directions, or `count` of them."""
    wanted = -(-(max(start.size, count or 0) + _SPARE_UNITS) // 4) * 4
    sizes: dict[str, Any] = {
        "columns": rows.smooth.shape[1],
        "units": max(settings.units or wanted, count or 0),
        "hidden": settings.hidden,
        "domains": rows.domains,
        "dependent": settings.dependent_noise,
    }
    network = HeteroscedasticVAE(**sizes)
    begin = functools.partial(write_start, start=start, final=rows.mostly_zero)
    if rows.mostly_zero:
        # Training would fit the spike at 0, and take the cells that hold the signal for wild ones.
        still = {**settings.hyper, "learning_rate": 0.0}
        settings = dataclasses.replace(settings, restarts=1, steps=1, hyper=still)
        label = None
    params, course = train(
        build_heteroscedastic_vae, (network,), begin, rows, key, settings, settings.hyper, label
    )
    sparsity = (HYPER | dict(settings.hyper))["sparsity"]
    readout, effects, kept = _read_code(network, params, rows, count, sparsity)
    both = {"method": params, "readout": readout}
    return Candidate("shared", sizes, both, course, effects, kept)
