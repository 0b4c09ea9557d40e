"""The stored layout of a `GenerativeModel`. Every string key here is part of the file format.

A later format may add keys, such as a head for the scale of the noise or the effects of covariates.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from gdrl_jax.io import parameter_names
from gdrl_jax.io.parameter_names import rename_from_stored, rename_to_stored
from gdrl_jax.io.serialization import Archive
from gdrl_jax.likelihoods import LIKELIHOODS
from gdrl_jax.models.generative import GenerativeModel
from gdrl_jax.models.measurement import Measurement
from gdrl_jax.models.structural import StructuralLayer


def pack_generative_model(model: GenerativeModel) -> Archive:
    """Return the model's JSON values and arrays, under their stored names."""
    measurements = list(model.measurements.values())
    metadata = {
        "likelihoods": [x.likelihood.name for x in measurements],
        "treatments": [x.treatment for x in measurements],
    }
    arrays: dict[str, Any] = {
        "decoder": rename_to_stored(model.layer.decoder, parameter_names.STRUCTURAL_DECODER),
        "encoder": rename_to_stored(model.layer.encoder, parameter_names.STRUCTURAL_ENCODER),
        "score_variance": model.layer.score_variance,
        "subset_encoder": rename_to_stored(
            model.layer.subset_encoder, parameter_names.STRUCTURAL_ENCODER
        ),
        "mode_weight": model.layer.mode_weight,
        "extra_precision": model.layer.extra_precision,
    }
    for index, measurement in enumerate(measurements):
        arrays[str(index)] = {
            "likelihood": rename_to_stored(
                measurement.likelihood_params, parameter_names.LIKELIHOOD_PARAMETERS
            ),
            "bias": measurement.bias,
            "basis": measurement.basis,
            "column_mask": measurement.column_mask,
        }
    return Archive(metadata, arrays)


def unpack_generative_model(
    stored: Archive, structure: Mapping[str, int], views: Sequence[str]
) -> GenerativeModel:
    """Invert `pack_generative_model`."""
    metadata, arrays = stored
    measurements = {}
    for index, view in enumerate(views):
        fields = arrays[str(index)]
        measurements[view] = Measurement(
            likelihood=LIKELIHOODS[metadata["likelihoods"][index]],
            treatment=metadata["treatments"][index],
            # A likelihood may have no parameters.
            likelihood_params=rename_from_stored(
                fields.get("likelihood", {}), parameter_names.LIKELIHOOD_PARAMETERS
            ),
            bias=fields["bias"],
            basis=fields["basis"],
            column_mask=fields["column_mask"],
        )
    layer = StructuralLayer(
        decoder=rename_from_stored(arrays["decoder"], parameter_names.STRUCTURAL_DECODER),
        encoder=rename_from_stored(arrays["encoder"], parameter_names.STRUCTURAL_ENCODER),
        score_variance=arrays["score_variance"],
        subset_encoder=rename_from_stored(
            arrays["subset_encoder"], parameter_names.STRUCTURAL_ENCODER
        ),
        mode_weight=arrays["mode_weight"],
        extra_precision=arrays["extra_precision"],
    )
    return GenerativeModel(tuple(structure.items()), measurements, layer)
