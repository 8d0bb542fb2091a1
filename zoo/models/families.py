"""Small, untrained members of many model families, to show that support is general."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from _keras_nets import application
from _published import uses_transformers
from harness.authoring import from_function
from harness.case import Case, Tensors
from harness.registry import recipe

ONLY_RESULTS = "only the results are in question"
SMALL = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
TEXT = SMALL | {"vocab_size": 99, "intermediate_size": 48}
IMAGE = SMALL | {"image_size": 32, "patch_size": 8, "intermediate_size": 48}
SEQ2SEQ = {"vocab_size": 99, "d_model": 32, "encoder_layers": 1, "decoder_layers": 1}

Sampler = Callable[[np.random.Generator, int], Tensors]


def text(rng: np.random.Generator, call: int) -> Tensors:
    mask = np.ones([(1, 7), (3, 12)][call], np.int32)
    mask[1:, -3:] = 0
    return {"input_ids": rng.integers(3, 90, mask.shape, np.int32), "attention_mask": mask}


def text_pair(rng: np.random.Generator, call: int) -> Tensors:
    source = text(rng, call)
    return source | {"decoder_input_ids": source["input_ids"][:, 2:] + 1}


def image(rng: np.random.Generator, call: int) -> Tensors:
    return {"pixel_values": rng.normal(size=(call + 1, 3, 32, 32)).astype(np.float32)}


def sound(rng: np.random.Generator, call: int) -> Tensors:
    return {"input_values": rng.normal(size=(call + 1, 800 + 160 * call)).astype(np.float32)}


TRANSFORMERS: dict[str, tuple[Sampler, dict[str, Any]]] = {
    "albert": (text, TEXT | {"embedding_size": 16}),
    "bart": (text_pair, SEQ2SEQ | {"encoder_ffn_dim": 48, "decoder_ffn_dim": 48}),
    "convbert": (text, TEXT | {"embedding_size": 32}),
    "deberta-v2": (text, TEXT | {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]}),
    "gptj": (text, TEXT | {"rotary_dim": 8}),
    "mobilevit": (image, {"hidden_sizes": [8, 8, 8], "neck_hidden_sizes": [8] * 7}),
    "mpnet": (text, TEXT),
    "roberta": (text, TEXT),
    "segformer": (image, {"depths": [1, 1, 1, 1]}),
    "swin": (image, {"image_size": 32, "depths": [2, 1], "num_heads": [2, 2], "window_size": 4}),
    "t5": (text_pair, {"vocab_size": 99, "d_model": 32, "num_layers": 1, "d_ff": 48}),
    "vit": (image, IMAGE),
    "wav2vec2": (sound, TEXT | {"conv_dim": [16] * 7, "num_conv_pos_embeddings": 16}),
    "xlnet": (text, {"vocab_size": 99, "d_model": 32, "n_layer": 1, "n_head": 2, "d_inner": 48}),
}


@uses_transformers
def transformer(folder: Path) -> Case:
    """The folder's name tells the family."""
    import tensorflow as tf
    import tf_keras
    import transformers

    tf_keras.utils.set_random_seed(0)
    sampler, settings = TRANSFORMERS[folder.name]
    config = transformers.AutoConfig.for_model(folder.name, **settings)
    config.use_cache = False
    model = transformers.TFAutoModel.from_config(config)
    rng = np.random.default_rng(0)
    samples = [sampler(rng, call) for call in range(2)]
    shapes = {
        key: [
            a if a == b else None for a, b in zip(first.shape, samples[1][key].shape, strict=True)
        ]
        for key, first in samples[0].items()
    }

    def encode(**inputs: Any) -> dict[str, Any]:
        return {"states": model(**inputs).last_hidden_state}

    encode(**{key: tf.constant(value) for key, value in samples[0].items()})  # Makes the weights.
    owner = list(model.weights)
    case = from_function(folder, encode, samples, shapes, owner, skip_official=ONLY_RESULTS)
    if folder.name == "mpnet":  # It divides integers, which TensorFlow does in float64.
        case.refusal, case.may_refuse = ["f64", "--select-tf-ops"], True
    return case


def keras_application(name: str, size: int) -> None:
    @recipe(f"families/{name.lower()}")
    def build(folder: Path) -> Case:
        case = application(folder, name, size)
        case.skip_official = ONLY_RESULTS
        return case


for family in TRANSFORMERS:
    recipe(f"families/{family}")(transformer)
keras_application("DenseNet121", 32)
keras_application("EfficientNetV2B0", 64)
keras_application("Xception", 71)
