//! The signatures of TensorFlow's ops, and how MLIR treats each.
//!
//! The facts are in `data/ops.txt`, which `scripts/generate_tf_ops.py` writes. A line is parsed
//! when its op is first asked for, so a run pays only for the ops that it meets.

mod parse;

use std::sync::{LazyLock, RwLock};

use rustc_hash::FxHashMap;

static TABLE: &str = include_str!("../data/ops.txt");

/// The signature of the op `name` (without `tf.`), if TensorFlow or its MLIR dialect has one.
pub fn lookup(name: &str) -> Option<&'static Signature> {
    static PARSED: LazyLock<RwLock<FxHashMap<&str, &Signature>>> = LazyLock::new(RwLock::default);
    if let Some(signature) = PARSED.read().ok()?.get(name) {
        return Some(signature);
    }
    let signature = parse::signature(find_line(name)?)?;
    let mut parsed = PARSED.write().ok()?;
    Some(parsed.entry(signature.name).or_insert_with(|| Box::leak(Box::new(signature))))
}

/// The names of all ops, sorted.
pub fn names() -> impl Iterator<Item = &'static str> {
    TABLE.lines().map(name_of)
}

fn name_of(line: &str) -> &str {
    line.split_once('|').map_or(line, |(name, _)| name)
}

/// Bisects the table by bytes, which spares an index of its lines.
fn find_line(name: &str) -> Option<&'static str> {
    let mut lines = TABLE;
    while !lines.is_empty() {
        let start = lines[..lines.len() / 2].rfind('\n').map_or(0, |newline| newline + 1);
        let (line, after) = lines[start..].split_once('\n')?;
        match name.cmp(name_of(line)) {
            std::cmp::Ordering::Less => lines = &lines[..start],
            std::cmp::Ordering::Equal => return Some(line),
            std::cmp::Ordering::Greater => lines = after,
        }
    }
    None
}

#[derive(Debug)]
pub struct Signature {
    pub name: &'static str,
    /// Empty, like `outputs` and `attrs`, unless the op is [`Trait::Registered`].
    pub inputs: Vec<Arg>,
    pub outputs: Vec<Arg>,
    pub attrs: Vec<AttrDef>,
    /// The attributes that MLIR prints in `<{}>`, sorted.
    pub inherent: Vec<&'static str>,
    /// Those of `inherent` that MLIR's verifier insists on.
    pub required: Vec<&'static str>,
    /// The attributes that MLIR reads off operand and result types, and does not store.
    pub derived: Vec<&'static str>,
    traits: u32,
}

impl Signature {
    pub fn has(&self, property: Trait) -> bool {
        self.traits & (1 << property as u32) != 0
    }

    pub fn attr(&self, name: &str) -> Option<&AttrDef> {
        self.attrs.iter().find(|attr| attr.name == name)
    }
}

/// A named input or output, which may stand for a list of tensors.
#[derive(Clone, Copy, Debug)]
pub struct Arg {
    pub name: &'static str,
    pub ty: ArgType,
    /// The integer attribute that tells how many tensors of the one type there are.
    pub number_attr: Option<&'static str>,
    /// Whether it is a TensorFlow 1 reference.
    pub is_ref: bool,
}

impl Arg {
    pub fn is_list(&self) -> bool {
        self.number_attr.is_some() || matches!(self.ty, ArgType::ListAttr(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ArgType {
    Fixed(DataType),
    /// The value of this `type` attribute.
    Attr(&'static str),
    /// One tensor for each entry of this `list(type)` attribute.
    ListAttr(&'static str),
}

#[derive(Debug)]
pub struct AttrDef {
    pub name: &'static str,
    /// For a list, the kind of its entries.
    pub kind: AttrKind,
    pub is_list: bool,
    pub default: Option<Literal>,
    /// The only values (or entries) allowed; empty if any is.
    pub allowed: Vec<Literal>,
    /// The least value of an integer, or the least length of a list.
    pub minimum: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    String(Vec<u8>),
    Int(i64),
    Float(f32),
    Bool(bool),
    Type(DataType),
    /// `None` is an unknown rank, and -1 an unknown size.
    Shape(Option<Vec<i64>>),
    /// A serialized `TensorProto`.
    Tensor(Vec<u8>),
    Func(String),
    List(Vec<Literal>),
}

/// Declares an enum whose variants have a spelling in the table.
macro_rules! spelled {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The variant of this name, in any case and with any underscores.
            pub fn from_name(name: &str) -> Option<Self> {
                let letters = || name.bytes().filter(|&b| b != b'_').map(|b| b.to_ascii_lowercase());
                let names = [$(stringify!($variant)),*];
                let same = |n: &&str| n.bytes().map(|b| b.to_ascii_lowercase()).eq(letters());
                Some(Self::ALL[names.iter().position(same)?])
            }
        }
    };
}

spelled! {
    AttrKind { String, Int, Float, Bool, Type, Shape, Tensor, Func, }
}

spelled! {
    /// TensorFlow's element types. `as i32` gives the number that files hold.
    DataType {
        Invalid, Float, Double, Int32, Uint8, Int16, Int8, String, Complex64, Int64, Bool, Qint8,
        Quint8, Qint32, Bfloat16, Qint16, Quint16, Uint16, Complex128, Half, Resource, Variant,
        Uint32, Uint64, Float8E5m2, Float8E4m3fn, Float8E4m3fnuz, Float8E4m3b11fnuz,
        Float8E5m2fnuz, Int4, Uint4, Int2, Uint2, Float4E2m1fn,
    }
}

spelled! {
    Trait {
        /// TensorFlow's op registry has it. Other ops exist only in MLIR.
        Registered,
        /// Stateful, says the registry.
        Stateful,
        /// Commutative, says the registry.
        Commutative,
        /// MLIR defines it. The traits below are MLIR's, so only such ops have them.
        Mlir,
        /// It has no effects and may be speculated.
        Pure,
        /// It is not `Pure`, but MLIR knows its effects. With neither trait it may do anything.
        DeclaresEffects,
        /// Canonicalization moves its constant operands to the right.
        MlirCommutative,
        /// f(f(x)) = f(x).
        Idempotent,
        /// f(f(x)) = x.
        Involution,
        /// All operands and results have compatible types, references aside.
        SameType,
        SameShape,
        SameElementType,
        /// The result's shape is that of the operands, broadcast.
        Broadcastable,
        CwiseUnary,
        CwiseBinary,
        LayoutAgnostic,
        NoConstantFold,
        CannotDuplicate,
        /// Each op makes a resource that aliases no other.
        UniqueResourceAllocation,
        /// It has the inherent attribute `operandSegmentSizes`.
        OperandSegments,
        /// It has the inherent attribute `resultSegmentSizes`.
        ResultSegments,
        /// Its results are printed under names, not numbers.
        NamesResults,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_found_and_parses() {
        for name in names() {
            assert_eq!(lookup(name).map(|signature| signature.name), Some(name));
        }
        assert!(["", "Add|", "Conv2", "zzz"].iter().all(|name| lookup(name).is_none()));
    }

    #[test]
    fn conv2d_reads_as_registered() {
        let conv = lookup("Conv2D").unwrap();
        assert_eq!(conv.inputs[1].ty, ArgType::Attr("T"));
        let ones = Literal::List(vec![Literal::Int(1); 4]);
        assert_eq!(conv.attr("dilations").unwrap().default, Some(ones));
        assert_eq!(conv.attr("padding").unwrap().allowed[0], Literal::String(b"SAME".into()));
        assert_eq!(
            (&conv.required[..], &conv.derived[..]),
            (&["padding", "strides"][..], &["T"][..])
        );
        assert!(conv.has(Trait::Pure) && !conv.has(Trait::Stateful));
        assert_eq!(lookup("Split").unwrap().outputs[0].number_attr, Some("num_split"));
        assert_eq!((DataType::Half as i32, DataType::Uint4 as i32), (19, 30));
    }
}
