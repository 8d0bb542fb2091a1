"""The attributes of TensorFlow's converter that have no counterpart here.

A script may set any of them. docs/migrating.md lists them, and a test holds it to these tables.
"""

from __future__ import annotations

import copy
import difflib
from collections.abc import Mapping, Sized
from typing import Any, ClassVar

from .._errors import warn

_RANGES = "ranges come from `representative_dataset`, or from training"
_DUMPS = "use `convert(print_ir_after=...)`"
_REPORT = "use `convert(report=...)`"
_ONE_QUANTIZER = "tfmill has one quantizer"

# With their defaults. Whatever they are set to, the model does what the script wants of it.
NEEDLESS: dict[str, Any] = {
    "experimental_new_converter": True,
    "experimental_new_quantizer": True,
    "experimental_new_dynamic_range_quantizer": True,
    "experimental_enable_resource_variables": True,
    "experimental_lower_to_saved_model": True,
    "exclude_conversion_metadata": False,
    "canonicalizing_inf_as_min_max_float": True,
    "legalize_custom_tensor_list_ops": False,
    "model_origin_framework": "UNSET",
    "drop_control_dependency": True,
    "reorder_across_fake_quant": False,
    "change_concat_input_ranges": False,
    "_experimental_lower_tensor_list_ops": True,
    "_experimental_default_to_single_batch_in_tensor_list_ops": False,
    "_experimental_enable_dynamic_update_slice": False,
    "_experimental_enable_composite_direct_lowering": True,
    "_experimental_fold_fp16_resource_casts": True,
    "_experimental_guarantee_all_funcs_one_use": False,
    "_experimental_allow_all_select_tf_ops": False,
    "_experimental_variable_quantization": False,
    "_experimental_unfold_large_splat_constant": False,
}

# With their defaults, and what to tell a script that changes them.
IGNORED: dict[str, tuple[Any, str]] = {
    "unfold_batchmatmul": (False, "products with constant weights become dense layers anyway"),
    "quantized_input_stats": ({}, _RANGES),
    "default_ranges_stats": (None, _RANGES),
    "output_format": (2, "use `tfmill.convert(to=...)`"),
    "experimental_use_stablehlo_quantizer": (False, _ONE_QUANTIZER),
    "experimental_stablehlo_quantizer_config": (None, _ONE_QUANTIZER),
    "serialize_debug_metadata": (False, "the file keeps only the names of tensors"),
    "dump_graphviz_dir": (None, _REPORT),
    "dump_graphviz_video": (False, _REPORT),
    "conversion_summary_dir": (None, _REPORT),
    "enable_debug": (False, _DUMPS),
    "debug_dir": (None, _DUMPS),
    "ir_dump_dir": (None, _DUMPS),
    "ir_dump_pass_regex": (None, _DUMPS),
    "ir_dump_func_regex": (None, _DUMPS),
    "print_ir_before": (None, _DUMPS),
    "print_ir_after": (None, _DUMPS),
    "print_ir_module_scope": (None, _DUMPS),
    "elide_elementsattrs_if_larger": (None, _DUMPS),
    "_experimental_quantization_options": (None, _ONE_QUANTIZER),
    "_experimental_tf_quantization_mode": (None, _ONE_QUANTIZER),
    "_experimental_qdq_conversion_mode": (None, _ONE_QUANTIZER),
    "_experimental_strict_qdq": (False, _ONE_QUANTIZER),
    "_experimental_calibrate_only": (False, "the model is quantized too"),
    "_experimental_low_bit_qat": (False, "weights are stored in 8 bits"),
    "_experimental_full_integer_quantization_bias_type": (None, "the activations' type decides"),
    "_experimental_reduce_type_precision": (False, "use `convert(quantize='int4')`"),
    "_experimental_sparsify_model": (False, "use `Optimize.EXPERIMENTAL_SPARSITY`"),
    "_experimental_preserve_assert_op": (False, "assertions are dropped"),
    "_experimental_disable_fuse_mul_and_fc": (False, "constant factors are folded into weights"),
    "_experimental_use_buffer_offset": (False, "offsets are used for files above 2 GB"),
    "_experimental_unsafe_fuse_dynamic_shaped_broadcast": (False, "no rewrite is unsafe"),
    "_experimental_unsafe_single_batch_rank_reduction": (False, "use `convert(batch_size=1)`"),
}

IGNORED_IN_TARGET_SPEC: dict[str, tuple[Any, str]] = {
    "experimental_select_user_tf_ops": (set(), "set `allow_custom_ops` for ops of your own"),
    "experimental_supported_backends": (None, "use `convert(target='gpu')`"),
    "_experimental_custom_op_registerers": ([], "what depends on a custom op stays in float"),
    "_experimental_supported_accumulation_type": (None, "the runtime decides"),
}


class Settings:
    """An object that scripts assign to. A subclass sets what it honours before it calls this."""

    _NEEDLESS: ClassVar[Mapping[str, Any]] = {}
    _IGNORED: ClassVar[Mapping[str, tuple[Any, str]]] = {}
    _is_complete = False

    def __init__(self) -> None:
        ignored = {name: default for name, (default, _) in self._IGNORED.items()}
        vars(self).update(copy.deepcopy({**self._NEEDLESS, **ignored}), _is_complete=True)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_complete and not hasattr(self, name):
            close = difflib.get_close_matches(name, vars(self), 1, 0.85)
            hint = f"; did you mean `{close[0]}`?" if close else ""
            warn(f"`{name}` is no attribute of {type(self).__name__}, and has no effect{hint}")
        super().__setattr__(name, value)

    def _warn_of_ignored(self) -> None:
        for name, (default, advice) in self._IGNORED.items():
            value = getattr(self, name)
            is_unset = len(value) == 0 if isinstance(value, Sized) else value in (None, False)
            if not is_unset and value != default:
                warn(f"`{name}` has no effect: {advice}")
