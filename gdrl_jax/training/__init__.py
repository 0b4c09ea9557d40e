"""The training loop, which is independent of the method that it trains, and its checkpoints."""

from gdrl_jax.training.loop import Trainer
from gdrl_jax.training.sources import Source, from_generator, from_rows
from gdrl_jax.training.state import State, model_keys

__all__ = ["Source", "State", "Trainer", "from_generator", "from_rows", "model_keys"]
