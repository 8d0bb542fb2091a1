"""TensorFlow's `TFLiteConverter`, on `tfmill.convert`."""

from __future__ import annotations

import inspect
import os
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from .._commands import Path, call_convert, convert
from .._line import RETURNED
from .._models import opened, saving
from ._attributes import IGNORED, NEEDLESS, Settings
from ._options import options_of
from ._types import Choices, TargetSpec

Shapes = Mapping[str, Iterable[int | None] | None]


class TFLiteConverter(Settings):
    """Converts a model to .tflite. Make one with a `from_` method, set attributes, and `convert`.

    The attributes are those of `tf.lite.TFLiteConverter`, and take TensorFlow's values too.
    """

    _NEEDLESS = NEEDLESS
    _IGNORED = IGNORED

    def __init__(self, funcs: Iterable[Any] = (), trackable_obj: Any = None) -> None:
        import numpy

        self.optimizations: Any = Choices()
        self.representative_dataset: Any = None
        self.target_spec: Any = TargetSpec()
        self.allow_custom_ops = False
        self.inference_input_type: Any = numpy.float32
        self.inference_output_type: Any = numpy.float32
        self.inference_type: Any = numpy.float32
        self.enable_timing: bool | None = None
        self.max_error: float | None = None  # tfmill's own.
        self.saved_model_dir: Path | None = None
        self._experimental_disable_per_channel = False
        self._experimental_disable_per_channel_quantization_for_dense_layers = False
        self._saved_model_tags: Iterable[str] | None = None
        self._saved_model_exported_names: Iterable[str] = []
        self._funcs = list(funcs)
        self._trackable_obj = trackable_obj
        self._keras_model: Any = None
        self._file: Path | None = None
        self._cut: dict[str, Any] = {}
        self._is_version_1 = False
        super().__init__()

    @classmethod
    def from_saved_model(
        cls,
        saved_model_dir: Path,
        signature_keys: Iterable[str] | None = None,
        tags: Iterable[str] | None = None,
        *,
        input_arrays: Iterable[str] | None = None,
        input_shapes: Shapes | None = None,
        output_arrays: Iterable[str] | None = None,
        tag_set: Iterable[str] | None = None,
        signature_key: str | None = None,
    ) -> TFLiteConverter:
        """For a SavedModel. The last five arguments are those of TensorFlow 1."""
        converter = cls()
        converter.saved_model_dir = saved_model_dir
        converter._saved_model_tags = tags or tag_set
        keys = [signature_key] if signature_key else []
        converter._saved_model_exported_names = signature_keys or keys
        if input_arrays or input_shapes or output_arrays or tag_set or signature_key:
            converter._become_version_1(input_arrays, output_arrays, input_shapes)
        return converter

    @classmethod
    def from_frozen_graph(
        cls,
        graph_def_file: Path,
        input_arrays: Iterable[str] | None = None,
        output_arrays: Iterable[str] | None = None,
        input_shapes: Shapes | None = None,
    ) -> TFLiteConverter:
        """For a frozen GraphDef, as in `tf.compat.v1.lite`."""
        converter = cls()
        converter._file = graph_def_file
        converter._become_version_1(input_arrays, output_arrays, input_shapes)
        return converter

    @classmethod
    def from_keras_model(cls, model: Any) -> TFLiteConverter:
        """For a Keras 2 or 3 model or layer, which `convert` saves with the caller's TensorFlow."""
        converter = cls()
        converter._keras_model = model
        return converter

    @classmethod
    def from_keras_model_file(
        cls,
        model_file: Path,
        input_arrays: Iterable[str] | None = None,
        input_shapes: Shapes | None = None,
        output_arrays: Iterable[str] | None = None,
        custom_objects: Mapping[str, Any] | None = None,
    ) -> TFLiteConverter:
        """For a `.keras` or `.h5` file, which is read without Keras and TensorFlow."""
        if custom_objects:
            warnings.warn(
                "custom_objects is ignored, as no code is run: losses and metrics are not needed, "
                "and a model with layers of your own goes to from_keras_model",
                stacklevel=2,
            )
        converter = cls()
        converter._file = model_file
        converter._become_version_1(input_arrays, output_arrays, input_shapes)
        return converter

    @classmethod
    def from_concrete_functions(
        cls, funcs: Iterable[Any], trackable_obj: Any = None
    ) -> TFLiteConverter:
        """For concrete functions. `trackable_obj` must own any tables that they use."""
        return cls(funcs, trackable_obj)

    def convert(self, **options: Any) -> bytes:
        """Returns the .tflite file. Keywords of `tfmill.convert` override the attributes."""
        self._warn_of_ignored()
        if isinstance(self.target_spec, TargetSpec):
            self.target_spec._warn_of_ignored()
        else:
            theirs = TargetSpec()
            vars(theirs).update(vars(self.target_spec))
            theirs._warn_of_ignored()
        with tempfile.TemporaryDirectory(prefix="tfmill-") as folder:
            model, selection = self._model(os.path.join(folder, "model"))
            # A keyword that `convert` lacks is a TypeError, as it is there.
            inspect.signature(convert).bind(model, "", **options)
            with opened(model, selection | options) as source:
                attributes = options_of(self, lambda: bool(source.outline["is_trained"]))
                return bytes(call_convert(source, RETURNED, attributes)[1])

    def _become_version_1(
        self, inputs: Iterable[str] | None, outputs: Iterable[str] | None, shapes: Shapes | None
    ) -> None:
        known = {name: shape for name, shape in (shapes or {}).items() if shape is not None}
        self._cut = {"inputs": inputs, "outputs": outputs, "input_shape": known}
        self._is_version_1 = True
        self.inference_input_type = self.inference_output_type = None

    def _model(self, folder: str) -> tuple[Path, dict[str, Any]]:
        """Where the model is, which may be `folder`, and the options that choose and order."""
        if self._file is not None:
            return self._file, self._cut
        if self.saved_model_dir is not None:
            chosen = {"signature": self._saved_model_exported_names, "tags": self._saved_model_tags}
            return self.saved_model_dir, self._cut | chosen
        from . import _saving

        with saving():
            if self._keras_model is not None:
                return folder, _saving.save_keras_model(self._keras_model, folder)
            return folder, _saving.save_functions(self._funcs, self._trackable_obj, folder)
