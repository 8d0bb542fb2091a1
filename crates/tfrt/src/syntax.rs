//! The custom forms of the runtime's ops, each as a list of pieces.

use tfmill_ir::display::{Bare, List};
use tfmill_ir::{Attr, Bytes, Name, Op, OpState, Result, Type, Value, require};
use tfmill_text::{Parser, Printer};

/// The type of an operand or a result that the text does not spell.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Allocator,
    Bool,
    Chain,
    Device,
    Handle,
    Handler,
    Index,
    Tensor,
    TensorType,
}

impl Kind {
    pub fn ty(self) -> Type {
        let name = match self {
            Kind::Allocator => "tfrt_fallback.tf_allocator",
            Kind::Bool => return Type::BOOL,
            Kind::Chain => "tfrt.chain",
            Kind::Device => "tfrt.device",
            Kind::Index => return Type::I32,
            Kind::TensorType => "tfrt.tensor_type",
            Kind::Handle => "corert.tensorhandle",
            Kind::Handler => "corert.ophandler",
            Kind::Tensor => "tfrt_fallback.tf_tensor",
        };
        Type::dialect(name, &[])
    }
}

pub(crate) enum Piece {
    /// `%a, %b`
    Operands(&'static [Kind]),
    /// `(%a, %b)`
    Enclosed(&'static [Kind]),
    /// An attribute by itself.
    Literal(Name),
    /// `word(attribute)`
    Keyed(Name, Name),
    /// `"tf.Op"(%a) {attributes} {functions}`, with all the remaining operands.
    Kernel(Kind),
    /// `(%a, %b)`, for all the remaining operands.
    Rest(Kind),
    /// `: 2`, for all the remaining results, unless there are none.
    Count(Kind),
    /// Results that the text does not mention.
    Gives(&'static [Kind]),
    /// `{...}` with the remaining attributes.
    Dict,
    /// `%a {...} : (types) -> types` with all the remaining operands, in parentheses if `true`.
    Typed(bool),
    /// As `Typed(true)`, with `name(attribute)` after the operands.
    TypedWith(Name),
    /// `%a, %b : type, type`
    Listed,
}

macro_rules! form {
    ($($piece:expr),*) => {
        tfmill_text::Syntax {
            parse: |parser, state| $crate::syntax::parse(&[$($piece),*], parser, state),
            print: |printer, op| $crate::syntax::print(&[$($piece),*], printer, op),
        }
    };
}
pub(crate) use form;

/// A kernel's own attributes and functions, each as a list of `[name, value]`.
pub(crate) const KERNEL_ATTRS: [Name; 2] = ["op_attrs", "op_func_attrs"];

/// Bounds the results that a few characters of text can ask for.
const MAX_RESULTS: usize = u16::MAX as usize;

pub(crate) fn parse(pieces: &[Piece], parser: &mut Parser, state: &mut OpState) -> Result {
    let mut results = Vec::new();
    for piece in pieces {
        match *piece {
            Piece::Operands(kinds) => state.operands.extend(operands(parser, kinds)?),
            Piece::Enclosed(kinds) => {
                parser.expect("(")?;
                state.operands.extend(operands(parser, kinds)?);
                parser.expect(")")?;
            }
            Piece::Literal(name) => _ = state.attrs.set(name, parser.attr()?),
            Piece::Keyed(word, name) => _ = state.attrs.set(name, keyed(parser, word)?),
            Piece::Kernel(kind) => {
                state.attrs.set("op_name", Bytes::from(parser.string()?));
                for used in parser.delimited("(", ")", Parser::value_ref)? {
                    state.operands.push(parser.resolve(used, kind.ty())?);
                }
                for name in KERNEL_ATTRS {
                    let pairs = if parser.sees("{") {
                        parser.delimited("{", "}", pair)?
                    } else {
                        Vec::new()
                    };
                    state.attrs.set(name, pairs);
                }
            }
            Piece::Rest(kind) => {
                for used in parser.delimited("(", ")", Parser::value_ref)? {
                    state.operands.push(parser.resolve(used, kind.ty())?);
                }
            }
            Piece::Count(kind) => {
                let count: usize = if parser.eat(":") { parser.integer()? } else { 0 };
                if count > MAX_RESULTS {
                    return Err(parser.error("asks for too many results"));
                }
                results.extend(vec![kind.ty(); count]);
            }
            Piece::Gives(kinds) => results.extend(kinds.iter().map(|kind| kind.ty())),
            Piece::Dict => state.attrs.extend(parser.optional_attr_dict()?),
            Piece::Typed(_) | Piece::TypedWith(_) => {
                let used = match piece {
                    Piece::Typed(false) => parser.value_refs()?,
                    _ => parser.delimited("(", ")", Parser::value_ref)?,
                };
                if let Piece::TypedWith(name) = *piece {
                    state.attrs.set(name, keyed(parser, name)?);
                }
                state.attrs.extend(parser.optional_attr_dict()?);
                parser.expect(":")?;
                let (inputs, outputs) = parser.function_type()?;
                state.operands.extend(parser.resolve_all(&used, &inputs)?);
                results.extend(outputs);
            }
            Piece::Listed => state.operands.extend(parser.typed_values()?),
        }
    }
    state.results = Some(results);
    Ok(())
}

fn keyed(parser: &mut Parser, word: Name) -> Result<Attr> {
    parser.expect(word)?;
    parser.expect("(")?;
    let attr = parser.attr()?;
    parser.expect(")")?;
    Ok(attr)
}

fn operands(parser: &mut Parser, kinds: &[Kind]) -> Result<Vec<Value>> {
    let used = parser.value_refs()?;
    parser.resolve_all(&used, &kinds.iter().map(|kind| kind.ty()).collect::<Vec<_>>())
}

fn pair(parser: &mut Parser) -> Result<Attr> {
    let name: Attr = if parser.sees("\"") {
        Bytes::from(parser.string()?).into()
    } else {
        parser.word()?.into()
    };
    let value = if parser.eat("=") { parser.attr()? } else { Attr::Unit };
    Ok(vec![name, value].into())
}

/// The entries of one of [`KERNEL_ATTRS`], unless one is malformed.
pub(crate) fn pairs(list: &Attr) -> Option<Vec<(&str, &Attr)>> {
    let entries = list.as_array()?.iter();
    entries
        .map(|entry| {
            if let [name, value] = entry.as_array()? { Some((name.as_str()?, value)) } else { None }
        })
        .collect()
}

pub(crate) fn print(pieces: &[Piece], printer: &mut Printer, op: Op) -> Option<()> {
    let ir = printer.ir;
    let (mut operands, mut results) = (ir.operands(op), ir.results(op));
    let take = |values: &mut &'_ [Value], kinds: &[Kind]| {
        let (taken, rest) = values.split_at_checked(kinds.len())?;
        *values = rest;
        taken
            .iter()
            .zip(kinds)
            .all(|(&value, kind)| ir.ty(value) == kind.ty())
            .then(|| taken.to_vec())
    };
    let (mut spelled, mut has_dict) = (Vec::new(), false);
    for piece in pieces {
        match *piece {
            Piece::Operands(kinds) => _ = printer.text(" ").values(&take(&mut operands, kinds)?),
            Piece::Enclosed(kinds) => {
                _ = printer.text("(").values(&take(&mut operands, kinds)?).text(")")
            }
            Piece::Literal(name) => {
                printer.text(" ").attr(ir.attr(op, name)?);
                spelled.push(name);
            }
            Piece::Keyed(word, name) => {
                match ir.attr(op, name)? {
                    Attr::Int(number, _) => write!(printer, " {word}({number})"),
                    other => write!(printer, " {word}({other})"),
                };
                spelled.push(name);
            }
            Piece::Kernel(kind) => {
                let kinds = vec![kind; operands.len()];
                printer.text(" ").attr(ir.attr(op, "op_name")?);
                printer.text("(").values(&take(&mut operands, &kinds)?).text(")");
                let [attrs, functions] = KERNEL_ATTRS.map(|name| ir.attr(op, name).and_then(pairs));
                let (attrs, functions) = (attrs?, functions?);
                let lists = if functions.is_empty() { usize::from(!attrs.is_empty()) } else { 2 };
                for list in [attrs, functions].into_iter().take(lists) {
                    let entry = |printer: &mut Printer, (name, value)| {
                        _ = write!(printer, "{} = ", Bare(name)).attr(value)
                    };
                    printer.text(" {").separated(list, entry).text("}");
                }
                spelled.extend(KERNEL_ATTRS.into_iter().chain(["op_name"]));
            }
            Piece::Rest(kind) => {
                let kinds = vec![kind; operands.len()];
                printer.text(" (").values(&take(&mut operands, &kinds)?).text(")");
            }
            Piece::Count(kind) if !results.is_empty() => {
                let kinds = vec![kind; results.len()];
                write!(printer, " : {}", take(&mut results, &kinds)?.len());
            }
            Piece::Count(_) => {}
            Piece::Gives(kinds) => _ = take(&mut results, kinds)?,
            Piece::Dict => (_, has_dict) = (printer.attr_dict(op, &spelled), true),
            Piece::Typed(_) | Piece::TypedWith(_) => {
                let (inputs, outputs) =
                    (std::mem::take(&mut operands), std::mem::take(&mut results));
                let (open, close) =
                    if let Piece::Typed(false) = piece { (" ", "") } else { ("(", ")") };
                printer.text(open).values(inputs).text(close);
                if let Piece::TypedWith(name) = *piece {
                    write!(printer, " {name}({})", ir.get::<i64>(op, name)?);
                    spelled.push(name);
                }
                printer.attr_dict(op, &spelled);
                write!(
                    printer,
                    " : ({}) -> ({})",
                    List(&ir.types(inputs)),
                    List(&ir.types(outputs))
                );
                has_dict = true;
            }
            Piece::Listed => _ = printer.typed_values(std::mem::take(&mut operands)),
        }
    }
    require!(operands.is_empty() && results.is_empty());
    (has_dict || ir.attrs(op).iter().all(|(name, _)| spelled.contains(&name))).then_some(())
}
