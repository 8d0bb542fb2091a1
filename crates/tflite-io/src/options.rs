//! The attributes of an op, and the options table of its operator.

use tfmill_ir::{Attr, Attrs, Ir, Op, Result};
use tfmill_tfl::options::{Encoding, Implied, Slot};
use tfmill_tfl::{Spec, builtins};
use tfmill_tflite_files::{Field, Options, OptionsTable};

use crate::code;
use crate::stablehlo::Builtin;
use crate::tensor_type::{element_number, element_of};

fn table(spec: &Spec, fields: Vec<(u16, Field)>) -> Option<Options> {
    (spec.options != 0).then_some(Options { table: OptionsTable::First(spec.options), fields })
}

fn field(encoding: Encoding, attr: &Attr) -> Option<Field> {
    Some(match encoding {
        Encoding::Bool => Field::I8(attr.get::<bool>()?.into()),
        Encoding::I32 => Field::I32(attr.get()?),
        Encoding::I64 => Field::I64(attr.get()?),
        Encoding::F32 => Field::F32(attr.get()?),
        Encoding::String => Field::String(attr.get()?),
        Encoding::Ints => Field::I32s(attr.get()?),
        Encoding::Floats => Field::F32s(attr.get()?),
        Encoding::ElementType => Field::I8(element_number(attr.get()?).ok()?),
        Encoding::Enum { encode, .. } => Field::I8(encode(attr)?),
    })
}

fn attribute(encoding: Encoding, field: &Field) -> Option<Attr> {
    Some(match (encoding, field) {
        (Encoding::Enum { decode, .. }, Field::I8(number)) => decode(*number)?,
        (Encoding::ElementType, Field::I8(number)) => element_of(*number).ok()?.into(),
        (_, Field::I8(flag)) => (*flag != 0).into(),
        (_, Field::I32(value)) => (*value).into(),
        (_, Field::I64(value)) => (*value).into(),
        (_, Field::F32(value)) => (*value).into(),
        (_, Field::String(value)) => value.as_str().into(),
        (_, Field::I32s(values)) => {
            values.iter().copied().map(i64::from).collect::<Vec<_>>().into()
        }
        (_, Field::F32s(values)) => values.clone().into(),
        (_, Field::Bytes(_) | Field::I64s(_)) => return None,
    })
}

/// What a slot holds when a file leaves it out.
fn absent(slot: &Slot) -> Field {
    let zero = match slot.encoding {
        Encoding::Enum { .. } | Encoding::ElementType => return Field::I8(0),
        Encoding::Bool => Field::I8(0),
        Encoding::I32 => Field::I32(0),
        Encoding::I64 => Field::I64(0),
        Encoding::F32 => Field::F32(0.0),
        Encoding::String => Field::String(String::new()),
        Encoding::Ints => Field::I32s(Vec::new()),
        Encoding::Floats => Field::F32s(Vec::new()),
    };
    (slot.default)().and_then(|default| field(slot.encoding, &default)).unwrap_or(zero)
}

pub fn encode(ir: &Ir, op: Op, spec: &Spec) -> Result<Option<Options>> {
    let mut fields = Vec::new();
    for slot in spec.slots {
        let Some(attr) = ir.attrs(op).get(slot.attr).cloned().or_else(slot.default) else {
            continue;
        };
        let unfit = || format!("has {attr} as '{}', which a .tflite file cannot hold", slot.attr);
        fields.push((slot.index, field(slot.encoding, &attr).ok_or_else(unfit)?));
    }
    if let Some(Implied { slot, value, .. }) = spec.implied {
        let attr = ir.attrs(op).get(slot.attr).cloned().or_else(|| value(ir, op));
        fields.extend(attr.and_then(|attr| Some((slot.index, field(slot.encoding, &attr)?))));
    }
    if let Some((slot, result)) = spec.type_option
        && let Some(&result) = ir.results(op).get(result)
    {
        fields.push((slot, Field::I8(element_number(ir.ty(result))?)));
    }
    Ok(table(spec, fields))
}

/// The options of a control-flow operator, which are the indices of its subgraphs.
pub fn of_subgraphs(builtin: i32, subgraphs: &[usize]) -> Option<Options> {
    let fields = (0..).zip(subgraphs).map(|(slot, &index)| (slot, Field::I32(index as i32)));
    table(builtins(builtin).next()?.1, fields.collect())
}

/// Tells the reader what to read.
pub fn layout(builtin: i32) -> Option<Options> {
    match builtin {
        code::IF | code::WHILE => of_subgraphs(builtin, &[0, 0]),
        code::CALL_ONCE => of_subgraphs(builtin, &[0]),
        _ if let Some(op) = Builtin::with_code(builtin) => op.layout(),
        _ => {
            let (_, spec) = builtins(builtin).next()?;
            let slots = spec.slots.iter().chain(spec.implied.as_ref().map(|it| &it.slot));
            table(spec, slots.map(|slot| (slot.index, absent(slot))).collect())
        }
    }
}

fn read(slot: &Slot, options: Option<&Options>) -> Result<Attr> {
    let fields = options.map_or(&[][..], |options| &options.fields);
    let stored = fields.iter().find(|(index, _)| *index == slot.index);
    let field = stored.map_or_else(|| absent(slot), |(_, field)| field.clone());
    let unknown = || format!("has an unknown value for the option '{}'", slot.attr).into();
    attribute(slot.encoding, &field).ok_or_else(unknown)
}

pub fn decode(spec: &Spec, options: Option<&Options>) -> Result<Attrs> {
    spec.slots.iter().map(|slot| Ok((slot.attr, read(slot, options)?))).collect()
}

/// Gives `op` its implied option as an attribute, if we would write one of another meaning.
pub fn keep_implied(ir: &mut Ir, op: Op, options: Option<&Options>) -> Result {
    let implied = Spec::of(ir, op).and_then(|spec| spec.implied);
    if let Some(Implied { slot, value, .. }) = implied.filter(|it| (it.matters)(ir, op)) {
        let stated = read(&slot, options).map_err(|fault| fault.or_at(ir, op))?;
        if value(ir, op).or_else(slot.default).as_ref() != Some(&stated) {
            ir.set_attr(op, slot.attr, stated);
        }
    }
    Ok(())
}
