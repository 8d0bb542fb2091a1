//! Inputs whose first size is only bounded, and the copies that bring them to a TPU.

use super::annotate::clusters;
use super::{EXECUTE, EXECUTE_AND_UPDATE};
use crate::devices::{self, Device};
use crate::marks;
use crate::wrappers::{self, LAUNCH, is_identity, launch, skip_identities, unwrapped};
use tfmill_ir::{DYNAMIC, Ir, Name, Op, Position, Result, Type, TypeKind, intern};
use tfmill_rewrite::Pass;

/// On a cluster: the positions of the bounded inputs.
pub(super) const DYNAMIC_ARGS: Name = "_dynamic_arg_index";
const ANNOTATE: Name = "tf.TPUAnnotateTensorsWithDynamicShape";
const COPY: Name = "tf.TPUCopyWithDynamicShape";

pub(crate) static ANNOTATE_INPUTS: Pass = Pass::on_module(
    "tf-tpu-annotate-dynamic-shape-inputs",
    "Gives bounded types to the inputs of a cluster that are annotated as dynamic",
    |ir, module, _| {
        clusters(ir, module)
            .into_iter()
            .for_each(|(cluster, function)| bound_inputs(ir, cluster, function));
        for op in ir.find_all(module, ANNOTATE) {
            if ir.operands(op).len() != ir.results(op).len() {
                return Err(ir.error(op, "needs a result for each operand"));
            }
            wrappers::bypass(ir, op);
        }
        Ok(())
    },
);

pub(crate) static EXTRACT_COPIES: Pass = Pass::on_functions(
    "tf-extract-tpu-copy-with-dynamic-shape-op",
    "Moves each tf.TPUCopyWithDynamicShape from its host's launch to one on the TPU",
    |ir, function, _| {
        ir.find_all(function, COPY).into_iter().try_for_each(|copy| extract(ir, copy))
    },
);

pub(crate) static COLOCATE_COPIES: Pass = Pass::on_module(
    "tf-colocate-tpu-copy-with-dynamic-shape",
    "Places each tf.TPUCopyWithDynamicShape on the TPU that uses its results",
    |ir, module, _| {
        for execute in [EXECUTE, EXECUTE_AND_UPDATE].map(|name| ir.find_all(module, name)).concat()
        {
            let Some(device) = marks::device(ir, execute).map(String::from) else { continue };
            for input in ir.operands(execute).to_vec() {
                let source = |&value: &_| {
                    let op = ir.defining_op(value)?;
                    let inside = ir
                        .body(op)
                        .filter(|_| ir.is(op, wrappers::ISLAND))
                        .map(|body| ir.yielded(body));
                    inside
                        .or(is_identity(ir, op).then(|| ir.operands(op)))?
                        .get(ir.position(value))
                        .copied()
                };
                let source = std::iter::successors(Some(input), source).last().unwrap_or(input);
                if let Some(copy) = ir.defined_by(source, COPY) {
                    ir.set_attr(copy, "device", device.as_str());
                }
            }
        }
        Ok(())
    },
);

fn bound_inputs(ir: &mut Ir, cluster: Op, function: Op) {
    let mut bounded = Vec::new();
    for (index, arg) in ir.function_args(function).to_vec().into_iter().enumerate() {
        let source =
            ir.operand(cluster, index).map(|input| skip_identities(ir, unwrapped(ir, input)));
        let Some([bound, rest @ ..]) = ir.shape(arg) else { continue };
        if *bound != DYNAMIC
            && source.is_some_and(|source| ir.defined_by(source, ANNOTATE).is_some())
        {
            let encoding =
                format!("#mhlo.type_extensions<bounds = [{bound}{}]>", ", ?".repeat(rest.len()));
            let shape = Some([&[DYNAMIC], rest].concat().into());
            let ty = TypeKind::Tensor {
                shape,
                element: ir.element(arg),
                encoding: Some(intern(&encoding)),
            };
            ir.set_type(arg, Type::new(ty));
            bounded.push(index as i32);
        }
    }
    if !bounded.is_empty() {
        ir.sync_signature(function);
        ir.set_attr(cluster, DYNAMIC_ARGS, bounded);
    }
}

fn extract(ir: &mut Ir, copy: Op) -> Result {
    let Some((host, body)) = ir.parent(copy).filter(|&op| ir.is(op, LAUNCH)).zip(ir.block(copy))
    else {
        return Ok(());
    };
    if ir
        .results(copy)
        .iter()
        .flat_map(|&result| ir.users(result))
        .any(|user| Some(user) != ir.last(body))
    {
        return Ok(());
    }
    let name = marks::device(ir, host).unwrap_or_default();
    let tpu = if name == marks::host_alias(0) {
        marks::core_alias(0)
    } else {
        let is_beside = |tpu: &Device| tpu.is("TPU") && Some(tpu.host()) == Device::parse(name);
        let tpu = devices::available(ir, copy)?.into_iter().filter(is_beside).min();
        tpu.ok_or_else(|| ir.error(copy, format!("is on '{name}', which is no TPU's host")))?
            .to_string()
    };
    wrappers::open(ir, host);
    ir.place(copy, Position::After(host));
    wrappers::return_only(ir, host, &wrappers::escaping(ir, body));
    wrappers::enclose(ir, launch(&tpu), copy);
    Ok(())
}
