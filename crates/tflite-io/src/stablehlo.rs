//! StableHLO's ops as operators, following `data/stablehlo.txt`.

use std::sync::LazyLock;
use tfmill_hlo::attrs::{as_ints, as_keyword, enum_attr};
use tfmill_hlo_io::{Version, vhlo};
use tfmill_ir::{Attr, Attrs, Ir, Name, Op, Result, Tensor, bail, ensure, intern, require};
use tfmill_tfl::Release;
use tfmill_tflite_files::flex::Reader;
use tfmill_tflite_files::{Field, Options, OptionsTable};

use crate::flex;

/// A runtime that knows all of these operators.
pub const RELEASE: Release = [2, 17, 0];
/// Holds the bytes of a FlexBuffer that attributes would not keep exactly.
const ENCODED: Name = "tfl.encoded_attributes";

/// An enum's name in StableHLO, and its values in the file's order.
type Keywords = (Name, &'static [Name]);

const DIRECTIONS: Keywords = ("comparison_direction", &["EQ", "NE", "GE", "GT", "LE", "LT"]);
const COMPARISONS: Keywords =
    ("comparison_type", &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"]);
const PRECISIONS: Keywords = ("precision", &["DEFAULT", "HIGH", "HIGHEST"]);
const ALGORITHMS: Keywords = ("rng_algorithm", &["DEFAULT", "PHILOX", "THREE_FRY"]);

pub struct Builtin {
    pub code: i32,
    pub mnemonic: Name,
    has_kernel: bool,
    options: u8,
    /// The attribute and the kind of each slot.
    slots: Vec<(Name, Name)>,
}

static BUILTINS: LazyLock<Vec<Builtin>> = LazyLock::new(|| {
    let builtin = |line: Name| {
        let mut words = line.split(' ');
        Some(Builtin {
            code: words.next()?.parse().ok()?,
            mnemonic: words.next()?,
            has_kernel: words.next()? == "+",
            options: words.next()?.parse().ok()?,
            slots: words.filter_map(|slot| slot.split_once(':')).collect(),
        })
    };
    include_str!("../data/stablehlo.txt").lines().filter_map(builtin).collect()
});

/// Whether `op` is an operator that a file can hold, but that LiteRT cannot run. Ops in the region
/// of a StableHLO op only describe what its kernel is to do.
pub fn lacks_kernel(ir: &Ir, op: Op) -> bool {
    let is_body = ir.parent(op).is_some_and(|parent| Builtin::of(ir, parent).is_some());
    !is_body && Builtin::of(ir, op).is_some_and(|builtin| !builtin.has_kernel)
}

impl Builtin {
    pub fn with_code(code: i32) -> Option<&'static Builtin> {
        BUILTINS.iter().find(|it| it.code == code)
    }

    pub fn of(ir: &Ir, op: Op) -> Option<&'static Builtin> {
        let mnemonic = ir.name(op).strip_prefix("stablehlo.")?;
        BUILTINS.iter().find(|it| it.mnemonic == mnemonic)
    }

    fn table(&self, fields: Vec<Field>) -> Option<Options> {
        let fields = (0..).zip(fields).collect();
        (self.options != 0).then_some(Options { table: OptionsTable::Second(self.options), fields })
    }

    /// Tells the reader what to read.
    pub fn layout(&self) -> Option<Options> {
        let empty = |&(_, kind): &(Name, Name)| match kind {
            "bool" | "algorithm" | "format" => Field::I8(0),
            "int" => Field::I64(0),
            "ints" | "pairs" => Field::I64s(Vec::new()),
            "text" => Field::String(String::new()),
            "bools" | "map" | "others" => Field::Bytes(Vec::new()),
            "precisions" | "callees" | "regions" => Field::I32s(Vec::new()),
            _ => Field::I32(0),
        };
        self.table(self.slots.iter().map(empty).collect())
    }

    /// `regions` has the subgraph of each of the op's regions; `callee` finds a function's.
    pub fn encode(
        &self,
        ir: &Ir,
        op: Op,
        regions: &[i32],
        callee: &dyn Fn(&Attr) -> Option<i32>,
    ) -> Result<Option<Options>> {
        let (versioned, mut attrs) = vhlo::downgrade(ir, op, Version::NEWEST)?;
        ensure!(versioned.name.ends_with("_v1"), "has batching axes, which a .tflite file lacks");
        let unfit = |name| format!("has a '{name}' that a .tflite file cannot hold");
        for &name in
            versioned.attrs.iter().filter(|&&it| self.slots.iter().all(|slot| slot.0 != it))
        {
            let is_default = |value: Attr| vhlo::is_default(self.mnemonic, name, &value);
            ensure!(attrs.remove(name).is_none_or(is_default), "{}", unfit(name));
        }
        let (encoded, mut regions) = (attrs.remove(ENCODED), regions.iter().copied());
        let mut fields = Vec::new();
        for &(name, kind) in &self.slots {
            let field = match (kind, &encoded) {
                ("region", _) => regions.next().map(Field::I32),
                ("regions", _) => Some(Field::I32s(regions.by_ref().collect())),
                ("format", _) => Some(Field::I8(0)),
                ("map" | "others", Some(Attr::Str(bytes))) => Some(Field::Bytes(bytes.to_vec())),
                ("others", _) => field("map", &attrs.clone().into(), callee),
                _ => attrs.remove(name).and_then(|attr| field(kind, &attr, callee)),
            };
            fields.push(field.ok_or_else(|| unfit(if name.is_empty() { kind } else { name }))?);
        }
        Ok(self.table(fields))
    }

    /// The op's attributes, and the subgraphs of its regions.
    pub fn decode(
        &self,
        options: Option<&Options>,
        callee: &dyn Fn(i32) -> Option<Name>,
    ) -> Result<(Attrs, Vec<i32>)> {
        let fields = options.map_or(&[][..], |options| &options.fields);
        ensure!(fields.len() == self.slots.len(), "lacks its options");
        let (mut attrs, mut regions) = (Attrs::new(), Vec::new());
        for (&(name, kind), (_, field)) in self.slots.iter().zip(fields) {
            match (kind, field) {
                ("format", _) => {}
                ("region", &Field::I32(index)) => regions.push(index),
                ("regions", Field::I32s(indices)) => regions.extend(indices),
                ("map" | "others", Field::Bytes(bytes)) => {
                    match Reader::root(bytes).and_then(Reader::decode).map(flex::attr) {
                        Some(map @ Attr::Dict(_)) if kind == "map" => drop(attrs.set(name, map)),
                        Some(Attr::Dict(map)) => {
                            map.iter().for_each(|(key, value)| drop(attrs.set(key, value.clone())));
                        }
                        _ if bytes.is_empty() => {}
                        _ => drop(attrs.set(ENCODED, Attr::Str(bytes.clone().into()))),
                    }
                }
                // An absent list stands for its default.
                ("pairs", Field::I64s(list)) if list.is_empty() => {}
                _ => {
                    let Some(attr) = attribute(kind, field, callee) else {
                        bail!("has an unknown value for the option '{name}'")
                    };
                    attrs.set(name, attr);
                }
            }
        }
        let versioned = vhlo::lookup(&format!("{}_v1", self.mnemonic)).ok_or("is unknown")?;
        Ok((vhlo::upgrade(versioned, attrs)?, regions))
    }

    pub fn op_name(&self) -> Name {
        intern(&format!("stablehlo.{}", self.mnemonic))
    }
}

fn field(kind: &str, attr: &Attr, callee: &dyn Fn(&Attr) -> Option<i32>) -> Option<Field> {
    let number = |(_, values): Keywords, attr: &Attr| {
        Some(values.iter().position(|&it| Some(it) == as_keyword(attr))? as i32)
    };
    let each = |item: &dyn Fn(&Attr) -> Option<i32>| {
        attr.as_array()?.iter().map(item).collect::<Option<_>>().map(Field::I32s)
    };
    Some(match kind {
        "bool" => Field::I8(attr.get::<bool>()?.into()),
        "bools" => Field::Bytes(as_ints(attr)?.into_iter().map(|it| u8::from(it != 0)).collect()),
        "i32" => Field::I32(attr.get()?),
        "int" => Field::I64(attr.get()?),
        "ints" | "pairs" => Field::I64s(as_ints(attr)?),
        "text" => Field::String(attr.as_str()?.into()),
        "direction" => Field::I32(number(DIRECTIONS, attr)?),
        "comparison" => Field::I32(number(COMPARISONS, attr)?),
        "algorithm" => Field::I8(number(ALGORITHMS, attr)? as i8),
        "precisions" => each(&|item| number(PRECISIONS, item))?,
        "callee" => Field::I32(callee(attr)?),
        "callees" => each(callee)?,
        _ => Field::Bytes(flex::value(attr)?.encode()),
    })
}

fn attribute(kind: &str, field: &Field, callee: &dyn Fn(i32) -> Option<Name>) -> Option<Attr> {
    let keyword = |(name, values): Keywords, number: i32| {
        Some(enum_attr("stablehlo", name, values.get(usize::try_from(number).ok()?)?))
    };
    let item = |number: i32| match kind {
        "direction" => keyword(DIRECTIONS, number),
        "comparison" => keyword(COMPARISONS, number),
        "algorithm" => keyword(ALGORITHMS, number),
        "precisions" => keyword(PRECISIONS, number),
        "callee" | "callees" => callee(number).map(Attr::from),
        "bool" => Some((number != 0).into()),
        _ => Some(number.into()),
    };
    Some(match field {
        Field::I8(number) => item((*number).into())?,
        Field::I32(number) => item(*number)?,
        Field::I32s(numbers) => {
            numbers.iter().map(|&it| item(it)).collect::<Option<Vec<_>>>()?.into()
        }
        Field::I64(number) => (*number).into(),
        Field::I64s(list) if kind == "pairs" => {
            require!(list.len().is_multiple_of(2));
            Tensor::from_vec(&[list.len() / 2, 2], list.clone()).into()
        }
        Field::I64s(list) => Tensor::vector(list.clone()).into(),
        Field::Bytes(flags) => Tensor::vector(flags.iter().map(|&it| it != 0).collect()).into(),
        Field::String(text) => text.as_str().into(),
        Field::F32(_) | Field::F32s(_) => return None,
    })
}
