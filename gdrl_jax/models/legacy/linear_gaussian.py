"""Multi-view factor analysis of whitened components, used to condition views on each other."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

type ArraysByView = Mapping[str, np.ndarray]


class ObservedScores(NamedTuple):
    """The posterior of each view's whitened components given that view alone. Keys are views."""

    means: dict[str, np.ndarray]  # [rows, components], 0 in a row that lacks the view
    present: dict[str, np.ndarray]  # [rows], true where a row has the view
    incomplete_rows: dict[str, np.ndarray]  # the indices of rows with missing entries
    missing_covariances: dict[str, np.ndarray]  # [incomplete rows, components, components]


class ImputedScores(NamedTuple):
    """The posterior of each view's whitened components given all views."""

    means: dict[str, np.ndarray]  # [rows, components]
    variances: np.ndarray  # [rows, outputs] of the readout, due to missing views and entries


def _apply_matrices(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]


class LinearGaussianModel(NamedTuple):
    """The model `x_v = loadings[v] @ z + noise_v`, with standard normal shared factors z."""

    loadings: dict[str, np.ndarray]  # [components, shared factors]
    noise: dict[str, np.ndarray]  # [components, components] covariance

    @property
    def factor_count(self) -> int:
        """The number of shared factors."""
        return next(iter(self.loadings.values())).shape[1]

    def impute(
        self, observed: ObservedScores, readout: ArraysByView | None = None
    ) -> ImputedScores:
        """Condition every view's components on everything that was observed.

        Args:
            observed: Each view's own posterior.
            readout: A `[components, outputs]` matrix for each view. By default, no outputs.

        Returns:
            The conditional means, and the variance of `sum_v x_v @ readout[v]`.
        """
        readout = readout or {view: loadings[:, :0] for view, loadings in self.loadings.items()}
        present = np.column_stack([observed.present[view] for view in self.loadings])
        incomplete_row_ids = np.full(len(present), -1)
        for incomplete_rows in observed.incomplete_rows.values():
            incomplete_row_ids[incomplete_rows] = incomplete_rows
        means = {view: x.copy() for view, x in observed.means.items()}
        variances = np.zeros((len(present), next(iter(readout.values())).shape[1]))
        rows = np.flatnonzero((incomplete_row_ids >= 0) | ~present.all(1))
        if not len(rows):
            return ImputedScores(means, variances)
        # Rows that lack the same views and no single entries share their matrices.
        keys = np.column_stack([present, incomplete_row_ids])[rows]
        _, first_rows, patterns = np.unique(keys, return_index=True, return_inverse=True, axis=0)

        precision, information = np.eye(self.factor_count), 0.0
        offsets, factor_gains = {}, {}  # a view's mean is offset + factor_gain @ loadings @ z
        for view, loadings in self.loadings.items():
            noise, identity = self.noise[view], np.eye(len(loadings))
            prior = loadings @ loadings.T + noise
            missing_covariance = ~observed.present[view][rows[first_rows], None, None] * prior
            incomplete_patterns = patterns[np.searchsorted(rows, observed.incomplete_rows[view])]
            missing_covariance[incomplete_patterns] = observed.missing_covariances[view]
            # The expected map from the true components to their observed means.
            gain = identity - missing_covariance @ np.linalg.inv(prior)
            weight = np.linalg.inv(gain @ noise + missing_covariance)
            precision = precision + loadings.T @ weight @ gain @ loadings
            weighted_means = _apply_matrices(weight[patterns], observed.means[view][rows])
            information = information + weighted_means @ loadings
            offsets[view] = weighted_means @ noise
            factor_gains[view] = identity - noise @ weight @ gain
        covariance = np.linalg.inv(precision)
        factors = _apply_matrices(covariance[patterns], np.asarray(information))

        factor_effects, noise_variances = np.zeros((2, 1))
        for view, loadings in self.loadings.items():
            gains = factor_gains[view]
            means[view][rows] = offsets[view] + _apply_matrices(
                gains[patterns], factors @ loadings.T
            )
            output_gains = readout[view].T @ gains
            factor_effects = factor_effects + output_gains @ loadings
            output_noise = (output_gains * (self.noise[view] @ readout[view]).T).sum(2)
            noise_variances = noise_variances + output_noise
        factor_variances = (factor_effects @ covariance * factor_effects).sum(2)
        variances[rows] = np.maximum(factor_variances + noise_variances, 0)[patterns]
        return ImputedScores(means, variances)

    def compute_weights(self) -> dict[str, np.ndarray]:
        """Return each view's `inv(noise) @ loadings`, of shape `[components, shared factors]`."""
        return {view: np.linalg.solve(self.noise[view], x) for view, x in self.loadings.items()}

    def compute_posterior_covariances(self, present: np.ndarray) -> np.ndarray:
        """Return the `[..., factors, factors]` posterior covariance for `[..., views]` masks."""
        precisions = [self.loadings[view].T @ x for view, x in self.compute_weights().items()]
        total = np.tensordot(present, np.stack(precisions), 1)
        return np.linalg.inv(np.eye(self.factor_count) + total)

    def compute_distance(self, means: ArraysByView, present: ArraysByView) -> np.ndarray:
        """Return each row's squared Mahalanobis distance, divided by its component count.

        Args:
            means: The `[rows, components]` means from `impute`.
            present: `[rows]` masks, true where a row has the view.
        """
        information: Any = sum(means[view] @ x for view, x in self.compute_weights().items())
        factors = information @ self.compute_posterior_covariances(np.ones(len(self.loadings)))
        distance = (factors**2).sum(1)
        for view, loadings in self.loadings.items():
            residuals = means[view] - factors @ loadings.T
            distance += (residuals @ np.linalg.inv(self.noise[view]) * residuals).sum(1)
        component_count = sum(present[view] * len(x) for view, x in self.loadings.items())
        return distance / np.maximum(component_count, 1)
