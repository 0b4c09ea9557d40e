"""A scikit-learn transformer that wraps `fit` and `Model.factors`."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from gdrl_jax.data.conversion import DEFAULT_VIEW_NAME
from gdrl_jax.errors import InputError
from gdrl_jax.fitting.fit import fit
from gdrl_jax.fitting.settings import Settings
from gdrl_jax.structure import list_factor_names


class FactorTransformer(TransformerMixin, BaseEstimator):
    """Maps a table, whose columns may form several views, to factors. NaN is a missing value.

    Args:
        views: Each view's columns, as a list of names or indices, or a slice of indices. By
            default, all columns form one view.
        structure, factors, treatments, settings: As for `gdrl_jax.fit`.
        random_state: The seed, a `RandomState` to draw it from, or None for NumPy's global one.

    Attributes:
        model_: The fitted `Model`.
    """

    def __init__(
        self,
        views: Mapping[str, Any] | None = None,
        *,
        structure: str | Mapping[str, int] | None = None,
        factors: int | None = None,
        treatments: Mapping[str, str] | None = None,
        settings: Settings | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.views = views
        self.structure = structure
        self.factors = factors
        self.treatments = treatments
        self.settings = settings
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Fit the model, and return this transformer.

        Args:
            X: `[rows, columns]`, as a DataFrame, an array or a sparse matrix.
            y: Ignored.
            groups: `[rows]` cluster labels. No held-out split divides a group.
        """
        if isinstance(self.random_state, int | np.integer):
            seed = int(self.random_state)
        else:
            seed = int(check_random_state(self.random_state).randint(2**31))
        self.model_ = fit(
            self._split_into_views(X, is_fitting=True),
            seed=seed,
            structure=self.structure,
            factors=self.factors,
            groups=None if groups is None else np.asarray(groups),
            treatments=self.treatments,
            settings=self.settings,
            verbose=False,
        )
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Map `[rows, columns]` to `[rows, factors]` posterior means."""
        check_is_fitted(self, "model_")
        views = self._split_into_views(X, is_fitting=False)
        return self.model_.factors(views).to_numpy(float)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the factor names, such as `protein+rna:1`. `input_features` is only validated."""
        check_is_fitted(self, "model_")
        if input_features is not None:
            # The estimator checks of scikit-learn match these two messages.
            fitted_names = getattr(self, "feature_names_in_", None)
            if fitted_names is not None and list(input_features) != list(fitted_names):
                raise InputError("input_features is not equal to feature_names_in_.")
            if len(input_features) != self.n_features_in_:
                raise InputError(
                    f"input_features should have length equal to {self.n_features_in_}."
                )
        return np.array(list_factor_names(self.model_.blocks), object)

    def _split_into_views(self, table: Any, is_fitting: bool) -> dict[str, Any]:
        """Validate `table`, and return each view as a DataFrame or a sparse matrix."""
        selectors = self.views or {DEFAULT_VIEW_NAME: slice(None)}
        values = validate_data(
            self,
            table,
            reset=is_fitting,
            accept_sparse="csr",
            ensure_all_finite="allow-nan",
            ensure_min_samples=2 if is_fitting else 1,
            ensure_min_features=len(selectors) if is_fitting else 1,
        )
        column_names = pd.Index(getattr(self, "feature_names_in_", range(values.shape[1])))
        views = {}
        for view, selector in selectors.items():
            try:
                indices = _resolve_column_indices(selector, column_names)
                view_values = values[:, indices]
            except (IndexError, KeyError, TypeError) as error:
                raise InputError(
                    f"View {view!r} selects columns that are not in X: {error}."
                ) from error
            if isinstance(view_values, np.ndarray):
                view_values = pd.DataFrame(view_values, columns=column_names[indices])
            views[view] = view_values
        return views


def _resolve_column_indices(selector: Any, column_names: pd.Index) -> Any:
    """Convert a list of names or indices, or a slice, to a sequence of column indices."""
    if not isinstance(selector, slice) and np.asarray(selector).dtype.kind in "OU":
        return [column_names.get_loc(name) for name in selector]
    return np.arange(len(column_names))[selector]
