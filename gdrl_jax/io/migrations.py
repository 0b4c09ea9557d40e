"""Migration of saved models from earlier formats. No other module has defaults for their fields."""

from typing import Any

import numpy as np

_TAILS_CODE = 2  # the stored code of the normalization "tails"


def migrate_archive(metadata: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Add, in place, the fields that an archive of an earlier format lacks.

    Each condition tests a field and never `metadata["format"]`: an old model that was loaded and
    saved again has a newer format number, and may still lack the newer fields.

    Formats 1 to 3 hold no loadings, uncertainty or predictor, and these cannot be derived.
    `Model.require_full_format` reports that.

    Args:
        metadata: The content of `model.json`.
        arrays: The arrays by their stored path, such as `filler.basis.mean`.
    """
    metadata.setdefault("kind", "factors")  # added in format 3
    metadata.setdefault("empty", {})  # added in format 4
    if metadata["kind"] != "factors":
        return
    metadata.setdefault("domains", [])  # added in format 2
    architecture = metadata["sizes"]
    if "subset_hidden" in architecture:  # format 4 added variance outputs to this encoder
        architecture.setdefault("subset_outputs", sum(metadata["blocks"].values()))
    if not metadata.get("columns"):  # added in format 5
        metadata["columns"] = metadata["views"]
    if "filler.limit" in arrays:  # format 5 added the kind of normalization
        arrays.setdefault("filler.kind", np.array(_TAILS_CODE))
    if architecture and len(metadata["views"]) > 1:  # format 6 added the Gauss-Newton encoder
        architecture.setdefault("inverted", False)
    if "generative" in metadata and "generative.mode_weight" not in arrays:  # added in format 9
        arrays["generative.mode_weight"] = np.array(0.5, np.float32)
        arrays["generative.extra_precision"] = np.array(0, np.float32)
        for group in arrays, metadata["empty"]:
            for path in [x for x in group if x.startswith("generative.encoder.")]:
                group[path.replace(".encoder.", ".subset_encoder.")] = group[path]
