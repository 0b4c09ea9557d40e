import platform

import jax

import gdrl_jax
from gdrl_jax.runtime.versions import get_versions


def test_get_versions_reports_installed_versions():
    versions = get_versions()
    assert versions["gdrl_jax"] == gdrl_jax.__version__
    assert versions["python"] == platform.python_version()
    assert versions["jax"] == jax.__version__
