//! Reads one line of the op table. Columns are parted by `|` and their entries by spaces:
//!
//! ```text
//! line     = name | args | args | attrs | traits | inherent names | derived names
//! arg      = name : [&] (type or $type_attr or @type_list_attr) [* number_attr]
//! attr     = name : kind[[]] [: =default items] [: ?allowed items] [: >minimum]
//! item     = number, true, false, type, 'percent-encoded, * (unknown rank) or x2x-1 (a shape)
//! inherent = name [! if required]
//! ```

use super::{Arg, ArgType, AttrDef, AttrKind, DataType, Literal, Signature, Trait};

pub(super) fn signature(line: &'static str) -> Option<Signature> {
    let mut columns = line.split('|');
    let name = columns.next()?;
    let mut column = || columns.next().map(str::split_ascii_whitespace);
    let inputs = column()?.map(arg).collect::<Option<_>>()?;
    let outputs = column()?.map(arg).collect::<Option<_>>()?;
    let attrs = column()?.map(attr).collect::<Option<_>>()?;
    let traits =
        column()?.try_fold(0, |bits, name| Some(bits | 1 << Trait::from_name(name)? as u32))?;
    let stored = column()?;
    let required = stored.clone().filter_map(|name| name.strip_suffix('!')).collect();
    let inherent = stored.map(|name| name.trim_end_matches('!')).collect();
    let derived = column()?.collect();
    Some(Signature { name, inputs, outputs, attrs, inherent, required, derived, traits })
}

fn arg(text: &'static str) -> Option<Arg> {
    let (name, rest) = text.split_once(':')?;
    let is_ref = rest.starts_with('&');
    let mut parts = rest.trim_start_matches('&').split('*');
    let ty = parts.next()?;
    let ty = match ty.split_at_checked(1)? {
        ("$", attr) => ArgType::Attr(attr),
        ("@", attr) => ArgType::ListAttr(attr),
        _ => ArgType::Fixed(DataType::from_name(ty)?),
    };
    Some(Arg { name, ty, number_attr: parts.next(), is_ref })
}

fn attr(text: &'static str) -> Option<AttrDef> {
    let mut parts = text.split(':');
    let (name, kind) = (parts.next()?, parts.next()?);
    let is_list = kind.ends_with("[]");
    let kind = AttrKind::from_name(kind.trim_end_matches("[]"))?;
    let mut attr = AttrDef { name, kind, is_list, default: None, allowed: vec![], minimum: None };
    for part in parts {
        match part.split_at_checked(1)? {
            ("=", text) if is_list => attr.default = Some(Literal::List(items(kind, text)?)),
            ("=", text) => attr.default = Some(item(kind, text)?),
            ("?", text) => attr.allowed = items(kind, text)?,
            (_, text) => attr.minimum = Some(text.parse().ok()?),
        }
    }
    Some(attr)
}

fn items(kind: AttrKind, text: &str) -> Option<Vec<Literal>> {
    text.split_terminator(',').map(|text| item(kind, text)).collect()
}

fn item(kind: AttrKind, text: &str) -> Option<Literal> {
    Some(match kind {
        AttrKind::String => Literal::String(unquote(text)?),
        AttrKind::Int => Literal::Int(text.parse().ok()?),
        AttrKind::Float => Literal::Float(text.parse().ok()?),
        AttrKind::Bool => Literal::Bool(text.parse().ok()?),
        AttrKind::Type => Literal::Type(DataType::from_name(text)?),
        AttrKind::Shape if text == "*" => Literal::Shape(None),
        AttrKind::Shape => {
            let sizes = text.strip_prefix('x')?.split_terminator('x');
            Literal::Shape(Some(sizes.map(|size| size.parse().ok()).collect::<Option<_>>()?))
        }
        AttrKind::Tensor => Literal::Tensor(unquote(text)?),
        AttrKind::Func => Literal::Func(String::from_utf8(unquote(text)?).ok()?),
    })
}

fn unquote(text: &str) -> Option<Vec<u8>> {
    let mut pieces = text.strip_prefix('\'')?.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (hex, plain) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(plain.bytes());
    }
    Some(bytes)
}
