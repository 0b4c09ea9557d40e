"""The stored layout of the models in `models/legacy/`. Every string key is part of the format."""

from collections.abc import Mapping, Sequence
from typing import Any

from gdrl_jax.data.scaling import Scaling
from gdrl_jax.io import records
from gdrl_jax.models.legacy.linear_gaussian import LinearGaussianModel
from gdrl_jax.models.legacy.multiview import LinearReadout, MultiViewModel
from gdrl_jax.models.legacy.preprocessing import ViewPreprocessor


def pack_multiview(model: MultiViewModel) -> dict[str, Any]:
    """Return the arrays of `model` under their stored names."""
    stored: dict[str, Any] = {
        "offset": model.readout.offset,
        "variances": model.readout.variances,
        "covariance": model.predictor.covariance,
        "limits": model.outlier_thresholds,
    }
    for index, (view, preprocessor) in enumerate(model.preprocessors.items()):
        stored[str(index)] = {
            "treatment": records.pack_fields(preprocessor.normalization, records.NORMALIZATION),
            "basis": records.pack_fields(preprocessor.gaussian, records.GAUSSIAN),
            **records.pack_view_predictor(model.predictor, view),
            "loadings": model.linear_model.loadings[view],
            "noise": model.linear_model.noise[view],
            "slopes": model.readout.coefficients[view],
        }
    return stored


def unpack_multiview(
    stored: Mapping[str, Any], scalings: Mapping[str, Scaling], kinds: Sequence[str]
) -> MultiViewModel:
    """Invert `pack_multiview`. `kinds` are the views' normalizations."""
    views = {view: stored[str(index)] for index, view in enumerate(scalings)}
    preprocessors = {}
    for (view, fields), kind in zip(views.items(), kinds, strict=True):
        preprocessors[view] = ViewPreprocessor(
            normalization=records.unpack_normalization(fields["treatment"], kind),
            gaussian=records.unpack_gaussian(fields["basis"]),
            scaling=scalings[view],
        )
    return MultiViewModel(
        preprocessors=preprocessors,
        linear_model=LinearGaussianModel(
            loadings={view: fields["loadings"] for view, fields in views.items()},
            noise={view: fields["noise"] for view, fields in views.items()},
        ),
        readout=LinearReadout(
            coefficients={view: fields["slopes"] for view, fields in views.items()},
            offset=stored["offset"],
            variances=stored["variances"],
        ),
        predictor=records.unpack_predictor(stored, list(scalings)),
        outlier_thresholds=stored["limits"],
    )
