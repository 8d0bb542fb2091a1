//! Tensor handles, which the kernels of other devices than the host take and give.

use crate::dialect::{
    DenseConstant, DenseHandle, FromHandles, StringConstant, StringHandle, ToHandles,
};
use crate::syntax::Kind::{Chain, Device, Handle, Tensor, TensorType};
use crate::syntax::pairs;
use rustc_hash::FxHashMap;
use tfmill_ir::{Builder, Ir, Name, Op, OpState, Value, View, require};
use tfmill_rewrite::{Canonicalize, Pass, Rewriter, rules};

pub(crate) static FROM_HANDLES: Canonicalize = Canonicalize(
    rules![FromHandles | ToHandles => undo_conversion, FromHandles => convert_constants],
);
pub(crate) static TO_HANDLES: Canonicalize =
    Canonicalize(rules![FromHandles | ToHandles => undo_conversion]);

pub(crate) static INSERT_TRANSFERS: Pass = Pass::on_functions(
    "tfrt-cross-device-transfer",
    "Transfers each handle that is on another device than the corert op which takes it",
    |ir, function, _| {
        let mut made = FxHashMap::default();
        for op in ir.children(function).collect::<Vec<_>>() {
            for index in 0..ir.operands(op).len() {
                transfer(ir, function, op, index, &mut made);
            }
        }
        Ok(())
    },
);

/// to(from(x))  =>  x, and the other way round
fn undo_conversion(rw: &mut Rewriter, op: Op) -> Option<Vec<Value>> {
    let inverse = if rw.is(op, FromHandles::NAME) { ToHandles::NAME } else { FromHandles::NAME };
    let original = |&value: &Value| {
        let before = rw.defined_by(value, inverse)?;
        require!(rw.attr(before, "device") == rw.attr(op, "device"));
        rw.operand(before, rw.position(value))
    };
    require!(rw.operands(op).len() == rw.results(op).len());
    rw.operands(op).iter().map(original).collect()
}

/// from(constant handle, x)  =>  constant tensor, from(x)
fn convert_constants(rw: &mut Rewriter, convert: FromHandles) -> Option<Vec<Value>> {
    let constant = |ir: &Ir, handle| -> Option<(Op, Name)> {
        let op = ir.defining_op(handle)?;
        match ir.name(op) {
            DenseHandle::NAME => Some((op, DenseConstant::NAME)),
            StringHandle::NAME => Some((op, StringConstant::NAME)),
            _ => None,
        }
    };
    require!(
        crate::is_on(&convert.device, "CPU") && convert.args.len() == rw.results(rw.root()).len()
    );
    require!(convert.args.iter().any(|&handle| constant(rw, handle).is_some()));
    let one = |&handle: &Value| {
        let state = match constant(rw, handle) {
            Some((op, name)) => OpState::new(name).attrs(rw.attrs(op).clone()),
            None => OpState::of(FromHandles::NAME, &[handle]).attrs(rw.attrs(rw.root()).clone()),
        };
        rw.emit_as(Tensor.ty(), state)
    };
    Some(convert.args.iter().map(one).collect())
}

/// The device that a kernel states, or else that of its handler.
fn kernel_device(ir: &Ir, op: Op) -> Option<&str> {
    require!(ir.name(op).starts_with("corert.executeop"));
    let stated = pairs(ir.attr(op, "op_attrs")?)?.into_iter().find(|pair| pair.0 == "device");
    let by_handler = || ir.str_attr(ir.defining_op(ir.operand(op, 0)?)?, "op_handler_name");
    stated.and_then(|pair| pair.1.as_str()).or_else(by_handler)
}

fn transfer(
    ir: &mut Ir,
    function: Op,
    op: Op,
    index: usize,
    made: &mut FxHashMap<(Value, String), Value>,
) -> Option<()> {
    let (handle, target) = (ir.operand(op, index)?, kernel_device(ir, op)?.to_string());
    let source = match ir.defining_op(handle) {
        Some(producer) => kernel_device(ir, producer)?,
        None => ir.arg_attrs(function, ir.position(handle)).get("tfrt.device")?.as_str()?,
    };
    require!(ir.ty(handle) == Handle.ty() && source != target);
    let chain = *ir.function_args(function).first().filter(|&&arg| ir.ty(arg) == Chain.ty())?;
    let moved = *made.entry((handle, target.clone())).or_insert_with(|| {
        let b = &mut Builder::before(ir, op);
        let device = b.emit_as(
            Device.ty(),
            OpState::of("tfrt.get_device", &[chain]).attr("device_name", target),
        );
        let kind = b
            .emit_as(TensorType.ty(), OpState::of("corert.get_dst_tensor_type", &[handle, device]));
        b.emit_as(Handle.ty(), OpState::of("corert.transfer", &[handle, device, kind]))
    });
    ir.set_operand(op, index, moved);
    Some(())
}
