//! `tfl-legalize-tensorlist`, for applications that link LiteRT's optional kernels for lists.

use tfmill_ir::{Builder, Ir, Op, Tensor, Type, require};
use tfmill_rewrite::Pass;
use tfmill_tf::data_type::is_variant;
use tfmill_tfl::stored::element_number;

use tfmill_tfl_escape::custom_op;

pub static LEGALIZE_TENSOR_LISTS: Pass = Pass::on_module(
    "tfl-legalize-tensorlist",
    "Turns the ops on tensor lists into LiteRT's custom ones, if there is one for each",
    |ir, module, run| {
        let mut ops = ir.descendants(module);
        ops.retain(|&op| !lists(ir, op).is_empty() && !only_forwards(ir, op));
        // TensorFlow's lists and LiteRT's cannot be mixed.
        if ops.iter().all(|&op| kernel(ir, op).is_some()) {
            run.count("ops", ops.len());
            ops.into_iter().for_each(|op| _ = replace(ir, op));
        }
        Ok(())
    },
);

fn lists(ir: &Ir, op: Op) -> Vec<Type> {
    let types = ir.operand_types(op).into_iter().chain(ir.result_types(op));
    types.filter(|&ty| is_variant(ty)).collect()
}

fn only_forwards(ir: &Ir, op: Op) -> bool {
    let forwarders = ["tf.Identity", "tf.If", "tf.While", "tf.Yield"];
    ir.dialect_name(op) != "tf" || !ir.regions(op).is_empty() || forwarders.contains(&ir.name(op))
}

/// The type of the items, if one of the op's lists tells it.
fn element(ir: &Ir, op: Op) -> Option<Type> {
    lists(ir, op).into_iter().find_map(|list| Some(list.params().first()?.element()))
}

fn kernel(ir: &Ir, op: Op) -> Option<&'static str> {
    let has_kernel = |element| [Type::F32, Type::I32, Type::I64, Type::BOOL].contains(&element);
    require!(element(ir, op).is_none_or(has_kernel));
    match ir.name(op).strip_prefix("tf.")? {
        "EmptyTensorList" | "TensorListReserve" => element(ir, op).map(|_| "TensorListReserve"),
        "AddN" => Some("VariantAddN"),
        name @ ("TensorListElementShape"
        | "TensorListFromTensor"
        | "TensorListGetItem"
        | "TensorListLength"
        | "TensorListPopBack"
        | "TensorListPushBack"
        | "TensorListSetItem"
        | "TensorListStack") => Some(name),
        _ => None,
    }
}

fn replace(ir: &mut Ir, op: Op) -> Option<()> {
    let (code, b) = (kernel(ir, op)?, &mut Builder::before(ir, op));
    let (mut operands, types) = (b.operands(op).to_vec(), b.result_types(op));
    let options = match code {
        "TensorListReserve" => vec![element_number(element(b, op)?).ok()? as u8],
        _ => Vec::new(),
    };
    if b.is(op, "tf.EmptyTensorList") {
        *operands.last_mut()? = b.constant_in("tfl", Tensor::scalar(0i32));
    }
    let results = custom_op(b, code, options, &operands, &types);
    ir.replace(op, &results);
    Some(())
}
