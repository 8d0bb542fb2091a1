//! The attribute types of the dialect.

use std::fmt::Write;

use tfmill_ir::{Attr, Bytes, FromAttr, keywords, require};

/// The attribute that holds an op's [`Activation`].
pub const ACTIVATION: tfmill_ir::Name = "fused_activation_function";

/// The attribute that holds the [`Padding`] of a convolution or a pool.
pub const PADDING: tfmill_ir::Name = "padding";
/// The attribute by which a reduction leaves its axes in place, at size 1.
pub const KEEP_DIMS: tfmill_ir::Name = "keep_dims";

// Variants stand in the order of their numbers in a file.
keywords! {
    pub enum Activation {
        None = "NONE",
        Relu = "RELU",
        ReluN1To1 = "RELU_N1_TO_1",
        Relu6 = "RELU6",
        Tanh = "TANH",
        SignBit = "SIGN_BIT",
    }

    pub enum Padding { Same = "SAME", Valid = "VALID" }

    pub enum WeightsFormat { Default = "DEFAULT", Shuffled4x16Int8 = "SHUFFLED4x16INT8" }
}

impl Activation {
    /// The range that the activation clamps to, if that is all it does.
    pub fn bounds(self) -> Option<(f64, f64)> {
        match self {
            Self::None => Some((f64::NEG_INFINITY, f64::INFINITY)),
            Self::Relu => Some((0.0, f64::INFINITY)),
            Self::ReluN1To1 => Some((-1.0, 1.0)),
            Self::Relu6 => Some((0.0, 6.0)),
            Self::Tanh | Self::SignBit => None,
        }
    }
}

/// What follows `#tfl<mnemonic` in an attribute's text.
fn dialect_body<'a>(attr: &'a Attr, mnemonic: &str) -> Option<&'a str> {
    let Attr::Opaque(text, _) = attr else { return None };
    let inside = text.strip_prefix("#tfl<")?.strip_suffix('>')?;
    Some(inside.trim().strip_prefix(mnemonic)?.trim())
}

fn opaque(text: String) -> Attr {
    Attr::Opaque(text.into(), None)
}

/// Declares enums that are written `#tfl<mnemonic KEYWORD>`.
macro_rules! dialect_enums {
    ($(pub enum $name:ident as $mnemonic:literal { $($variant:ident = $text:literal),* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant),* }

        impl tfmill_ir::Keyword for $name {
            const ALL: &'static [Self] = &[$(Self::$variant),*];
            fn keyword(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }
        }
        impl FromAttr for $name {
            fn from_attr(attr: &Attr) -> Option<Self> {
                tfmill_ir::Keyword::parse(dialect_body(attr, $mnemonic)?)
            }
        }
        impl From<$name> for Attr {
            fn from(value: $name) -> Attr {
                opaque(format!("#tfl<{} {}>", $mnemonic, tfmill_ir::Keyword::keyword(value)))
            }
        }
    )*};
}

dialect_enums! {
    pub enum MirrorMode as "mirror_pad_attr" { Reflect = "REFLECT", Symmetric = "SYMMETRIC" }
    pub enum LstmKernel as "lstm_kernel_type_attr" { Full = "FULL", Basic = "BASIC" }
}

/// `#tfl<const_bytes : "0x01AB">`: the options of a custom operator.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConstBytes(pub Bytes);

impl FromAttr for ConstBytes {
    fn from_attr(attr: &Attr) -> Option<Self> {
        let quoted = dialect_body(attr, "const_bytes")?.strip_prefix(':')?.trim();
        let text = quoted.strip_prefix('"')?.strip_suffix('"')?;
        let Some(hex) = text.strip_prefix("0x") else {
            return (!text.contains('\\')).then(|| Self(Bytes::copy_from_slice(text.as_bytes())));
        };
        require!(hex.len() % 2 == 0);
        let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
        (0..hex.len()).step_by(2).map(byte).collect::<Option<Bytes>>().map(Self)
    }
}

impl From<ConstBytes> for Attr {
    fn from(ConstBytes(bytes): ConstBytes) -> Attr {
        let mut hex = String::with_capacity(2 * bytes.len());
        for byte in bytes {
            let _ = write!(hex, "{byte:02X}");
        }
        opaque(format!("#tfl<const_bytes : \"0x{hex}\">"))
    }
}

/// `#tfl.sparsity_parameter<...>`: how the elements of a sparse constant are stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sparsity {
    pub traversal_order: Vec<i32>,
    pub block_map: Vec<i32>,
    pub dimensions: Vec<SparseDimension>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SparseDimension {
    Dense { size: i32 },
    Compressed { segments: Vec<i32>, indices: Vec<i32> },
}

/// The text after `key =`.
fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    Some(text.split_once(key)?.1.trim_start().strip_prefix('=')?.trim_start())
}

fn list_field(text: &str, key: &str) -> Option<Vec<i32>> {
    let items = field(text, key)?.strip_prefix('[')?.split_once(']')?.0.split(',').map(str::trim);
    items.filter(|item| !item.is_empty()).map(|item| item.parse().ok()).collect()
}

impl FromAttr for Sparsity {
    fn from_attr(attr: &Attr) -> Option<Self> {
        let Attr::Opaque(text, _) = attr else { return None };
        let text = text.strip_prefix("#tfl.sparsity_parameter<")?;
        let dimension = |text: &str| {
            Some(if field(text, "format")?.starts_with("DENSE") {
                let size = field(text, "dense_size")?.split([',', '>']).next()?;
                SparseDimension::Dense { size: size.trim().parse().ok()? }
            } else {
                let segments = list_field(text, "segments")?;
                SparseDimension::Compressed { segments, indices: list_field(text, "indices")? }
            })
        };
        let dimensions = field(text, "dim_metadata")?.split('<').skip(1).map(dimension);
        Some(Self {
            traversal_order: list_field(text, "traversal_order")?,
            block_map: list_field(text, "block_map")?,
            dimensions: dimensions.collect::<Option<_>>()?,
        })
    }
}

impl From<Sparsity> for Attr {
    fn from(Sparsity { traversal_order, block_map, dimensions }: Sparsity) -> Attr {
        let dimension = |dimension| {
            let (format, size, segments, indices) = match dimension {
                SparseDimension::Dense { size } => ("DENSE", size, vec![], vec![]),
                SparseDimension::Compressed { segments, indices } => {
                    ("SPARSE_CSR", 0, segments, indices)
                }
            };
            format!(
                "<format = {format}, dense_size = {size}, segments = {segments:?}, \
                 indices = {indices:?}>"
            )
        };
        let dimensions = dimensions.into_iter().map(dimension).collect::<Vec<_>>().join(", ");
        opaque(format!(
            "#tfl.sparsity_parameter<traversal_order = {traversal_order:?}, \
             block_map = {block_map:?}, dim_metadata = {dimensions}>"
        ))
    }
}
