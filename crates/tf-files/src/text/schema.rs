//! The names and kinds of fields, which the text format needs and the wire format lacks.

use Kind::*;

pub struct Schema {
    pub(crate) name: &'static str,
    pub(crate) fields: &'static [Field],
    /// Whether the message has further fields, which are skipped. Otherwise a strange name is a typo.
    pub(crate) is_partial: bool,
}

pub(crate) struct Field {
    pub number: u32,
    pub name: &'static str,
    pub kind: Kind,
    pub is_repeated: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Text,
    Int32,
    Int64,
    Uint32,
    Uint64,
    Bool,
    Float,
    Double,
    DataType,
    FullTypeId,
    /// The names of the values from 0 on.
    Enum(&'static [&'static str]),
    Message(&'static Schema),
    /// Known, and of no use to us.
    Skipped,
}

const fn one(number: u32, name: &'static str, kind: Kind) -> Field {
    Field { number, name, kind, is_repeated: false }
}

const fn many(number: u32, name: &'static str, kind: Kind) -> Field {
    Field { number, name, kind, is_repeated: true }
}

const fn whole(name: &'static str, fields: &'static [Field]) -> Schema {
    Schema { name, fields, is_partial: false }
}

const fn partial(name: &'static str, fields: &'static [Field]) -> Schema {
    Schema { name, fields, is_partial: true }
}

/// A map field, as the list of entries that it is.
macro_rules! map {
    ($number:literal, $name:literal, $key:expr, $value:expr) => {
        many(
            $number,
            $name,
            Message(&whole($name, &[one(1, "key", $key), one(2, "value", $value)])),
        )
    };
}

pub(crate) static UNKNOWN: Schema = partial("", &[]);

pub static GRAPH: Schema = whole(
    "GraphDef",
    &[
        many(1, "node", Message(&NODE)),
        one(2, "library", Message(&LIBRARY)),
        one(3, "version", Int32),
        one(4, "versions", Message(&VERSIONS)),
        one(5, "debug_info", Skipped),
    ],
);

static VERSIONS: Schema = whole(
    "VersionDef",
    &[one(1, "producer", Int32), one(2, "min_consumer", Int32), many(3, "bad_consumers", Int32)],
);

static NODE: Schema = whole(
    "NodeDef",
    &[
        one(1, "name", Text),
        one(2, "op", Text),
        many(3, "input", Text),
        one(4, "device", Text),
        map!(5, "attr", Text, Message(&ATTR_VALUE)),
        one(6, "experimental_debug_info", Message(&ORIGINS)),
        one(7, "experimental_type", Message(&FULL_TYPE)),
    ],
);

static ORIGINS: Schema = whole(
    "ExperimentalDebugInfo",
    &[many(1, "original_node_names", Text), many(2, "original_func_names", Text)],
);

pub static FULL_TYPE: Schema = whole(
    "FullTypeDef",
    &[
        one(1, "type_id", FullTypeId),
        many(2, "args", Message(&FULL_TYPE)),
        one(3, "s", Text),
        one(4, "i", Int64),
    ],
);

static ATTR_VALUE: Schema = whole(
    "AttrValue",
    &[
        one(1, "list", Message(&LIST_VALUE)),
        one(2, "s", Text),
        one(3, "i", Int64),
        one(4, "f", Float),
        one(5, "b", Bool),
        one(6, "type", DataType),
        one(7, "shape", Message(&SHAPE)),
        one(8, "tensor", Message(&TENSOR)),
        one(9, "placeholder", Text),
        one(10, "func", Message(&FUNC_REF)),
    ],
);

static LIST_VALUE: Schema = whole(
    "ListValue",
    &[
        many(2, "s", Text),
        many(3, "i", Int64),
        many(4, "f", Float),
        many(5, "b", Bool),
        many(6, "type", DataType),
        many(7, "shape", Message(&SHAPE)),
        many(8, "tensor", Message(&TENSOR)),
        many(9, "func", Message(&FUNC_REF)),
    ],
);

static FUNC_REF: Schema =
    whole("NameAttrList", &[one(1, "name", Text), map!(2, "attr", Text, Message(&ATTR_VALUE))]);

pub static COMPILE_METADATA: Schema = partial(
    "TPUCompileMetadataProto",
    &[
        many(1, "args", Message(&COMPILE_ARG)),
        many(2, "retvals", Message(&whole("Retval", &[one(1, "sharding", Message(&SHARDING))]))),
        one(3, "num_replicas", Int32),
        one(4, "num_cores_per_replica", Int32),
        one(8, "device_assignment", Message(&DEVICE_ASSIGNMENT)),
        one(12, "step_marker_location", Enum(crate::proto::STEP_MARKERS)),
        one(15, "use_spmd_for_xla_partitioning", Bool),
        one(17, "mlir_fingerprint", Uint64),
        one(
            21,
            "compile_options",
            Message(&partial(
                "TPUCompileOptions",
                &[one(1, "matrix_unit_operand_precision", Int32)],
            )),
        ),
        one(23, "use_shardy_partitioner", Bool),
    ],
);

static COMPILE_ARG: Schema = partial(
    "Arg",
    &[
        one(1, "dtype", DataType),
        one(2, "shape", Message(&SHAPE)),
        one(3, "kind", Enum(&["INVALID", "PARAMETER", "VARIABLE", "GUARANTEED_CONSTANT"])),
        one(4, "sharding", Message(&SHARDING)),
        one(5, "is_same_data_across_replicas", Bool),
        one(6, "enable_xla_sharding", Enum(&["DISALLOWED", "TENTATIVE", "ALLOWED"])),
        one(9, "unrestricted_layout", Bool),
        many(12, "is_bounded_dynamic_dim", Bool),
    ],
);

const SHARDING_KIND: Kind =
    Enum(&["REPLICATED", "MAXIMAL", "TUPLE", "OTHER", "MANUAL", "UNKNOWN", "UNREDUCED"]);

static SHARDING: Schema = partial(
    "OpSharding",
    &[
        one(1, "type", SHARDING_KIND),
        many(3, "tile_assignment_dimensions", Int64),
        many(4, "tile_assignment_devices", Int64),
        many(5, "tuple_shardings", Message(&SHARDING)),
        one(6, "replicate_on_last_tile_dim", Bool),
        many(8, "last_tile_dims", SHARDING_KIND),
        many(9, "iota_reshape_dims", Int64),
        many(10, "iota_transpose_perm", Int32),
    ],
);

static DEVICE_ASSIGNMENT: Schema = whole(
    "DeviceAssignmentProto",
    &[
        one(1, "replica_count", Int32),
        one(2, "computation_count", Int32),
        many(
            3,
            "computation_devices",
            Message(&whole("ComputationDevice", &[many(1, "replica_device_ids", Int64)])),
        ),
    ],
);

pub static SHAPE: Schema = whole(
    "TensorShapeProto",
    &[
        many(2, "dim", Message(&whole("Dim", &[one(1, "size", Int64), one(2, "name", Text)]))),
        one(3, "unknown_rank", Bool),
    ],
);

pub static TENSOR: Schema = whole(
    "TensorProto",
    &[
        one(1, "dtype", DataType),
        one(2, "tensor_shape", Message(&SHAPE)),
        one(3, "version_number", Int32),
        one(4, "tensor_content", Text),
        many(5, "float_val", Float),
        many(6, "double_val", Double),
        many(7, "int_val", Int32),
        many(8, "string_val", Text),
        many(9, "scomplex_val", Float),
        many(10, "int64_val", Int64),
        many(11, "bool_val", Bool),
        many(12, "dcomplex_val", Double),
        many(13, "half_val", Int32),
        many(14, "resource_handle_val", Message(&RESOURCE_HANDLE)),
        many(15, "variant_val", Message(&VARIANT)),
        many(16, "uint32_val", Uint32),
        many(17, "uint64_val", Uint64),
        one(18, "float8_val", Text),
    ],
);

static RESOURCE_HANDLE: Schema = whole(
    "ResourceHandleProto",
    &[
        one(1, "device", Text),
        one(2, "container", Text),
        one(3, "name", Text),
        one(4, "hash_code", Uint64),
        one(5, "maybe_type_name", Text),
        many(6, "dtypes_and_shapes", Message(&HANDLE_DATA)),
    ],
);

static HANDLE_DATA: Schema =
    whole("DtypeAndShape", &[one(1, "dtype", DataType), one(2, "shape", Message(&SHAPE))]);

static VARIANT: Schema = whole(
    "VariantTensorDataProto",
    &[one(1, "type_name", Text), one(2, "metadata", Text), many(3, "tensors", Message(&TENSOR))],
);

static LIBRARY: Schema = whole(
    "FunctionDefLibrary",
    &[
        many(1, "function", Message(&FUNCTION)),
        many(2, "gradient", Message(&GRADIENT)),
        many(3, "registered_gradients", Skipped),
    ],
);

static GRADIENT: Schema =
    whole("GradientDef", &[one(1, "function_name", Text), one(2, "gradient_func", Text)]);

static FUNCTION: Schema = whole(
    "FunctionDef",
    &[
        one(1, "signature", Message(&OP)),
        many(3, "node_def", Message(&NODE)),
        map!(4, "ret", Text, Text),
        map!(5, "attr", Text, Message(&ATTR_VALUE)),
        map!(6, "control_ret", Text, Text),
        map!(7, "arg_attr", Uint32, Message(&ARG_ATTRS)),
        map!(8, "resource_arg_unique_id", Uint32, Uint32),
    ],
);

static ARG_ATTRS: Schema = whole("ArgAttrs", &[map!(1, "attr", Text, Message(&ATTR_VALUE))]);

static OP: Schema = partial(
    "OpDef",
    &[
        one(1, "name", Text),
        many(2, "input_arg", Message(&ARG)),
        many(3, "output_arg", Message(&ARG)),
        one(17, "is_stateful", Bool),
        many(20, "control_output", Text),
    ],
);

static ARG: Schema = partial(
    "ArgDef",
    &[
        one(1, "name", Text),
        one(3, "type", DataType),
        one(4, "type_attr", Text),
        one(5, "number_attr", Text),
        one(6, "type_list_attr", Text),
        many(7, "handle_data", Message(&HANDLE_DATA)),
        one(16, "is_ref", Bool),
    ],
);

pub static SAVED_MODEL: Schema = whole(
    "SavedModel",
    &[one(1, "saved_model_schema_version", Int64), many(2, "meta_graphs", Message(&META_GRAPH))],
);

static META_GRAPH: Schema = whole(
    "MetaGraphDef",
    &[
        one(1, "meta_info_def", Message(&META_INFO)),
        one(2, "graph_def", Message(&GRAPH)),
        one(3, "saver_def", Message(&partial("SaverDef", &[one(3, "restore_op_name", Text)]))),
        map!(4, "collection_def", Text, Message(&COLLECTION)),
        map!(5, "signature_def", Text, Message(&SIGNATURE)),
        many(6, "asset_file_def", Message(&ASSET_FILE)),
        one(7, "object_graph_def", Skipped),
    ],
);

static META_INFO: Schema = partial(
    "MetaInfoDef",
    &[
        one(2, "stripped_op_list", Message(&whole("OpList", &[many(1, "op", Message(&OP))]))),
        many(4, "tags", Text),
    ],
);

static COLLECTION: Schema = partial(
    "CollectionDef",
    &[
        one(1, "node_list", Message(&whole("NodeList", &[many(1, "value", Text)]))),
        one(5, "any_list", Message(&whole("AnyList", &[many(1, "value", Message(&ANY))]))),
    ],
);

static ANY: Schema = partial(
    "Any",
    &[
        one(2, "value", Text),
        one(2, "[type.googleapis.com/tensorflow.AssetFileDef]", Message(&ASSET_FILE)),
    ],
);

static SIGNATURE: Schema = partial(
    "SignatureDef",
    &[
        map!(1, "inputs", Text, Message(&TENSOR_INFO)),
        map!(2, "outputs", Text, Message(&TENSOR_INFO)),
    ],
);

static TENSOR_INFO: Schema = partial(
    "TensorInfo",
    &[one(1, "name", Text), one(2, "dtype", DataType), one(3, "tensor_shape", Message(&SHAPE))],
);

static ASSET_FILE: Schema = whole(
    "AssetFileDef",
    &[one(1, "tensor_info", Message(&TENSOR_INFO)), one(2, "filename", Text)],
);

/// What a reference type adds to the number of the type that it refers to.
pub const REF_OFFSET: i32 = 100;

/// In the order of their numbers.
const DATA_TYPES: &str = "INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL \
    QINT8 QUINT8 QINT32 BFLOAT16 QINT16 QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 \
    UINT64 FLOAT8_E5M2 FLOAT8_E4M3FN FLOAT8_E4M3FNUZ FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 \
    INT2 UINT2 FLOAT4_E2M1FN";

/// The number of a type such as `DT_FLOAT` or `DT_INT32_REF`.
pub fn data_type_number(name: &str) -> Option<i32> {
    let name = name.strip_prefix("DT_")?;
    let (name, offset) = name.strip_suffix("_REF").map_or((name, 0), |name| (name, REF_OFFSET));
    Some(DATA_TYPES.split(' ').position(|known| known == name)? as i32 + offset)
}

pub fn data_type_name(number: i32) -> Option<String> {
    let (number, suffix) =
        if number > REF_OFFSET { (number - REF_OFFSET, "_REF") } else { (number, "") };
    Some(format!("DT_{}{suffix}", DATA_TYPES.split(' ').nth(usize::try_from(number).ok()?)?))
}

/// Runs of consecutive numbers, by the first of each.
const FULL_TYPE_IDS: [(i32, &str); 8] = [
    (0, "UNSET VAR ANY PRODUCT NAMED"),
    (20, "FOR_EACH"),
    (100, "CALLABLE"),
    (200, "BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 HALF FLOAT DOUBLE"),
    (212, "COMPLEX64 COMPLEX128 STRING BFLOAT16"),
    (1000, "TENSOR ARRAY OPTIONAL LITERAL ENCODED SHAPE_TENSOR"),
    (10102, "DATASET RAGGED ITERATOR"),
    (10202, "MUTEX_LOCK LEGACY_VARIANT"),
];

/// The number and name, without `TFT_`, of each kind of full type.
pub fn full_type_ids() -> impl Iterator<Item = (i32, &'static str)> {
    FULL_TYPE_IDS.iter().flat_map(|&(first, names)| (first..).zip(names.split(' ')))
}
