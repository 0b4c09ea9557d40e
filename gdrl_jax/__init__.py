"""Find the latent factors behind measurements.

    model = gdrl_jax.fit({"rna": rna, "protein": protein})
    model.blocks                       # {"protein+rna": 3, "protein": 2, "rna": 4}
    model.transform({"rna": new})      # factors by block
    model.predict({"rna": new}, "protein")

Names are imported on first use, so that loading a model imports no training code.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gdrl_jax.errors import DivergedError, InputError

if TYPE_CHECKING:
    from gdrl_jax import plots
    from gdrl_jax.classification.classifier import Classifier, load_classifier
    from gdrl_jax.classification.fit import fit_classifier
    from gdrl_jax.classification.settings import ClassifierSettings
    from gdrl_jax.fitting.fit import fit
    from gdrl_jax.fitting.settings import (
        AutoencoderSettings,
        Settings,
        TableSettings,
    )
    from gdrl_jax.intersections.intersection import identify, intersection
    from gdrl_jax.intersections.reduction import reduce_graph
    from gdrl_jax.model import Model, load, save, transform
    from gdrl_jax.report.page import write_report
    from gdrl_jax.training.checkpoints import resumable
    from gdrl_jax.transformer import FactorTransformer

__version__ = "0.9.0"
__all__ = [
    "AutoencoderSettings",
    "Classifier",
    "ClassifierSettings",
    "DivergedError",
    "FactorTransformer",
    "InputError",
    "Model",
    "Settings",
    "TableSettings",
    "fit",
    "fit_classifier",
    "identify",
    "intersection",
    "load",
    "load_classifier",
    "plots",
    "reduce_graph",
    "resumable",
    "save",
    "transform",
    "write_report",
]
_NAMES_BY_MODULE = {
    "classification.classifier": ("Classifier", "load_classifier"),
    "classification.fit": ("fit_classifier",),
    "fitting.fit": ("fit",),
    "intersections.intersection": ("identify", "intersection"),
    "classification.settings": ("ClassifierSettings",),
    "fitting.settings": ("AutoencoderSettings", "Settings", "TableSettings"),
    "model": ("Model", "load", "save", "transform"),
    "intersections.reduction": ("reduce_graph",),
    "report.page": ("write_report",),
    "training.checkpoints": ("resumable",),
    "transformer": ("FactorTransformer",),
}


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module(f"{__name__}.plots")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
