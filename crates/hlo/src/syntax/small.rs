//! The short forms that only one or a few ops have.

use super::*;
use crate::attrs::{enum_attr, int_list, ints, keyword};
use tfmill_ir::display::Bare;
use tfmill_ir::{Type, TypeKind, intern, require};

/// `{attrs} dense<1> : type`
pub(super) static CONSTANT: Syntax = Syntax {
    parse: |parser, state| {
        if parser.eat("(") {
            parser.expect(")")?;
            state.attrs = parser.properties_and_attr_dict()?;
            return parser.operand_and_result_types(&[], state);
        }
        state.attrs = parser.optional_attr_dict()?;
        let value = parser.attr()?;
        state.results = Some(vec![value.ty().ok_or("a constant needs a type")?]);
        state.attrs.set("value", value);
        Ok(())
    },
    print: |printer, op| {
        let value = printer.ir.attr(op, "value")?;
        if value.ty() == printer.ir.result_type(op) {
            printer.attr_dict(op, &["value"]).text(" ").attr(value);
        } else {
            printer.text("()").properties(op).discardable_attrs(op).operand_and_result_types(op);
        }
        Some(())
    },
};

/// `LT, %a, %b, SIGNED : types`
pub(super) static COMPARE: Syntax = Syntax {
    parse: |parser, state| {
        let dialect = dialect_of(state);
        let direction = enum_attr(dialect, "comparison_direction", parser.word()?);
        state.attrs.set("comparison_direction", direction);
        parser.expect(",")?;
        let operands = parser.value_refs()?;
        if parser.eat(",") {
            state.attrs.set("compare_type", enum_attr(dialect, "comparison_type", parser.word()?));
        }
        parse_tail(parser, &operands, state)
    },
    print: |printer, op| {
        let ir = printer.ir;
        print_operands(write!(printer, "  {},", keyword(ir, op, "comparison_direction")?), op);
        if let Some(kind) = keyword(ir, op, "compare_type") {
            write!(printer, ",  {kind}");
        }
        print_tail(printer, op, &["comparison_direction", "compare_type"])
    },
};

type Spread = fn(&[Type]) -> Option<(Vec<Type>, Vec<Type>)>;

/// Reads `%a, %b {attrs} : types`. Unless that is a function type, `spread` gives the types of the
/// operands and of the results.
fn parse_abridged(parser: &mut Parser, state: &mut OpState, spread: Spread) -> Result {
    let operands = parser.value_refs()?;
    state.attrs = parser.optional_attr_dict()?;
    parser.expect(":")?;
    let types = parser.types()?;
    let whole = types.first().and_then(|ty| ty.as_function());
    let whole = whole.map(|(inputs, results)| (inputs.to_vec(), results.to_vec()));
    let (inputs, results) = whole.or(spread(&types)).ok_or("these types do not fit the op")?;
    state.operands = parser.resolve_all(&operands, &inputs)?;
    state.results = Some(results);
    Ok(())
}

fn print_abridged(printer: &mut Printer, op: Op, types: Option<&[Type]>) -> Option<()> {
    let Some(types) = types else { return print_tail(print_operands(printer, op), op, &[]) };
    write!(print_operands(printer, op).attr_dict(op, &[]), " : {}", List(types));
    Some(())
}

/// `%pred, %a, %b : pred_type, type`
pub(super) static SELECT: Syntax = Syntax {
    parse: |parser, state| {
        parse_abridged(parser, state, |types| {
            let &[pred, ty] = types else { return None };
            Some((vec![pred, ty, ty], vec![ty]))
        })
    },
    print: |printer, op| {
        let (types, ty) = (printer.ir.operand_types(op), printer.ir.result_type(op)?);
        print_abridged(printer, op, types.get(..2).filter(|_| types[1..] == [ty, ty]))
    },
};

fn real_part(ty: Type) -> Option<Type> {
    let TypeKind::Complex(part) = ty.element().kind() else { return None };
    Some(ty.with_element(*part))
}

/// `%real, %imaginary : result_type`
pub(super) static COMPLEX: Syntax = Syntax {
    parse: |parser, state| {
        parse_abridged(parser, state, |types| {
            Some((vec![real_part(*types.first()?)?; 2], types.to_vec()))
        })
    },
    print: |printer, op| {
        let ty = printer.ir.result_type(op)?;
        let implied = printer.ir.operand_types(op) == [real_part(ty)?; 2];
        print_abridged(printer, op, implied.then_some(&[ty]))
    },
};

/// `%a, %b : tuple<types>`
pub(super) static TUPLE: Syntax = Syntax {
    parse: |parser, state| {
        parse_abridged(parser, state, |types| {
            let TypeKind::Tuple(parts) = types.first()?.kind() else { return None };
            Some((parts.to_vec(), types.to_vec()))
        })
    },
    print: |printer, op| print_abridged(printer, op, Some(&[printer.ir.result_type(op)?])),
};

/// `%a, %b : type, type`, with a result like each operand.
pub(super) static PAIRWISE: Syntax = Syntax {
    parse: |parser, state| parse_abridged(parser, state, |it| Some((it.to_vec(), it.to_vec()))),
    print: |printer, op| {
        let types = printer.ir.result_types(op);
        require!(!types.is_empty() && types == printer.ir.operand_types(op));
        print_abridged(printer, op, Some(&types))
    },
};

/// `%a : type -> type`
pub(super) static ARROW: Syntax = Syntax {
    parse: |parser, state| {
        parse_abridged(parser, state, |types| Some((types.to_vec(), Vec::new())))?;
        parser.expect("->")?;
        state.results = Some(vec![parser.ty()?]);
        Ok(())
    },
    print: |printer, op| {
        let ir = printer.ir;
        print_abridged(printer, op, Some(&ir.operand_types(op)))?;
        write!(printer, " -> {}", ir.result_type(op)?);
        Some(())
    },
};

/// `(%a, k = 5) : type -> (type, type)`
pub(super) static TOP_K: Syntax = Syntax {
    parse: |parser, state| {
        parser.expect("(")?;
        let operand = parser.value_ref()?;
        [",", "k", "="].into_iter().try_for_each(|token| parser.expect(token))?;
        state.attrs.set("k", parser.integer::<i64>()?);
        parser.expect(")")?;
        state.attrs.extend(parser.optional_attr_dict()?);
        let ty = parser.colon_type()?;
        state.operands.push(parser.resolve(operand, ty)?);
        parser.expect("->")?;
        state.results = Some(parser.delimited("(", ")", Parser::ty)?);
        Ok(())
    },
    print: |printer, op| {
        let (ir, [operand]) = (printer.ir, printer.ir.inputs(op)?);
        write!(printer.text("(").value(operand), ", k = {})", ir.get::<i64>(op, "k")?);
        let (from, to) = (ir.ty(operand), ir.result_types(op));
        write!(printer.attr_dict(op, &["k"]), " : {from} -> ({})", List(&to));
        Some(())
    },
};

/// `%tuple[1] : types`
pub(super) static ELEMENT: Syntax = Syntax {
    parse: |parser, state| {
        let operands = parser.value_refs()?;
        parser.expect("[")?;
        state.attrs.set("index", parser.integer::<i32>()?);
        parser.expect("]")?;
        parse_tail(parser, &operands, state)
    },
    print: |printer, op| {
        let index: i64 = printer.ir.get(op, "index")?;
        print_tail(write!(print_operands(printer, op), "[{index}]"), op, &["index"])
    },
};

/// `%a, format = e5m10 : type`
pub(super) static PRECISION: Syntax = Syntax {
    parse: |parser, state| {
        let operands = parser.value_refs()?;
        [",", "format", "="].into_iter().try_for_each(|token| parser.expect(token))?;
        let bits = parser.word()?.strip_prefix('e').and_then(|rest| rest.split_once('m'));
        let bits = bits.and_then(|(e, m)| e.parse::<i32>().ok().zip(m.parse::<i32>().ok()));
        let (exponent, mantissa) = bits.ok_or("expected a format such as e5m10")?;
        state.attrs.set("exponent_bits", exponent);
        state.attrs.set("mantissa_bits", mantissa);
        parse_tail(parser, &operands, state)
    },
    print: |printer, op| {
        let names = ["exponent_bits", "mantissa_bits"];
        let [exponent, mantissa] = names.map(|name| printer.ir.get::<i64>(op, name));
        write!(print_operands(printer, op), ", format = e{}m{}", exponent?, mantissa?);
        print_short_tail(printer, op, &names)
    },
};

const SLICE_ATTRS: [Name; 3] = ["start_indices", "limit_indices", "strides"];

/// `%a [0:4, 1:7:2] : types`
pub(super) static SLICE: Syntax = Syntax {
    parse: |parser, state| {
        let operands = parser.value_refs()?;
        let ranges = parser.delimited("[", "]", |parser| {
            let start = parser.integer()?;
            parser.expect(":")?;
            Ok([start, parser.integer()?, if parser.eat(":") { parser.integer()? } else { 1 }])
        })?;
        for (index, name) in SLICE_ATTRS.into_iter().enumerate() {
            let list: Vec<i64> = ranges.iter().map(|range| range[index]).collect();
            state.attrs.set(name, int_list(dialect_of(state), &list));
        }
        parse_tail(parser, &operands, state)
    },
    print: |printer, op| {
        require!(printer.ir.dialect_name(op) != "mhlo");
        let [starts, limits, strides] = SLICE_ATTRS.map(|name| ints(printer.ir, op, name));
        let range = |((start, limit), stride): ((i64, i64), i64)| match stride {
            1 => format!("{start}:{limit}"),
            _ => format!("{start}:{limit}:{stride}"),
        };
        let ranges: Vec<_> = starts?.into_iter().zip(limits?).zip(strides?).map(range).collect();
        print_tail(write!(print_operands(printer, op), " [{}]", List(&ranges)), op, &SLICE_ATTRS)
    },
};

/// `@target(%a, %b) {attrs} : types`
pub(super) static CUSTOM_CALL: Syntax = Syntax {
    parse: |parser, state| {
        state.attrs.set("call_target_name", parser.symbol()?);
        let operands = parser.delimited("(", ")", Parser::value_ref)?;
        parse_tail(parser, &operands, state)
    },
    print: |printer, op| {
        let ir = printer.ir;
        let target = Bare(intern(ir.str_attr(op, "call_target_name")?));
        write!(printer, " @{target}(").values(ir.operands(op)).text(")");
        print_tail(printer, op, &["call_target_name"])
    },
};

/// `"name" %a, %b {attrs} : types`
pub(super) static COMPOSITE: Syntax = Syntax {
    parse: |parser, state| {
        state.attrs.set("name", Attr::Str(parser.string()?.into()));
        let operands = parser.value_refs()?;
        parse_tail(parser, &operands, state)
    },
    print: |printer, op| {
        let ir = printer.ir;
        require!(ir.regions(op).is_empty());
        print_tail(print_operands(printer.text(" ").attr(ir.attr(op, "name")?), op), op, &["name"])
    },
};
