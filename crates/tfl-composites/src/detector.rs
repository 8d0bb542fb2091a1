//! `TFLite_Detection_PostProcess`, the custom op that ends an SSD detector and that every LiteRT
//! build has. An export only holds a stand-in for it, whose results have no true shapes.

use tfmill_ir::{Attr, Attrs, Builder, Ir, Op, Result, Traits, Type, Value, View, bail, ensure};
use tfmill_rewrite::Pass;
use tfmill_tf_flow::calls::{CallSite, mentioned_functions};
use tfmill_tfl::{self as tfl, ConstBytes};
use tfmill_tflite_files::flex::{Flex, Reader};

use tfmill_tfl_escape::{DETECTOR, custom_op, public_attrs};

pub static LEGALIZE_DETECTORS: Pass = Pass::on_module(
    "tfl-legalize-detectors",
    "Turns TensorFlow 1 detection nodes into their custom op, and gives that its true shapes",
    |ir, module, _| {
        for op in ir.descendants(module) {
            legalize(ir, op).map_err(|fault| fault.or_at(ir, op))?;
        }
        Ok(())
    },
);

#[derive(Clone, Copy)]
enum Kind {
    Count,
    Real,
    Flag,
}

/// Each option, and whether the kernel needs it.
const OPTIONS: [(&str, Kind, bool); 11] = [
    ("max_detections", Kind::Count, true),
    ("max_classes_per_detection", Kind::Count, true),
    ("num_classes", Kind::Count, true),
    ("nms_score_threshold", Kind::Real, true),
    ("nms_iou_threshold", Kind::Real, true),
    ("y_scale", Kind::Real, true),
    ("x_scale", Kind::Real, true),
    ("h_scale", Kind::Real, true),
    ("w_scale", Kind::Real, true),
    ("use_regular_nms", Kind::Flag, false),
    ("detections_per_class", Kind::Count, false),
];

pub(super) fn options(attrs: &Attrs) -> Result<Vec<u8>> {
    let mut entries = Vec::new();
    for (name, kind, is_required) in OPTIONS {
        let whole = || attrs.get(name)?.get::<i32>();
        let value = match kind {
            Kind::Count => whole().filter(|&count| count > 0).map(|it| Flex::Int(it.into())),
            Kind::Real => {
                let real = attrs.get(name).and_then(Attr::get::<f32>);
                real.or(whole().map(|it| it as f32)).map(Flex::Float)
            }
            Kind::Flag => {
                let flag = attrs.get(name).and_then(Attr::get::<bool>);
                flag.or(whole().map(|it| it != 0)).map(|it| Flex::Int(it.into()))
            }
        };
        ensure!(value.is_some() || !is_required, "but lacks a valid '{name}'");
        entries.extend(value.map(|value| (name.into(), value)));
    }
    Ok(Flex::Map(entries).encode())
}

fn legalize(ir: &mut Ir, op: Op) -> Result {
    let options = if ir.name(op).strip_prefix("tf.") == Some(DETECTOR) {
        let options = options(&public_attrs(ir, op));
        options.map_err(|fault| format!("is a detector, {}", fault.message))?
    } else if ir.is(op, tfl::Custom::NAME) && ir.str_attr(op, "custom_code") == Some(DETECTOR) {
        ir.get::<ConstBytes>(op, "custom_option").unwrap_or_default().0.to_vec()
    } else {
        return Ok(());
    };
    let operands = ir.operands(op).to_vec();
    ensure!(operands.len() == 3, "needs box offsets, class scores and anchors");
    ensure!(ir.results(op).len() <= 4, "has more than 4 results");
    let Some(count) = most_detections(&options) else { bail!("has unreadable options") };
    let shapes: [&[i64]; 4] = [&[1, count, 4], &[1, count], &[1, count], &[1]];
    let types = shapes.map(|shape| Type::tensor(shape, Type::F32));
    if ir.is(op, tfl::Custom::NAME) && ir.result_types(op) == types {
        return Ok(());
    }
    let results = custom_op(&mut Builder::before(ir, op), DETECTOR, options, &operands, &types);
    ir.replace(op, &results);
    forget_shapes_after(ir, results);
    Ok(())
}

fn most_detections(options: &[u8]) -> Option<i64> {
    let map = Reader::root(options)?;
    let count = |name| map.entry(name)?.count();
    let most = count("max_detections")?.checked_mul(count("max_classes_per_detection")?)?;
    i32::try_from(most).ok().map(i64::from)
}

/// Drops the shapes that were worked out from the stand-in's, in all that `pending` leads to.
fn forget_shapes_after(ir: &mut Ir, mut pending: Vec<Value>) {
    let mut seen = rustc_hash::FxHashSet::default();
    let (module, mut functions) = (ir.module(), Vec::new());
    while let Some(value) = pending.pop() {
        for (user, at) in ir.uses(value).iter().map(|it| (it.op, it.index())).collect::<Vec<_>>() {
            let mut affected = ir.results(user).to_vec();
            if let Some(function) = ir.parent(user).filter(|_| ir.has(user, Traits::TERMINATOR)) {
                let sites =
                    ir.descendants(module).into_iter().filter_map(|op| CallSite::of(ir, op));
                let callers = sites.filter(|site| site.producers().contains(&function));
                affected.extend(callers.filter_map(|site| ir.results(site.op).get(at).copied()));
                functions.push(function);
            }
            for callee in mentioned_functions(ir, user) {
                affected.extend(ir.function_args(callee));
                functions.push(callee);
            }
            for value in affected.into_iter().filter(|&value| seen.insert(value)) {
                ir.set_type(value, Type::unranked(ir.element(value)));
                pending.push(value);
            }
        }
    }
    functions.into_iter().for_each(|function| ir.sync_signature(function));
}
