"""A frozen, pretrained image model. It needs the extra `images`, which is imported on first use."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gdrl_jax.errors import InputError, format_names

if TYPE_CHECKING:
    from PIL.Image import Image

# Part of the feature cache's key. Change it whenever this module or `images` alters the features.
_RECIPE = b"upright, square, pooled"
# The relative difference between probe features that rounding on other hardware may cause.
_PROBE_TOLERANCE = 0.02


class _PretrainedModel(NamedTuple):
    processor: Any  # Transformers' image processor
    network: Any  # a `torch.nn.Module`
    missing_keys: set[str]  # weights that the checkpoint lacks, and that are therefore random


def _load_pretrained_model(name: str) -> _PretrainedModel:
    try:
        import platformdirs  # noqa: F401 (the feature cache needs it)
        import torch
        import transformers
    except ImportError as error:
        raise InputError(
            f'Reading images requires {error.name}. In the repository, run pip install ".[images]".'
        ) from error
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # the caller checks for missing weights
    try:
        # With the Pillow backend, features do not depend on whether torchvision is installed.
        processor = transformers.AutoImageProcessor.from_pretrained(
            name, backend="pil", trust_remote_code=False
        )
        network, loading_info = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
    except Exception as error:  # the hub client and the weight and JSON readers share no base class
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot load the image model {name!r}: {reason}\n"
            "Pass a Hugging Face model name, such as facebook/dinov2-small, or the directory of a "
            "saved model."
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)
    return _PretrainedModel(processor, network.eval(), set(loading_info["missing_keys"]))


def _compute_model_digest(model: _PretrainedModel) -> str:
    digest = hashlib.sha256(_RECIPE + model.processor.to_json_string().encode())
    digest.update(model.network.config.to_json_string().encode())
    for key, weights in sorted(model.network.state_dict().items()):
        if key not in model.missing_keys:
            digest.update(weights.contiguous().numpy())
    return digest.hexdigest()


class FeatureExtractor:
    """Maps images to feature vectors.

    Args:
        name: A Hugging Face model name, or the directory of a model saved by Transformers.

    Attributes:
        name: The model name, or the absolute path of the directory.
        digest: The SHA-256 of the model's weights, configuration and preprocessing.
    """

    def __init__(self, name: str) -> None:
        directory = Path(name).expanduser()
        self.name = str(directory.resolve()) if directory.is_dir() else name
        model = _load_pretrained_model(self.name)
        if required_keys := sorted(key for key in model.missing_keys if "pooler" not in key):
            raise InputError(
                f"The image model {name!r} lacks the weights {format_names(required_keys)}."
            )
        self.digest = _compute_model_digest(model)
        self._processor = model.processor
        self._network = model.network
        # A classification checkpoint has no pooler, and Transformers initializes a random one.
        self._has_trained_pooler = not model.missing_keys

        import torch

        self._network.to(torch.accelerator.current_accelerator(check_available=True) or "cpu")

    @property
    def device(self) -> str:
        """The name of the PyTorch device that runs the model."""
        return str(self._network.device)

    def __call__(self, images: Sequence[Image]) -> np.ndarray:
        """Return `[images, features]`. An image-text model gives its projected image embedding."""
        import torch

        inputs = self._processor(list(images), return_tensors="pt").to(self._network.device)
        forward = getattr(self._network, "get_image_features", self._network)
        # A GPU's convolutions would otherwise round to TF32, and differ from a CPU's.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            outputs = forward(**inputs)
        features = outputs.get("pooler_output") if self._has_trained_pooler else None
        if features is None:
            tokens = outputs.get("last_hidden_state")
            if getattr(tokens, "ndim", 0) != 3:
                raise InputError(
                    f"The image model {self.name!r} returns neither a pooled output nor a token "
                    "sequence. Choose another model."
                )
            features = tokens[:, 0]
        return features.flatten(1).cpu().numpy()

    def build_metadata(self) -> dict[str, Any]:
        """Return the `name` and `probe` that a classifier saves for `restore_extractor`."""
        return {"name": self.name, "probe": self.compute_probe_features().tolist()}

    def compute_probe_features(self) -> np.ndarray:
        """Return the features of a fixed image. Unlike `digest`, they survive a library upgrade."""
        import PIL.Image

        y, x, channel = np.indices((64, 64, 3))
        pixels = (x * y + 40 * channel * x) // 8 % 256
        return self([PIL.Image.fromarray(pixels.astype(np.uint8))])[0]


def restore_extractor(
    metadata: dict[str, Any] | None, model: str | None = None
) -> FeatureExtractor:
    """Load a classifier's image model, and check that its features have not changed.

    Args:
        metadata: The result of `FeatureExtractor.build_metadata`, or None if there was no model.
        model: A name or directory to load instead of the saved one.

    Raises:
        InputError: There is no image model, it cannot be loaded, or its probe features differ.
    """
    if metadata is None:
        raise InputError(
            "This classifier was trained on features and has no image model. Pass a .npy file or "
            "a table of the same features."
        )
    hint = "Pass the image model used in training as --model (model= in Python), or retrain."
    try:
        extractor = FeatureExtractor(model or metadata["name"])
    except InputError as error:
        raise InputError(f"{error}\n{hint}") from error
    actual = extractor.compute_probe_features()
    expected = np.array(metadata["probe"])
    tolerance = _PROBE_TOLERANCE * np.linalg.norm(expected)
    if actual.shape != expected.shape or np.linalg.norm(actual - expected) > tolerance:
        raise InputError(
            f"The image model {extractor.name} does not reproduce the features that this "
            f"classifier was trained on. {hint}"
        )
    return extractor
