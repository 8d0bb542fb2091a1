"""Rebuilds `fixtures/` with TensorFlow: `zoo/zoo python tests/litert/make_fixtures.py`.

A fixture is a case in the zoo's format: a model and what TensorFlow computed with it.
"""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

import numpy as np
from harness import registry
from harness.authoring import record
from harness.case import Case

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
FROM_THE_ZOO = (
    "flow/growing_variable",
    "flow/ragged_array",
    "flow/suppress_any_overlap",
    "flow/swap_and_grow",
    "flow/table_types",
    "flow/train_convolutions",
    "frozen/cnn",
    "ops/fold_shape_arithmetic",
    "ops/fuse_hard_swish",
    "ops/fuse_layer_norm",
    "ops/fuse_transpose_conv_bias_relu",
    "ops/io_same_tensor_twice",
    "ops/trap_dense_by_row",
)
# These keep their own modes.
QUANTIZED = (
    "rounding/trained_at_16_bits",
    "trust/batched_weights",
    "trust/boxes_beside_scores",
    "trust/constant_mask",
    "trust/dead_convolution",
    "trust/equality_with_mask_value",
    "trust/large_activations",
    "trust/trained_per_tensor_then_scaled",
    "trust/variance_of_one_value",
)


def example(_: Path) -> Case:
    """Refers to the example model where it is, and runs it at two batch sizes."""
    rng = np.random.default_rng(0)
    images = [rng.uniform(0, 1, (batch, 28, 28, 1)).astype(np.float32) for batch in (1, 3)]
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(ROOT / "examples/classifier", Path(scratch) / "model")
        calls = [("serving_default", {"image": image}) for image in images]
        return record(Path(scratch), calls, model="../../../../examples/classifier")


def main() -> None:
    registry.discover([ROOT / "zoo/models"])
    recipes = {Path(name).name: registry.RECIPES[name] for name in FROM_THE_ZOO + QUANTIZED}
    shutil.rmtree(HERE / "fixtures", ignore_errors=True)
    for name, build in {"example": example, **recipes}.items():
        folder = HERE / "fixtures" / name
        folder.mkdir(parents=True)
        case = build(folder)
        if not any(Path(it).name == name for it in QUANTIZED):
            case.modes, case.calibration = ["float"], {}
        case.skip_official = "fixtures are checked without TensorFlow"
        case.save(folder)


if __name__ == "__main__":
    main()
