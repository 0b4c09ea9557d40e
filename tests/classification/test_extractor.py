"""Image features and their cache, through tiny models with random weights and one pretrained model.

Every test that needs PyTorch is in this file, and fixtures import it, so that only one worker does.
"""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import get_shared_path
from support.classification import fit_tiny_classifier

from gdrl_jax import InputError
from gdrl_jax.classification.extractor import FeatureExtractor, restore_extractor
from gdrl_jax.classification.feature_cache import extract_features
from gdrl_jax.classification.image_datasets import SMALL_MODEL, find_images
from gdrl_jax.classification.images import load_square_image
from gdrl_jax.cli import main

TRANSFORMER_CONFIG = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
VISION_CONFIG = TRANSFORMER_CONFIG | {"image_size": 16, "patch_size": 8}
COLORS_BY_IDENTITY = {"=red": (200, 30, 30), "007": (30, 200, 30), "Zoë": (30, 30, 200)}


@pytest.fixture(scope="module", autouse=True)
def torch():
    return pytest.importorskip("torch", reason="images need the extra `images`")


@pytest.fixture(scope="module", autouse=True)
def transformers():
    return pytest.importorskip("transformers", reason="images need the extra `images`")


def save_model(network, directory):
    import transformers

    network.save_pretrained(directory)
    transformers.CLIPImageProcessorPil(size=16, crop_size=16).save_pretrained(directory)
    return str(directory)


def save_random_clip(directory, seed=0):
    import torch
    import transformers

    torch.manual_seed(seed)
    config = transformers.CLIPConfig(
        text_config=TRANSFORMER_CONFIG, vision_config=VISION_CONFIG, projection_dim=1280
    )
    return save_model(transformers.CLIPModel(config), directory)


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("GDRL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def extractor(tmp_path_factory):
    return FeatureExtractor(save_random_clip(tmp_path_factory.mktemp("clip")))


@pytest.fixture
def image_paths(tmp_path):
    """Ten images of each identity, under `tmp_path / "dataset"`."""
    rng = np.random.default_rng(0)
    for identity, color in COLORS_BY_IDENTITY.items():
        directory = tmp_path / "dataset" / identity
        directory.mkdir(parents=True)
        for index in range(10):
            pixels = color + rng.integers(-30, 30, (24, 12, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(directory / f"{index}.png")
    return find_images(tmp_path / "dataset")


@pytest.fixture
def batch_sizes(monkeypatch):
    """The number of images in each call of any extractor."""
    sizes = []
    original_call = FeatureExtractor.__call__

    def record_call(self, images):
        sizes.append(len(images))
        return original_call(self, images)

    monkeypatch.setattr(FeatureExtractor, "__call__", record_call)
    return sizes


def test_extractor_returns_projected_clip_embedding(torch, transformers, extractor, image_paths):
    images = list(map(load_square_image, image_paths))
    pixels = transformers.AutoImageProcessor.from_pretrained(extractor.name)(images)["pixel_values"]
    network = transformers.CLIPModel.from_pretrained(extractor.name)
    with torch.no_grad():
        pooled = network.vision_model(torch.tensor(np.array(pixels))).pooler_output
        expected = network.visual_projection(pooled).numpy()
    assert expected.shape == (30, 1280)
    np.testing.assert_allclose(extract_features(image_paths, extractor), expected, atol=1e-3)


def test_extractor_ignores_pooler_missing_from_checkpoint(transformers, tmp_path):
    network = transformers.ViTForImageClassification(transformers.ViTConfig(**VISION_CONFIG))
    first, second = (FeatureExtractor(save_model(network, tmp_path / name)) for name in "ab")
    assert first.digest == second.digest
    np.testing.assert_array_equal(first.compute_probe_features(), second.compute_probe_features())


def test_extractor_rejects_absent_model_and_missing_weights(transformers, tmp_path):
    with pytest.raises(InputError, match="Cannot load the image model"):
        FeatureExtractor(str(tmp_path))
    name = save_model(transformers.ViTModel(transformers.ViTConfig(**VISION_CONFIG)), tmp_path)
    transformers.ViTConfig(**VISION_CONFIG | {"num_hidden_layers": 2}).save_pretrained(name)
    with pytest.raises(InputError, match="lacks the weights"):
        FeatureExtractor(name)


def test_extractor_rejects_model_without_vector_output(extractor, monkeypatch):
    monkeypatch.setattr(extractor._network, "get_image_features", lambda **inputs: {})
    with pytest.raises(InputError, match="neither a pooled output nor a token sequence"):
        extractor.compute_probe_features()


def test_restore_extractor_accepts_moved_model(extractor, tmp_path):
    metadata = extractor.build_metadata() | {"name": str(tmp_path)}
    with pytest.raises(InputError, match=r"(?s)Cannot load the image model.*--model"):
        restore_extractor(metadata)
    assert restore_extractor(metadata, extractor.name).digest == extractor.digest


def test_cache_is_keyed_by_model_and_image_content(
    extractor, image_paths, batch_sizes, tmp_path, cache_directory
):
    features = extract_features(image_paths, extractor)
    assert batch_sizes == [16, 14]
    assert (cache_directory / "features").stat().st_mode & 0o077 == 0

    moved_extractor = FeatureExtractor(str(shutil.copytree(extractor.name, tmp_path / "moved")))
    renamed_paths = [image_paths[0].rename(tmp_path / "renamed.png"), *image_paths[1:]]
    np.testing.assert_array_equal(extract_features(renamed_paths, moved_extractor), features)
    assert batch_sizes == [16, 14]

    Image.new("RGB", (5, 5)).save(image_paths[1])
    assert not np.allclose(extract_features(image_paths[1:3], extractor)[0], features[1])
    other_extractor = FeatureExtractor(save_random_clip(tmp_path / "moved", seed=1))
    assert not np.allclose(extract_features(image_paths[2:4], other_extractor), features[2:4])
    assert batch_sizes == [16, 14, 1, 2]


def test_extract_features_names_unreadable_image_and_keeps_finished_batches(
    extractor, image_paths, batch_sizes
):
    path = image_paths[20]
    content = path.read_bytes()
    for corrupt_content, expected_batch_sizes in [(b"<html>", []), (content[:200], [16])]:
        path.write_bytes(corrupt_content)
        with pytest.raises(InputError, match=f"Cannot read the image {path}"):
            extract_features(image_paths, extractor)
        assert batch_sizes == expected_batch_sizes
    path.write_bytes(content)
    assert len(extract_features(image_paths, extractor)) == 30
    assert batch_sizes == [16, 14]


def test_extract_features_names_corrupt_cache(extractor, image_paths, cache_directory):
    extract_features(image_paths[:1], extractor)
    (cache_path,) = cache_directory.rglob("*.sqlite")
    cache_path.write_bytes(b"x" * 500)
    with pytest.raises(InputError, match=f"cache {cache_path}.*Delete"):
        extract_features(image_paths[:1], extractor)


@pytest.mark.parametrize("method", ["lda", pytest.param("default", marks=pytest.mark.slow)])
def test_classify_images_requires_training_model(method, extractor, image_paths, tmp_path, capsys):
    dataset_directory, run_directory = tmp_path / "dataset", tmp_path / "run"
    new_paths = [image_paths[index].rename(tmp_path / f"{index}.png") for index in (0, 10, 20)]
    classifier = fit_tiny_classifier(dataset_directory, method=method, model=extractor.name)
    assert classifier.label(new_paths).identity.tolist() == ["007", "=red", "Zoë"]
    classifier.save(run_directory)

    output_path = tmp_path / "labels.csv"
    arguments = ["classify", run_directory, *new_paths, dataset_directory, "--out", output_path]
    command = list(map(str, arguments))
    assert main([*command, "--model", save_random_clip(tmp_path / "other", seed=1)]) == 2
    assert "does not reproduce the features" in capsys.readouterr().err
    assert main(command) == 0
    labels = pd.read_csv(output_path, index_col="id", dtype={"identity": str})
    assert labels.identity.tolist()[:4] == ["007", "'=red", "Zoë", "007"]
    assert labels.index.tolist() == list(map(str, new_paths + find_images(dataset_directory)))
    np.testing.assert_allclose(labels.filter(like="probability").sum(axis=1), 1, atol=1e-5)


@pytest.mark.slow
def test_pretrained_model_separates_real_faces():
    paths = [
        get_shared_path(f"data/orl_faces/s0{person}/0{index}.png")
        for person in (1, 2, 3)
        for index in (1, 2)
    ]
    try:
        extractor = FeatureExtractor(SMALL_MODEL)
    except InputError as error:
        pytest.skip(str(error))
    features = extract_features(paths, extractor)
    assert features.shape == (6, 384)
    assert (np.corrcoef(features) - np.eye(6)).argmax(1).tolist() == [1, 0, 3, 2, 5, 4]
