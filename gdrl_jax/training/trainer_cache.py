"""The process-wide cache of trainers, so that a second fit of the same sizes compiles nothing."""

import functools
from collections.abc import Callable, Hashable

from gdrl_jax.methods.base import Method
from gdrl_jax.training.loop import Trainer


@functools.lru_cache(maxsize=32)
def get_trainer(
    build_method: Callable[..., Method],
    arguments: tuple[Hashable, ...],
    steps: int,
    batch_size: int,
    chunk: int = 100,
    group: int | None = None,
) -> Trainer:
    """Return the cached trainer of `build_method(*arguments)`, or create it.

    Args:
        build_method: A module-level function. A new closure would miss the cache on every call.
        arguments: Everything that determines the compiled program, such as shapes and widths.
        steps, batch_size, chunk, group: As for `Trainer`.

    Returns:
        A trainer that retains its compiled steps. Its `method` is also the same object on every
        call, so `jax.jit(trainer.method.encode)` hits JAX's own cache.
    """
    return Trainer(build_method(*arguments), steps, batch_size, chunk, group)
