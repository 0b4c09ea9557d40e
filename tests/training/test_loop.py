import io
import sys

import numpy as np
import pytest
from support.training import KEYS, MEAN_METHOD, SOURCE, TRAINER

from gdrl_jax import DivergedError, InputError
from gdrl_jax.batch import Batch
from gdrl_jax.training import Trainer, from_rows


@pytest.fixture(scope="module")
def expected_losses():
    return TRAINER.train(SOURCE, KEYS).losses


def test_train_matches_exact_gradient_descent_and_keeps_frozen_parameters():
    source = from_rows(Batch.of({"a": np.full((9, 2), 5, "f")}))
    trainer = Trainer(MEAN_METHOD, steps=7, batch_size=4, chunk=5)
    rates = np.array([0.1, 0.2, 0.3])
    initial_center = trainer.init(source, KEYS).params["center"]
    state = trainer.train(source, KEYS, sweep={"rate": rates})
    expected = 4 + (initial_center - 4) * (1 - rates[:, None]) ** 7
    np.testing.assert_allclose(state.params["center"], expected, rtol=1e-5)
    np.testing.assert_array_equal(state.params["frozen"], 1)
    assert state.losses.shape == (3, 7)


@pytest.mark.parametrize("options", [{"chunk": 200}, {"chunk": 7}, {"group": 2}, {"group": 1}])
def test_train_is_independent_of_chunk_and_group(options, expected_losses):
    state = Trainer(MEAN_METHOD, steps=200, batch_size=128, **options).train(SOURCE, KEYS)
    np.testing.assert_allclose(state.losses, expected_losses, rtol=1e-5)


def test_chunks_resumes_from_intermediate_state(expected_losses):
    intermediate = next(TRAINER.chunks(SOURCE, TRAINER.init(SOURCE, KEYS)))
    *_, final = Trainer(MEAN_METHOD, steps=200, batch_size=128).chunks(SOURCE, intermediate)
    assert (intermediate.step, final.step) == (50, 200)
    np.testing.assert_allclose(final.losses, expected_losses, rtol=1e-5)


def test_train_continues_after_one_seed_diverges(caplog, expected_losses):
    state = TRAINER.train(SOURCE, KEYS, sweep={"rate": [0.1, 50.0, 0.1]})
    assert state.finite.tolist() == [0, 2]
    assert caplog.messages == ["Seed 1 diverged by step 50 and is excluded."]
    np.testing.assert_array_equal(state.losses[::2], expected_losses[::2])


def test_train_raises_if_all_seeds_diverge():
    with pytest.raises(DivergedError, match="every seed"):
        TRAINER.train(SOURCE, KEYS, {"rate": 50.0})


def test_init_rejects_invalid_hyperparameters():
    with pytest.raises(InputError, match="no hyperparameter 'rat', only 'rate'"):
        TRAINER.init(SOURCE, KEYS, {"rat": 1})
    with pytest.raises(InputError, match="needs 3 values"):
        TRAINER.init(SOURCE, KEYS, sweep={"rate": [1, 2]})


@pytest.mark.parametrize(
    ("name", "value"),
    [("steps", 0), ("batch_size", 1.5), ("chunk", -1), ("group", 0), ("shard", "rows")],
)
def test_trainer_rejects_invalid_argument(name, value):
    with pytest.raises(InputError, match=f"{name} must be"):
        Trainer(MEAN_METHOD, **{"steps": 10} | {name: value})


@pytest.mark.parametrize("is_terminal", [True, False])
def test_train_shows_bar_on_terminal_and_lines_otherwise(monkeypatch, is_terminal):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    TRAINER.train(SOURCE, KEYS, label=None)
    assert sys.stderr.getvalue() == ""
    TRAINER.train(SOURCE, KEYS, label="mean")
    text = sys.stderr.getvalue()
    assert "200/200" in text
    assert ("\r" in text) == is_terminal
    assert ("100%|" in text) == is_terminal
    assert ("mean: step 50/200" in text) != is_terminal


def test_start_matches_init_and_precompiles_chunk():
    trainer = Trainer(MEAN_METHOD, steps=20, batch_size=8)
    state = trainer.start(SOURCE, KEYS)
    compiled_chunks = dict(trainer._compiled_chunks)
    np.testing.assert_equal(state, trainer.init(SOURCE, KEYS))
    assert trainer.finish(SOURCE, state)[0].step == 20
    assert len(compiled_chunks) == 1
    assert trainer._compiled_chunks == compiled_chunks
