"""The fitted model that users call. Loading and applying one imports no training code."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from gdrl_jax.data import conversion
from gdrl_jax.data.alignment import (
    AlignedViews,
    align_views,
    check_finite_factors,
    check_known_view,
)
from gdrl_jax.data.domains import lookup_domains
from gdrl_jax.data.factors import stack_blocks
from gdrl_jax.errors import InputError, check_integer, check_seed
from gdrl_jax.io.model_format import read_model, write_model
from gdrl_jax.io.serialization import PathLike
from gdrl_jax.models.generative import GenerativeModel
from gdrl_jax.models.generative_inference import infer_generative_posterior, predict_view
from gdrl_jax.models.single_view_posterior import impute_single_view, infer_single_view_posterior
from gdrl_jax.models.state import ModelState
from gdrl_jax.structure import format_structure, get_block_views, list_factor_names


class Posterior(NamedTuple):
    """The posterior of some rows, as tables indexed by row id."""

    factors: pd.DataFrame  # the means
    # The standard deviations, then the outlier flag `unusual`. None for formats 1 to 3.
    uncertainty: pd.DataFrame | None


class Model(ModelState):
    """A fitted factor model, as `gdrl_jax.fit` and `gdrl_jax.load` return it.

    Its methods take `views` as `fit` does: a dict of `[rows, columns]` tables, a MuData or an
    AnnData object. Any subset of the model's views may be given, and NaN is a missing value.
    DataFrames are aligned by index and by column name. A model that was fitted with a `domain`
    needs one for new rows too. `ModelState` lists the attributes.
    """

    @property
    def loadings(self) -> pd.DataFrame:
        """`[(view, column), factors]`: each factor's effect, in standard deviations of a column."""
        self.require_full_format("Model.loadings")
        stored = [(view, column) for view in self.views for column in self.scalings[view].columns]
        index = pd.MultiIndex.from_tuples(stored, names=["view", "column"])
        order = [(view, column) for view in self.views for column in self._list_columns(view)]
        loadings = pd.DataFrame(self.params["loadings"], index, list_factor_names(self.blocks))
        return loadings.loc[order]

    def transform(self, views: Any, domain: Any = None) -> dict[str, Any]:
        """Infer the factors of new rows.

        Args:
            views: Any of the model's views.
            domain: Each row's domain.

        Returns:
            For each block, its `[rows, dimension]` posterior means: DataFrames if the rows have
            ids, else arrays. A block is 0, its prior mean, in a row that has none of its views.
        """
        aligned = self._align_and_warn(views)
        factors = self.factors(aligned, domain)
        frames = {
            block: factors[list_factor_names({block: dimension})]
            for block, dimension in self.blocks.items()
        }
        if aligned.has_ids:
            return frames
        return {block: frame.to_numpy(copy=True) for block, frame in frames.items()}

    def factors(self, views: Any, domain: Any = None) -> pd.DataFrame:
        """Return `transform` as one `[rows, factors]` table, as in `factors.csv`."""
        return self.posterior(views, domain).factors

    def uncertainty(self, views: Any, domain: Any = None) -> pd.DataFrame:
        """Return `[rows, factors]` posterior standard deviations and the outlier flag `unusual`."""
        self.require_full_format("Model.uncertainty")
        uncertainty = self.posterior(views, domain).uncertainty
        assert uncertainty is not None
        return uncertainty

    def posterior(self, views: Any, domain: Any = None) -> Posterior:
        """Return both `factors` and `uncertainty` from one pass over the rows."""
        aligned, factor_names = self._align_and_warn(views), list_factor_names(self.blocks)
        domain_indices = lookup_domains(domain, aligned, self.domains)
        with np.errstate(over="ignore", invalid="ignore"):  # overflow is reported below
            if self.generative:
                thresholds = self.params["outlier_thresholds"]
                mean, std, is_outlier = infer_generative_posterior(
                    self.generative, thresholds, aligned
                )
            elif self.legacy:
                mean, std, is_outlier = self.legacy.infer_posterior(self, aligned)
            else:
                mean, std, is_outlier = infer_single_view_posterior(self, aligned, domain_indices)
        check_finite_factors(mean, aligned.ids)
        factors = pd.DataFrame(mean, aligned.ids, factor_names)
        if std is None:
            return Posterior(factors, None)
        uncertainty = pd.DataFrame(std, aligned.ids, factor_names).assign(unusual=is_outlier)
        return Posterior(factors, uncertainty)

    def uninformed(self, views: Iterable[str]) -> list[str]:
        """Return the names of the blocks that act on none of `views`."""
        view_names = set(conversion.convert_to_view_mapping(views))
        return [block for block in self.blocks if view_names.isdisjoint(get_block_views(block))]

    def predict(self, views: Any, view: str) -> Any:
        """Predict one view from the given ones.

        Args:
            views: Any of the model's views. If `view` is among them, its observed entries are
                kept and its missing entries are imputed.
            view: The name of the view to predict.

        Returns:
            `[rows, columns]` in the view's units: a DataFrame if the rows have ids, else an array.
        """
        check_known_view(view, self.views)
        self.require_full_format("Model.predict")
        aligned = self._align_and_warn(views)
        with np.errstate(over="ignore", invalid="ignore"):  # overflow is reported below
            if self.generative:
                values = predict_view(self.generative, self.cross_view, aligned, view)
            elif self.legacy:
                values = self.legacy.predict(aligned, view)
            else:
                assert self.imputer
                values = impute_single_view(self.imputer, aligned)
        check_finite_factors(values, aligned.ids)
        frame = pd.DataFrame(values, aligned.ids, list(self.scalings[view].columns), copy=False)
        frame = frame[self._list_columns(view)]
        return frame if aligned.has_ids else frame.to_numpy(copy=True)

    @property
    def latent_model(self) -> GenerativeModel:
        """The fitted pytree, whose `encode`, `decode` and `sample` work under `jit` and `vmap`.

        Its factors are the columns of `factors`. Its views' columns are those of `latent_columns`.
        """
        if self.generative is None:
            raise InputError(
                "decode, sample and latent_model require a model of several views that was fitted "
                "with gdrl_jax >= 0.9.0. Fit two or more views with gdrl_jax.fit."
            )
        return self.generative

    @property
    def latent_columns(self) -> dict[str, list[str]]:
        """Each view's column names, in the order in which `latent_model` takes and returns them."""
        return {view: list(scaling.columns) for view, scaling in self.scalings.items()}

    def decode(self, factors: Mapping[str, Any] | pd.DataFrame) -> dict[str, Any]:
        """Return each view's expected values in its own units. Counts are at the average depth.

        Args:
            factors: `[rows, dimension]` for each block, as from `transform`; or one table, as from
                `factors`. Rows are matched by position, so blocks may come from different samples.

        Returns:
            `[rows, columns]` by view: arrays, or DataFrames if a block is one, with its index.
        """
        latent_model = self.latent_model
        values, index = stack_blocks(factors, self.blocks)
        frames = self._label_columns(latent_model.decode(values), index)
        return (
            frames
            if index is not None
            else {x: frame.to_numpy(copy=True) for x, frame in frames.items()}
        )

    def sample(self, row_count: int, seed: int = 0) -> dict[str, pd.DataFrame]:
        """Draw `[row_count, columns]` of every view from the model, noise included."""
        check_integer("row_count", row_count)
        check_seed(seed)
        with jax.enable_x64():  # a column's units may be beyond the precision of float32
            views = self.latent_model.sample(jax.random.key(seed), row_count)
        return self._label_columns(views, None)

    def annotate(self, data: Any, key: str = "gdrl", domain: Any = None) -> None:
        """Store the factors in a MuData or AnnData object, where scanpy finds them.

        Args:
            data: The object to read the views from, and to modify.
            key: The factors go to `obsm[f"X_{key}"]`, and their names and blocks to `uns[key]`.
            domain: Each row's domain.
        """
        if not conversion.is_annotated(data):
            raise InputError(
                f"annotate takes a MuData or AnnData object, not a {type(data).__name__}."
            )
        factors = self.factors(data, domain)
        if self.generative:  # so that weak factors do not dominate the distances between rows
            factors *= self._compute_factor_scales()
        data.obsm[f"X_{key}"] = factors.reindex(data.obs_names, fill_value=0).to_numpy(copy=True)
        data.uns[key] = {
            "factors": np.array(factors.columns, object),
            "blocks": format_structure(self.blocks),
        }

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the model for `gdrl_jax.load`, and verify it by reading it back.

        Args:
            path: The output directory.
            overwrite: Whether to replace a model that is already there.
        """
        write_model(path, self, overwrite)

    def align_views(self, views: Any) -> AlignedViews:
        """Validate `views` and select the model's columns. Every method accepts the result."""
        if isinstance(views, AlignedViews):
            return views
        if conversion.is_annotated(views) and len(self.views) == 1 and not hasattr(views, "mod"):
            views = {self.views[0]: views}
        model_columns = {view: scaling.columns for view, scaling in self.scalings.items()}
        return align_views(
            views, model_columns, allow_missing=self.has_full_format, input_columns=self.columns
        )

    @property
    def has_full_format(self) -> bool:
        """Whether the model has loadings, uncertainty and a predictor, as from format 4."""
        return "loadings" in self.params

    def require_full_format(self, feature: str) -> None:
        """Raise an `InputError` that names `feature`, unless `has_full_format` is true."""
        if not self.has_full_format:
            raise InputError(
                f"{feature} requires a model fitted with gdrl_jax >= 0.5.0; this one was fitted "
                f"with {self.summary['versions']['gdrl_jax']}. Refit it with gdrl_jax.fit."
            )

    def _align_and_warn(self, views: Any) -> AlignedViews:
        aligned = self.align_views(views)
        if aligned is not views:
            for note in aligned.collect_notes():
                if conversion.MISSING_COLUMNS_NOTE in note:
                    warnings.warn(note, stacklevel=3)
        return aligned

    def _compute_factor_scales(self) -> np.ndarray:
        """Return the square root of each factor's explained variance, relative to the largest."""
        blocks = self.summary["blocks"]
        variances = np.array(
            [sum(x.values()) for block in blocks for x in block["variance_explained"].values()]
        )
        return np.sqrt(variances / variances.max(initial=np.finfo(float).tiny), dtype=np.float32)

    def _label_columns(
        self, views: Mapping[str, Any], index: pd.Index | None
    ) -> dict[str, pd.DataFrame]:
        """Name the columns of the latent model's `views`, and put them in the user's order."""
        return {
            view: pd.DataFrame(np.asarray(x), index, list(self.scalings[view].columns))[
                self._list_columns(view)
            ]
            for view, x in views.items()
        }

    def _list_columns(self, view: str) -> list[str]:
        """Return the columns that the model uses, in the order of the training data."""
        model_columns = set(self.scalings[view].columns)
        return [column for column in self.columns[view] if column in model_columns]


def load(path: PathLike) -> Model:
    """Load a model of any format from the directory of `Model.save`, or from a run directory.

    Raises:
        InputError: The model is absent, damaged, or of a newer format.
    """
    return Model(**vars(read_model(path)))


def save(model: Model, path: PathLike, overwrite: bool = False) -> None:
    """Call `model.save(path, overwrite)`."""
    model.save(path, overwrite)


def transform(model: Model, views: Any, domain: Any = None) -> dict[str, Any]:
    """Return `model.transform(views, domain)`."""
    return model.transform(views, domain)
