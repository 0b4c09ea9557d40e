"""XLA compiler options, and device names."""

from collections.abc import Callable
from typing import Any

import jax


def get_compiler_options(is_short_running: bool = False) -> dict[str, Any]:
    """Return XLA options for fast compilation on a CPU, or for deterministic results on a GPU.

    Args:
        is_short_running: Whether the function takes less time to run than to compile. On a CPU
            this disables LLVM's optimizations.
    """
    options_by_backend: dict[str, dict[str, Any]] = {
        # Higher levels spend many seconds compiling random number generation, and run no faster.
        "cpu": {"xla_backend_optimization_level": 0 if is_short_running else 1},
        # Otherwise kernels are autotuned by timing, and some sum in a nondeterministic order.
        "gpu": {"xla_gpu_deterministic_ops": True},
    }
    return options_by_backend.get(jax.default_backend(), {})


def compile_function(
    function: Callable[..., Any], is_short_running: bool = False, **jit_options: Any
) -> Callable[..., Any]:
    """Return `jax.jit(function, **jit_options)` with the options of `get_compiler_options`.

    JAX does not allow the result to be called inside another `jit`.
    """
    return jax.jit(function, compiler_options=get_compiler_options(is_short_running), **jit_options)


def format_device_name(device: Any) -> str:
    """Return a name such as `cpu:0` or `gpu:0 (NVIDIA H100)` for a JAX device."""
    suffix = "" if device.platform == "cpu" else f" ({device.device_kind})"
    return f"{device.platform}:{device.id}{suffix}"
