"""Spectral initialization of the heteroscedastic VAE, from two factor analyses.

The first is of the columns. The second is of the magnitudes of what the first leaves, where a
factor that moves only the noise shows. From random weights, training finds those slowly or never.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from gdrl_jax.data.whitening import MAX_COMPONENT_COUNT
from gdrl_jax.fitting.single_view.training_data import StandardizedRows, domain_means
from gdrl_jax.linalg.pca import compute_pca
from gdrl_jax.nn import warps
from gdrl_jax.nn.single_view import compute_input_gain, compute_log_magnitude

_MOST_FACTORS = 48  # of each kind
_ROUNDS = 8
_LEAST_NOISE = 0.02
_CLEAR, _FAINT = 1.1, 0.01
_ATTENUATION = 1.5  # of a log-scale, as `compute_log_magnitude` shows it


class FactorAnalysisParams(NamedTuple):
    """x = loadings @ z + noise, where z given x has uncorrelated components."""

    loadings: np.ndarray  # [columns, factors]
    noise: np.ndarray  # each column's variance

    @property
    def size(self) -> int:
        return int(self.loadings.shape[1])

    @property
    def doubt(self) -> np.ndarray:
        """Each factor's posterior variance."""
        return 1 / (1 + (self.loadings**2 / self.noise[:, None]).sum(0))

    @property
    def weights(self) -> np.ndarray:
        """From the columns to the posterior mean."""
        return self.loadings / self.noise[:, None] * self.doubt


class SpectralInitialization(NamedTuple):
    """Both analyses, with the means by domain of what each one saw."""

    means: FactorAnalysisParams
    scales: FactorAnalysisParams
    centres: np.ndarray
    magnitudes: np.ndarray

    @property
    def size(self) -> int:
        return self.means.size + self.scales.size


def _analyse(x: np.ndarray, least: float, fewest: int = 0) -> FactorAnalysisParams:
    """Factor analysis of centred columns, with the factors that stand `least` times above noise."""
    rows, columns = x.shape
    chance = (1 + np.sqrt(columns / rows)) ** 2  # the top eigenvalue of pure noise
    chance *= 1.05 + 3 * min(rows, columns) ** (-1 / 6) / np.sqrt(rows)
    total = np.maximum(x.var(0), 1e-6)
    most = min(_MOST_FACTORS, columns // 2, rows // 4)
    loadings, noise, count = np.zeros((columns, 0)), total, 0
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), x.shape)
    for k in range(_ROUNDS):
        scaled = np.divide(x, np.sqrt(noise), dtype=np.float32)
        variances, axes = compute_pca(scaled, MAX_COMPONENT_COUNT + 1)
        # Loud rows raise the level of chance. Random signs keep them, and break every factor.
        left = scaled - scaled @ axes[:, :count] @ axes[:, :count].T
        level = max(chance, _CLEAR * compute_pca(left * signs, 1).variances[0], least if k else 0)
        count = min(max(min(int((variances > level).sum()), most), fewest), len(variances))
        loadings = (
            np.sqrt(noise)[:, None]
            * axes[:, :count]
            * np.sqrt(np.maximum(variances[:count] - 1, _FAINT))
        )
        if not count:
            return FactorAnalysisParams(loadings, total)
        noise = np.maximum(total - (loadings**2).sum(1), _LEAST_NOISE * total)
    return FactorAnalysisParams(loadings, noise)


def spectral_start(
    rows: StandardizedRows, dependent: bool, fewest: int = 0
) -> SpectralInitialization:
    """Both analyses are within domains, so that a shift between them is no factor by itself."""
    x, domain = rows.sample()
    x = np.asarray(warps.compress_tails(jnp.asarray(x))[0], float)
    centres = domain_means(x, domain, rows.domains)
    x = x - centres[domain]
    means = _analyse(x, 2.0, fewest)
    if not dependent:
        none = FactorAnalysisParams(np.zeros((x.shape[1], 0)), np.ones(x.shape[1]))
        return SpectralInitialization(means, none, centres, np.zeros_like(centres))
    residual = (x - x @ means.weights @ means.loadings.T) / np.sqrt(means.noise)
    sizes = np.asarray(compute_log_magnitude(jnp.asarray(residual)), float)
    magnitudes = domain_means(sizes, domain, rows.domains)
    scales = _analyse(sizes - magnitudes[domain], 1.5)
    return SpectralInitialization(means, scales, centres, magnitudes)


def write_start(params: Any, start: SpectralInitialization, final: bool = False) -> None:
    """Make the linear paths of one `HeteroscedasticVAE`, in NumPy arrays, do the analyses.

    If the network is `final`, nothing is left of its random weights.
    """
    guess, decoder = params["guess"]["linear"]["kernel"], params["decoder"]["linear"]["kernel"]
    columns, units = guess.shape
    k = min(start.means.size, units)
    both = min(start.size, units)
    means = start.means._replace(loadings=start.means.loadings[:, :k])
    scales = start.scales._replace(loadings=start.scales.loadings[:, : both - k])
    for network in (params["guess"], params["decoder"]):
        network["linear"]["kernel"] *= 0 if final else 0.1
        network["last"]["kernel"] *= not final
    guess[:, :k], decoder[:k, :columns] = means.weights, means.loadings.T
    decoder[k:both, columns:] = _ATTENUATION * scales.loadings.T
    params["decoder"]["last"]["bias"][columns:] = 0.5 * np.log(means.noise)
    first = params["passes_0"]
    first["kernel"][columns : 2 * columns, k:both] = scales.weights / compute_input_gain(columns)
    first["bias"][k:both] = -start.magnitudes.mean(0) @ scales.weights
    params["log_std_layer"]["bias"][:both] = 0.5 * np.log(np.hstack([means.doubt, scales.doubt]))
    # What the factors cannot carry of a domain's mean is that domain's own shift.
    carried = start.centres @ means.weights / (1 - means.doubt)
    params["moments"][:, 0, :k] = carried
    params["shifts"][:, 0] = start.centres - carried @ means.loadings.T
