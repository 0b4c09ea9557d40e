"""The stored layout of factor models and classifiers.

Every string key here is part of the file format. Views are stored by index, because a view's name
need not be a valid checkpoint key. Network parameters are listed in `parameter_names`.
"""

from gdrl_jax.io import parameter_names, records
from gdrl_jax.io.generative_format import pack_generative_model, unpack_generative_model
from gdrl_jax.io.legacy_format import pack_multiview, unpack_multiview
from gdrl_jax.io.parameter_names import rename_from_stored, rename_to_stored
from gdrl_jax.io.serialization import Archive, PathLike, read_archive, report_damage, write_archive
from gdrl_jax.models.legacy.posterior import LegacyModel
from gdrl_jax.models.state import ClassifierState, EncoderState, ModelState


def write_model(path: PathLike, state: ModelState, overwrite: bool) -> None:
    """Write a factor model to the directory `path`, replacing one only if `overwrite` is set."""
    metadata = {
        "blocks": state.blocks,
        "views": {view: scaling.columns for view, scaling in state.scalings.items()},
        "sizes": rename_to_stored(state.architecture, parameter_names.FACTOR_MODEL_ARCHITECTURE),
        "summary": state.summary,
        "domains": state.domains,
        "columns": state.columns,
    }
    arrays = rename_to_stored(state.params, parameter_names.FACTOR_MODEL_PARAMETERS)
    arrays["scalings"] = {
        str(index): records.pack_fields(scaling, records.SCALING)
        for index, scaling in enumerate(state.scalings.values())
    }
    if state.imputer:
        arrays["filler"] = records.pack_imputer(state.imputer)
    if isinstance(state.legacy, LegacyModel) and state.legacy.multiview:
        preprocessors = state.legacy.multiview.preprocessors.values()
        metadata["treatments"] = [preprocessor.normalization.kind for preprocessor in preprocessors]
        arrays["joint"] = pack_multiview(state.legacy.multiview)
    if state.generative:
        metadata["generative"], arrays["generative"] = pack_generative_model(state.generative)
    if state.cross_view:
        arrays["cross_view"] = records.pack_cross_view(state.cross_view)
    write_archive(path, "factors", Archive(metadata, arrays), overwrite)


def read_model(path: PathLike) -> ModelState:
    """Read a factor model of any format from its directory, or from a run directory."""
    metadata, arrays = read_archive(path, "factors")
    with report_damage(path):
        stored_scalings = arrays.pop("scalings")
        scalings = {
            view: records.unpack_scaling(stored_scalings[str(index)], columns)
            for index, (view, columns) in enumerate(metadata["views"].items())
        }
        imputer = multiview = generative = cross_view = None
        if "cross_view" in arrays:
            cross_view = records.unpack_cross_view(arrays.pop("cross_view"), list(scalings))
        if "generative" in arrays:
            stored = Archive(metadata["generative"], arrays.pop("generative"))
            generative = unpack_generative_model(stored, metadata["blocks"], list(scalings))
        if "filler" in arrays:
            imputer = records.unpack_imputer(arrays.pop("filler"))
        if "joint" in arrays:
            multiview = unpack_multiview(arrays.pop("joint"), scalings, metadata["treatments"])
        return ModelState(
            blocks=metadata["blocks"],
            summary=metadata["summary"],
            scalings=scalings,
            architecture=rename_from_stored(
                metadata["sizes"], parameter_names.FACTOR_MODEL_ARCHITECTURE
            ),
            params=rename_from_stored(arrays, parameter_names.FACTOR_MODEL_PARAMETERS),
            domains=tuple(metadata["domains"]),
            columns={view: tuple(columns) for view, columns in metadata["columns"].items()},
            legacy=LegacyModel(multiview) if len(scalings) > 1 and not generative else None,
            imputer=imputer,
            generative=generative,
            cross_view=cross_view,
        )


def write_classifier(path: PathLike, state: ClassifierState, overwrite: bool) -> None:
    """Write a classifier to the directory `path`, replacing one only if `overwrite` is set."""
    encoder = state.encoder
    encoder_kind = parameter_names.invert_table(parameter_names.ENCODER_KINDS)[encoder.kind]
    encoder_architecture = rename_to_stored(
        encoder.architecture, parameter_names.ENCODER_ARCHITECTURE
    )
    metadata = {
        "identities": state.identities,
        "columns": state.scaling.columns,
        "sizes": {
            **rename_to_stored(state.architecture, parameter_names.CLASSIFIER_ARCHITECTURE),
            "encoder": [encoder_kind, encoder_architecture],
        },
        "extractor": state.extractor,
        "summary": state.summary,
    }
    arrays = {
        **rename_to_stored(state.params, parameter_names.CLASSIFIER_PARAMETERS),
        "scaling": records.pack_fields(state.scaling, records.SCALING),
        "encoder": rename_to_stored(encoder.params, parameter_names.ENCODER_PARAMETERS),
    }
    write_archive(path, "classifier", Archive(metadata, arrays), overwrite)


def read_classifier(path: PathLike) -> ClassifierState:
    """Read a classifier of any format from its directory, or from a run directory."""
    metadata, arrays = read_archive(path, "classifier")
    with report_damage(path):
        encoder_kind, encoder_architecture = metadata["sizes"].pop("encoder")
        encoder = EncoderState(
            kind=parameter_names.ENCODER_KINDS[encoder_kind],
            architecture=rename_from_stored(
                encoder_architecture, parameter_names.ENCODER_ARCHITECTURE
            ),
            # The encoder "none" has no parameters.
            params=rename_from_stored(
                arrays.pop("encoder", {}), parameter_names.ENCODER_PARAMETERS
            ),
        )
        scaling = records.unpack_scaling(arrays.pop("scaling"), metadata["columns"])
        return ClassifierState(
            identities=tuple(metadata["identities"]),
            summary=metadata["summary"],
            extractor=metadata["extractor"],
            scaling=scaling,
            encoder=encoder,
            architecture=rename_from_stored(
                metadata["sizes"], parameter_names.CLASSIFIER_ARCHITECTURE
            ),
            params=rename_from_stored(arrays, parameter_names.CLASSIFIER_PARAMETERS),
        )
