"""The compilation cache, and the fixtures that tests of several packages share."""

import gc
import os
import sys
import tempfile

import jax
import pytest
from hypothesis import settings
from support import QUICK_SETTINGS, SMALL_STRUCTURE, build_frame, draw_sample

import gdrl_jax
from gdrl_jax import synthetic

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Share one compilation cache between the workers and the subprocesses of a test run.

    Cache entries are executable, so the directory is private to the user and is deleted afterwards.
    """
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        directory = tempfile.TemporaryDirectory(prefix="gdrl-test-cache-")
        config.add_cleanup(directory.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = directory.name
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    # JAX does not write entries atomically. A process that reads a partial one warns and compiles.
    os.environ["PYTHONWARNINGS"] = "ignore:Error reading persistent compilation cache"
    # The two workers already occupy the cores, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.fixture(scope="module", autouse=True)
def release_compiled_code():
    """Each compiled program holds memory mappings, and XLA crashes at Linux's limit of 65,530."""
    yield
    for name, module in list(sys.modules.items()):
        if name.startswith("gdrl_jax."):
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()
    jax.clear_caches()
    gc.collect()


@pytest.fixture(scope="session")
def sample():
    """4,000 rows of two mildly nonlinear views, with their true factors."""
    return draw_sample(synthetic.blocks(SMALL_STRUCTURE, width=12, noise=0.05), 4000)


@pytest.fixture(scope="session")
def frames(sample):
    """The views of `sample` as DataFrames."""
    return {view: build_frame(view, x) for view, x in sample.views.items()}


@pytest.fixture(scope="session")
def model(frames):
    """A nonlinear model of `frames`."""
    return gdrl_jax.fit(frames, settings=QUICK_SETTINGS, verbose=False)
