import numpy as np
import pytest

from gdrl_jax.fitting.multiview.stability import BlockFactors, compute_stability

# Centered orthonormal columns.
Z = np.linalg.qr(np.c_[np.ones(200), np.random.default_rng(0).normal(size=(200, 4))])[0][:, 1:]


REFERENCE = BlockFactors({"a+b": 2, "a": 1}, Z[:, :3])


def test_stability_ignores_sign_and_order():
    stability = compute_stability(REFERENCE, [BlockFactors(REFERENCE.blocks, -Z[:, [1, 0, 2]])])
    assert list(stability) == ["a+b", "a", "a+b:1", "a+b:2", "a:1"]
    for result in stability.values():
        assert result == {"found": 1, "agreement": pytest.approx(1), "stable": True}


def test_rotation_destabilizes_factors_but_not_block():
    rotated = BlockFactors(REFERENCE.blocks, Z[:, :3] @ [[1, 1, 0], [1, -1, 0], [0, 0, 1]])
    stability = compute_stability(REFERENCE, [rotated])
    assert stability["a+b"]["stable"] and not stability["a+b:1"]["stable"]
    assert stability["a+b:1"]["agreement"] == pytest.approx(0.5**0.5)


def test_other_views_destabilize_block_but_not_factors():
    runs = [REFERENCE, BlockFactors({"a+b": 1, "b": 2}, Z[:, :3]), BlockFactors({}, Z[:, :0])]
    stability = compute_stability(REFERENCE, runs)
    assert stability["a+b"] == pytest.approx({"found": 1 / 3, "agreement": 0.5, "stable": False})
    assert stability["a:1"] == pytest.approx({"found": 2 / 3, "agreement": 2 / 3, "stable": True})


def test_stability_is_undefined_without_other_runs():
    assert set(compute_stability(REFERENCE, [])["a"].values()) == {None}


def test_strong_factors_of_nonlinear_model_are_stable(model):
    assert not model.summary["linear"]
    for block in model.summary["blocks"]:
        assert block["stability"]["stable"] and block["stability"]["agreement"] > 0.97
        assert all(factor["stable"] for factor in block["stability"]["factors"].values())
