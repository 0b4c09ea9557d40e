"""In-sample and held-out variance explained, over the observed entries only."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gdrl_jax.structure import Structure, build_edges


class MaskedMatrix(NamedTuple):
    """A view's standardized columns."""

    values: np.ndarray  # [rows, columns], 0 where missing
    mask: np.ndarray  # [rows, columns or 1], 1 where observed

    @classmethod
    def from_complete(cls, standardized: np.ndarray) -> MaskedMatrix:
        """Wrap a matrix that has no missing entry."""
        return cls(standardized, np.ones((len(standardized), 1), np.float32))

    @property
    def present(self) -> np.ndarray:
        """A mask of the rows that have the view."""
        return self.mask.max(1) > 0

    def take_rows(self, rows: np.ndarray | slice) -> MaskedMatrix:
        """Return the selected rows."""
        return MaskedMatrix(self.values[rows], self.mask[rows])

    def compute_moments(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and covariance of `[rows, factors]` over the rows that have the view."""
        z = z[self.present]
        mean = z.sum(0) / max(len(z), 1)
        return mean, (z - mean).T @ (z - mean) / max(len(z), 1)

    def compute_covariance(self, z: np.ndarray) -> np.ndarray:
        """Return the `[factors, columns]` covariance with `[rows, factors]`."""
        centered = (z - self.compute_moments(z)[0]).astype(np.float32)
        return centered.T @ self.values / np.maximum(self.mask.sum(0), 1)

    def compute_variance_fractions(self, z: np.ndarray) -> np.ndarray:
        """Return the fraction of variance that each factor of variance 1 explains linearly."""
        return (self.compute_covariance(z) ** 2).sum(1) / max(self.values.any(0).sum(), 1)

    def fit_coefficients(self, z: np.ndarray, variances: np.ndarray | float = 1e-6) -> np.ndarray:
        """Return `[factors, columns]` of a regression on factors with these error `variances`."""
        gram = self.compute_moments(z)[1] + variances * np.eye(z.shape[1])
        return np.linalg.solve(gram, self.compute_covariance(z))


def compute_loadings(
    structure: Structure,
    factors: np.ndarray,
    variances: np.ndarray,
    views: Mapping[str, MaskedMatrix],
) -> np.ndarray:
    """Return `[all columns, factors]` regression coefficients, with 0 where there is no edge.

    Args:
        structure: Each block's dimension.
        factors: `[rows, factors]` posterior means.
        variances: `[factors]` posterior variances.
        views: Each view's standardized columns.
    """
    loadings = []
    for view, mask in zip(views.values(), build_edges(structure, list(views)), strict=True):
        loadings.append(np.zeros((view.values.shape[1], len(mask)), np.float32))
        loadings[-1][:, mask] = view.fit_coefficients(factors[:, mask], variances[mask]).T
    return np.vstack(loadings)


class HeldOutScores(NamedTuple):
    """Scores of every row, from a fit that did not see the rows where `is_held` is true."""

    scores: np.ndarray
    is_held: np.ndarray
    held_scores: np.ndarray | None = None  # to use in the held-out rows instead


def compute_held_out_r2(
    view: MaskedMatrix, splits: Iterable[HeldOutScores], index_sets: Sequence[np.ndarray]
) -> np.ndarray:
    """Return the held-out R2 of a regression on each set of scores, against the training mean."""
    gains, total = np.zeros(len(index_sets)), 0.0
    for scores, is_held, held_scores in splits:
        training, test = view.take_rows(~is_held), view.take_rows(is_held)
        mean = training.values.sum(0) / np.maximum(training.mask.sum(0), 1)
        training = training._replace(values=training.values - mean * training.mask)
        center, gram = training.compute_moments(scores[~is_held])
        covariance = training.compute_covariance(scores[~is_held])
        x = test.values - mean * test.mask
        z = ((scores[is_held] if held_scores is None else held_scores) - center).astype(np.float32)
        total += float((x**2).sum(dtype=float))
        for number, indices in enumerate(index_sets):
            inverse = np.linalg.pinv(gram[np.ix_(indices, indices)], 1e-6, hermitian=True)
            coefficients = (inverse @ covariance[indices]).astype(np.float32)
            prediction = z[:, indices] @ coefficients * test.mask
            gains[number] += (prediction * (2 * x - prediction)).sum(dtype=float)
    return gains / max(total, 1e-12)
