"""Kernel ridge regression of each view on the others, kept where it beats the decoder."""

from collections.abc import Mapping

import numpy as np

from gdrl_jax.fitting.multiview.features import ViewFeatures
from gdrl_jax.models.cross_view import CrossViewPredictor
from gdrl_jax.models.generative import GenerativeModel
from gdrl_jax.models.low_rank_gaussian import LowRankGaussian
from gdrl_jax.models.prediction import Predictor, ViewRegression
from gdrl_jax.stats.ridge import (
    RidgeFit,
    build_ridge_design,
    compute_model_weights,
    fit_ridge,
)


def _fit_components(features: ViewFeatures, target: str, y: np.ndarray) -> RidgeFit:
    """Average a linear and a kernel regression. The weights cover the features of all views."""
    views, rows = features.views, features.get_rows(target)
    is_other = np.hstack([[name != target] * x.features.shape[1] for name, x in views.items()])
    is_linear = np.hstack(
        [np.arange(x.features.shape[1]) < x.feature_map.projection.shape[1] for x in views.values()]
    )
    components = [
        x.features[rows, : x.feature_map.projection.shape[1]]
        for name, x in views.items()
        if name != target
    ]
    fits = []
    for design, is_used in [
        (build_ridge_design(np.hstack(components), features.groups[rows]), is_other & is_linear),
        (features.get_design(target), is_other),
    ]:
        fit, weights = fit_ridge(design, y), np.zeros((len(is_used), y.shape[1]), np.float32)
        weights[is_used] = fit.weights
        fits.append(fit._replace(weights=weights))
    squared_errors = np.array([(fit.errors**2).sum(dtype=float) for fit in fits])
    fit_weights = compute_model_weights(squared_errors, len(fits[0].errors))
    return RidgeFit(*(np.tensordot(fit_weights, x, 1) for x in zip(*fits, strict=True)))


def _regress_view(features: ViewFeatures, target: str) -> tuple[ViewRegression, float]:
    """Return the regression of a view's standardized columns, and its held-out R2."""
    view, rows = features.views[target], features.get_rows(target)
    projection, columns = view.feature_map.projection, view.regressors[rows[view.columns.present]]
    y = view.features[rows, : projection.shape[1]]
    fit = _fit_components(features, target, y)
    loadings = projection.T / (projection[:, 0] ** 2).sum()
    feature_means = np.hstack([x.features[rows].mean(0) for x in features.views.values()])
    intercept = columns.mean(0) - feature_means @ fit.weights @ loadings
    test = slice(len(fit.errors))
    variances = (columns[test] - (y[test] - fit.errors) @ loadings).var(0, float)
    residuals = LowRankGaussian(
        intercept, np.sqrt(variances), np.zeros((1, len(variances))), np.ones(len(variances))
    )
    r2 = 1 - variances.sum() / max(columns[test].var(0).sum(), 1e-12)
    return ViewRegression(fit.weights, loadings, np.asarray(fit.penalty), residuals), float(r2)


def _compute_feature_covariance(features: ViewFeatures) -> np.ndarray:
    """Each view's own block is rescaled for the rows that lack the view."""
    joint = np.hstack([view.features for view in features.views.values()])
    covariance, end = joint.T @ joint / len(joint), 0
    for view in features.views.values():
        block = slice(end, end := end + view.features.shape[1])
        covariance[block, block] /= view.columns.present.mean()
    return covariance


def fit_cross_view_predictor(
    model: GenerativeModel, features: ViewFeatures, decoder_r2: Mapping[str, float]
) -> tuple[CrossViewPredictor | None, dict[str, float]]:
    """Regress each Gaussian view on the others, and keep the regressions that beat `decoder_r2`.

    Returns:
        The predictor, if any regression is kept, and each view's held-out R2 by the better method.
    """
    regressions, best_r2 = {}, dict(decoder_r2)
    for name, measurement in model.measurements.items():
        if measurement.likelihood.name == "gaussian":
            regression, r2 = _regress_view(features, name)
            if r2 > decoder_r2[name]:
                regressions[name], best_r2[name] = regression, r2
    if not regressions:
        return None, best_r2
    feature_maps = {name: view.feature_map for name, view in features.views.items()}
    statistics = {name: view.statistics for name, view in features.views.items()}
    predictor = Predictor(feature_maps, regressions, _compute_feature_covariance(features))
    return CrossViewPredictor(statistics, predictor), best_r2
