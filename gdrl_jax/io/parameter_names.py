"""The stored name of every network parameter and constructor argument in a saved model.

Each table maps a stored path to the path in memory. The keys are the file format and never change.
After renaming a Flax submodule or parameter, change the value here. A parameter that is in no table
cannot be saved, so a rename cannot alter the format unnoticed.
"""

from collections.abc import Mapping
from typing import Any

from flax import traverse_util

type NameTable = Mapping[str, str]


def _map_identically(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def _add_prefixes(prefixes: NameTable, table: NameTable) -> dict[str, str]:
    return {
        f"{stored_prefix}.{stored_name}": f"{prefix}.{name}"
        for stored_prefix, prefix in prefixes.items()
        for stored_name, name in table.items()
    }


def _nest_under(prefix: str, table: NameTable) -> dict[str, str]:
    return _add_prefixes({prefix: prefix}, table)


def _list_dense_layers(*names: str) -> dict[str, str]:
    return _add_prefixes(_map_identically(*names), _DENSE)


_DENSE = _map_identically("kernel", "bias")
_SKIP_MLP = _list_dense_layers("first", "second", "last", "linear")
_LEAKY_MLP = _list_dense_layers("hidden_0", "hidden_1", "last")

_BLOCK_DISCOVERY = {
    **_nest_under("encoder.params.network", _SKIP_MLP),
    **_nest_under("decoder.params.networks", _SKIP_MLP),
    **_map_identically("rotation", "log_sd", "log_signal_to_noise"),
}
_GAUSS_NEWTON_ENCODER = {
    "kink": "residual_in_kernel",
    "kink_bias": "residual_bias",
    "unkink": "residual_out_kernel",
    **_map_identically("first", "first_bias", "last", "last_bias", "linear", "log_noise"),
    **_map_identically("fixed.edges", "fixed.scale", "fixed.raw"),
    **_nest_under("encoder.network", _SKIP_MLP),
}
_HETEROSCEDASTIC_VAE = {
    "bends.shape": "warps.shape",
    **_nest_under("guess", _SKIP_MLP),
    **_nest_under("decoder", _SKIP_MLP),
    **_list_dense_layers("passes_0", "passes_1"),
    **_add_prefixes({"spread": "log_std_layer"}, _DENSE),
    **_map_identically("rotation", "shifts", "moments"),
}
_UNMIXING = {"bends.shape": "warps.shape", **_map_identically("first", "correction")}
_FLOWS = _map_identically("inner", "tails", "outer", "knots")

FACTOR_MODEL_PARAMETERS: NameTable = {
    **_map_identically("loadings", "outlier_thresholds"),
    **_nest_under("readout", _map_identically("matrix", "offset", "knots", "values")),
    **_nest_under("method", _BLOCK_DISCOVERY | _FLOWS),
    **_nest_under("method.params", _GAUSS_NEWTON_ENCODER),
    **_nest_under("method.network.params", _HETEROSCEDASTIC_VAE | _UNMIXING),
    **_nest_under("subsets.params.encoder.network", _SKIP_MLP),
}
FACTOR_MODEL_ARCHITECTURE: NameTable = {
    "inverted": "uses_gauss_newton",
    **_map_identically("units", "hidden", "subset_hidden", "subset_outputs"),
    **_map_identically("columns", "domains", "dependent"),
}

CLASSIFIER_PARAMETERS: NameTable = {
    "mean": "mean",
    "spread": "scale",
    **_nest_under("head", _LEAKY_MLP),
}
CLASSIFIER_ARCHITECTURE: NameTable = _map_identically("hidden", "unit_length")
ENCODER_KINDS: NameTable = _map_identically("none", "linear", "MLP", "GRU")
ENCODER_PARAMETERS: NameTable = {
    **_list_dense_layers("axes", "mixing", "Dense_0"),
    **_nest_under("LeakyMLP_0", _LEAKY_MLP),
    **_nest_under("GRUCell_0", _list_dense_layers("ir", "iz", "in", "hr", "hz", "hn")),
}
ENCODER_ARCHITECTURE: NameTable = _map_identically(
    "axes", "folded", "units", "hidden", "layers", "chunks"
)
STRUCTURAL_DECODER: NameTable = {
    **_list_dense_layers("residual_in", "hidden", "output"),
    **_map_identically("projection", "residual_out.kernel", "linear.kernel"),
}
STRUCTURAL_ENCODER: NameTable = _SKIP_MLP | _map_identically("readout")
LIKELIHOOD_PARAMETERS: NameTable = _map_identically(
    *("warp_center", "warp_scale", "location", "std", "noise_variance"),
    *("lower_bound", "upper_bound", "is_binary", "column_mean", "dispersion"),
)


def invert_table(table: NameTable) -> dict[str, str]:
    """Return the map from names in memory to stored names."""
    return {name: stored_name for stored_name, name in table.items()}


def rename_from_stored(tree: Mapping[str, Any], table: NameTable) -> dict[str, Any]:
    """Return nested dicts with each leaf moved from its stored path to its path in memory.

    Raises:
        KeyError: A leaf's path is not in `table`.
    """
    leaves = traverse_util.flatten_dict(tree, sep=".")
    return traverse_util.unflatten_dict({table[path]: x for path, x in leaves.items()}, sep=".")


def rename_to_stored(tree: Mapping[str, Any], table: NameTable) -> dict[str, Any]:
    """Invert `rename_from_stored`."""
    return rename_from_stored(tree, invert_table(table))
