from types import SimpleNamespace

import jax
import pytest

from gdrl_jax.runtime.compilation import compile_function, format_device_name, get_compiler_options


@pytest.mark.parametrize(
    ("backend", "is_short_running", "expected"),
    [
        ("cpu", False, {"xla_backend_optimization_level": 1}),
        ("cpu", True, {"xla_backend_optimization_level": 0}),
        ("gpu", True, {"xla_gpu_deterministic_ops": True}),
        ("tpu", False, {}),
    ],
)
def test_get_compiler_options_by_backend(monkeypatch, backend, is_short_running, expected):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    assert get_compiler_options(is_short_running) == expected


def test_compile_function_forwards_jit_options():
    add_length = compile_function(lambda x, text: x + len(text), static_argnames="text")
    assert int(add_length(1, text="abc")) == 4


def test_format_device_name_includes_accelerator_kind():
    gpu = SimpleNamespace(platform="gpu", id=1, device_kind="NVIDIA H100")
    assert format_device_name(gpu) == "gpu:1 (NVIDIA H100)"
    assert format_device_name(jax.devices("cpu")[0]) == "cpu:0"
