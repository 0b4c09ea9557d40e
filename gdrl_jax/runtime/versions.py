"""The versions of the software that a result depends on."""

import platform
from importlib import metadata

import gdrl_jax

_PACKAGES = (
    "jax",
    "jaxlib",
    "flax",
    "optax",
    "distrax",
    "orbax-checkpoint",
    "numpy",
    "pandas",
    "scikit-learn",
)


def get_versions() -> dict[str, str]:
    """Return the versions of gdrl_jax, Python and the numerical libraries, by name."""
    versions = {"gdrl_jax": gdrl_jax.__version__, "python": platform.python_version()}
    return versions | {package: metadata.version(package) for package in _PACKAGES}
