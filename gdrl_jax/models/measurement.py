"""The measurement layer: one view's columns, given a few scores of that view.

    x ~ Likelihood(bias + scores @ basis + log size factor)

Summarizing a row by its evidence about the scores makes all later work independent of the number
of columns, of the likelihood and of which entries are missing.
"""

from typing import NamedTuple

from flax import struct

from gdrl_jax.data.table import Table
from gdrl_jax.likelihoods.base import Array, Likelihood, LikelihoodParams, Linearization
from gdrl_jax.likelihoods.treatments import SIZE_FACTOR_KINDS
from gdrl_jax.linalg.arrays import apply_matrices, get_namespace, solve_rows
from gdrl_jax.models.normalization import check_support

# Saved models depend on these constants.
SCORING_STEP_COUNT = 6
_MAX_OUTPUT_CHANGE = 3.0


class Evidence(NamedTuple):
    """A row's log-likelihood of a view's scores h, as `information @ h - h @ precision @ h / 2`."""

    information: Array  # [rows, components]
    precision: Array  # [rows or 1, components, components]

    def add_noise(self, variance: Array) -> Evidence:
        """Return the evidence about h, if this is about h plus noise of `[components]` variance."""
        xp = get_namespace(self, variance)
        gain = xp.linalg.inv(xp.eye(len(variance)) + self.precision * variance)
        return Evidence(apply_matrices(gain, self.information), gain @ self.precision)

    def take_rows(self, rows: slice) -> Evidence:
        """Return the evidence of some of the rows."""
        precision = self.precision if len(self.precision) == 1 else self.precision[rows]
        return Evidence(self.information[rows], precision)

    def erase(self) -> Evidence:
        """Return the evidence of an unobserved view."""
        return Evidence(0 * self.information, 0 * self.precision[:1])

    def compute_gradient(self, scores: Array) -> Array:
        """Return the gradient of the log-likelihood at `[rows, components]` scores."""
        return self.information - apply_matrices(self.precision, scores)

    def estimate_scores(self) -> Array:
        """Return the `[rows, components]` posterior mean of h under a standard normal prior."""
        xp = get_namespace(self)
        return self.add_noise(xp.ones(self.information.shape[-1])).information


class Measurement(struct.PyTreeNode):
    """The fitted measurement layer of one view.

    Attributes:
        likelihood: The distribution of the entries.
        treatment: The kind of data, which is one of `likelihoods.treatments.KINDS`.
        likelihood_params: The likelihood's parameters.
        bias: `[columns]`.
        basis: `[components, columns]`, for scores of about unit variance.
        column_mask: `[columns]`, false for a constant or duplicate column, which gives no evidence.
    """

    likelihood: Likelihood = struct.field(pytree_node=False)
    treatment: str = struct.field(pytree_node=False)
    likelihood_params: LikelihoodParams
    bias: Array
    basis: Array
    column_mask: Array

    @property
    def has_size_factor(self) -> bool:
        """Whether each row has a free offset, which is integrated out."""
        return self.treatment in SIZE_FACTOR_KINDS

    def check_support(self, table: Table) -> None:
        """Raise an `InputError` if `table` has a value that the likelihood cannot generate."""
        if self.has_size_factor:
            check_support(table, self.treatment)
        if self.treatment == "binary":
            table.reject_entries(
                lambda x: (x < 0) | (x > 1),
                "is outside 0 to 1, but the view is binary",
                "Code it as in the fit",
            )

    def normalize(self, x: Array) -> Array:
        """Map `[rows, columns]` in the user's units to the likelihood's scale, in float32."""
        xp = get_namespace(self, x)
        values = self.likelihood.normalize(self.likelihood_params, x)
        if self.has_size_factor:  # a row of zeros has no composition
            values = xp.where((x > 0).any(-1, keepdims=True), values, xp.nan)
        return values.astype(xp.float32)

    def linearize(self, output: Array, values: Array, mask: Array | None) -> Linearization:
        """Return the likelihood's derivatives, with 0 where `mask` is false."""
        score, fisher = self.likelihood.linearize(self.likelihood_params, output, values)
        if mask is None:
            return Linearization(score, fisher)
        return Linearization(score * mask, fisher * mask)

    def compute_evidence(self, values: Array) -> Evidence:
        """Return the Laplace approximation of each row's likelihood, by Fisher scoring.

        Args:
            values: `[rows, columns]` from `normalize`, with NaN in missing entries.
        """
        return self.fit_rows(values)[0]

    def fit_rows(self, values: Array) -> tuple[Evidence, Array]:
        """Return `compute_evidence`, and the `[rows, columns]` output at the posterior mode."""
        xp = get_namespace(self, values)
        values, mask = split_missing(values)
        basis, prior_precision = self.basis, xp.ones(len(self.basis))
        if self.has_size_factor:
            basis = xp.vstack([basis, xp.ones_like(self.bias)])
            prior_precision = xp.append(prior_precision, 1 / len(self.bias))  # nearly flat
        masked_basis = basis * self.column_mask
        output = self.likelihood.initialize_output(self.likelihood_params, values)
        for step in range(SCORING_STEP_COUNT):
            score, fisher = self.linearize(output, values, mask)
            information = (score + fisher * (output - self.bias)) @ masked_basis.T
            precision = _compute_weighted_grams(masked_basis, fisher)
            scores = solve_rows(precision + xp.diag(prior_precision), information)
            change = self.bias + scores.astype(basis.dtype) @ basis - output
            if step:  # a trust region, since a step can overshoot an exponential link
                change /= (abs(change).max(1, keepdims=True) / _MAX_OUTPUT_CHANGE).clip(1)
            output = output + change
        if self.has_size_factor:  # the Schur complement integrates the offset out
            gain = precision[:, :-1, -1] / (precision[:, -1:, -1] + prior_precision[-1])
            information = information[:, :-1] - gain * information[:, -1:]
            precision = precision[:, :-1, :-1] - gain[..., None] * precision[:, -1:, :-1]
        return Evidence(information, precision), output

    def estimate_offsets(self, scores: Array, values: Array) -> Array:
        """Return the `[rows, 1]` log size factors given the scores, or 0 for an unobserved row."""
        offsets = 0 * values[:, :0].sum(1, keepdims=True)
        output, (values, mask) = self.bias + scores @ self.basis, split_missing(values)
        for _ in range(2 * SCORING_STEP_COUNT * self.has_size_factor):
            score, fisher = self.linearize(output + offsets, values, mask)
            steps = score.sum(1, keepdims=True) / (fisher.sum(1, keepdims=True) + 1e-20)
            offsets = offsets + steps.clip(-1, 1)
        return offsets

    def compute_mean(self, scores: Array, covariance: Array, offsets: Array = 0.0) -> Array:
        """Return the expected `[rows, columns]` in the user's units, by Gauss-Hermite quadrature.

        Args:
            scores: `[rows, components]`, the mean of the scores.
            covariance: `[rows or 1, components, components]`, their covariance.
            offsets: `[rows, 1]` log size factors.
        """
        output = self.bias + scores @ self.basis + offsets
        variance = ((covariance @ self.basis) * self.basis).sum(1)
        spacing = (3 * variance.clip(1e-20)) ** 0.5
        center, above, below = (
            self.likelihood.mean(self.likelihood_params, output + shift, 1.0)
            for shift in (0, spacing, -spacing)
        )
        return center + (above + below - 2 * center) / 6

    def rescale_composition(self, x: Array) -> Array:
        """Give `[rows, columns]` the training data's row total, if they are proportions."""
        if self.treatment != "proportions":
            return x
        return x * self.likelihood_params["upper_bound"] / x.sum(-1, keepdims=True).clip(1e-30)


def split_missing(values: Array) -> tuple[Array, Array | None]:
    """Return `values` with 0 for NaN, and a mask of the observed entries, or None if all are."""
    xp = get_namespace(values)
    mask = ~xp.isnan(values)
    if xp.__name__ == "numpy" and mask.all():  # rows can then share their precision matrix
        return values, None
    return xp.where(mask, values, 0), mask


def _compute_weighted_grams(basis: Array, weights: Array) -> Array:
    """Return `basis @ diag(w) @ basis.T` for each row w of `weights`."""
    size, column_count = basis.shape
    if len(weights) < size:
        return (basis * weights[:, None]) @ basis.T
    products = (basis[:, None] * basis).reshape(size * size, column_count)
    return (weights @ products.T).reshape(len(weights), size, size)
