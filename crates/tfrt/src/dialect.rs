//! The runtime's dialects. A chain is a value that stands for the effects so far.

use crate::handles::{FROM_HANDLES, TO_HANDLES};
use crate::syntax::Kind::{
    Allocator, Bool, Chain, Device, Handle, Handler, Index, Tensor, TensorType,
};
use crate::syntax::Piece::{
    Count, Dict, Enclosed, Gives, Kernel, Keyed, Listed, Literal, Operands, Rest, Typed, TypedWith,
};
use crate::syntax::{KERNEL_ATTRS, Piece, form, pairs};
use tfmill_ir::{Attr, Dialect, Ir, Op, Result, Traits, Value, ensure, op};
use tfmill_std_ops::syntax::RETURN;

/// Chains and control flow.
pub static TFRT: Dialect = Dialect { ops: &[TFRT_OPS], ..Dialect::new("tfrt") };
/// Ops that run TensorFlow's own kernels on the host.
pub static FALLBACK: Dialect =
    Dialect { ops: &[FALLBACK_OPS], ..Dialect::new("tfrt_fallback_async") };
pub static FALLBACK_TYPES: Dialect = Dialect::new("tfrt_fallback");
/// Ops that run kernels through the handler of any device.
pub static CORERT: Dialect = Dialect { ops: &[CORERT_OPS], ..Dialect::new("corert") };
/// Ops that bring tensors to a GPU, and run XLA programs there.
pub static GPURT: Dialect = Dialect { ops: &[GPURT_OPS], ..Dialect::new("gpurt") };

const KEY: Piece = Keyed("key", "op_key");
const COST: Piece = Keyed("cost", "_tfrt_cost");
const DEVICE: Piece = Keyed("device", "device");

op! {
    TFRT_OPS in TFRT;

    "tfrt.new.chain" NewChain() -> (chain) {}
    traits: Traits::PURE,
    interfaces: &[&form![Dict, Gives(&[Chain])]];

    /// A chain that is ready once all the inputs are.
    "tfrt.merge.chains" MergeChains(inputs: Vec<Value>) -> (chain) {}
    traits: Traits::PURE,
    interfaces: &[&form![Listed, Gives(&[Chain])]];

    "tfrt.return" Return(values: Vec<Value>) -> () {}
    traits: Traits::TERMINATOR,
    interfaces: &[&RETURN];

    "tfrt.call" Call(args: Vec<Value>) -> (results: Vec<Value>) { callee: Attr }
    callee: |ir, op| ir.attr(op, "callee")?.as_symbol(),
    interfaces: &[&form![Literal("callee"), Typed(true)]];

    "tfrt.cond" Cond(condition, args: Vec<Value>) -> (results: Vec<Value>) {
        a_true_fn: Attr, b_false_fn: Attr,
    }
    interfaces: &[&form![
        Operands(&[Bool]), Literal("a_true_fn"), Literal("b_false_fn"), Typed(true)
    ]];

    /// Runs the last branch if the index is out of range.
    "tfrt.case" Case(branch_index, args: Vec<Value>) -> (results: Vec<Value>) { branches: Attr }
    interfaces: &[&form![Operands(&[Index]), Literal("branches"), Typed(true)]];

    /// Its body gives the next values, and then whether to go on.
    "tfrt.while" While(condition, args: Vec<Value>) -> (results: Vec<Value>) {
        body_fn: Attr, parallel_iterations: i64,
    }
    interfaces: &[&form![Operands(&[Bool]), Literal("body_fn"), TypedWith("parallel_iterations")]];

    "tfrt.get_device" GetDevice(chain) -> (device) { device_name: String }
    traits: Traits::PURE,
    interfaces: &[&form![Operands(&[Chain]), Dict, Gives(&[Device])]];
}

op! {
    FALLBACK_OPS in FALLBACK;

    /// Makes the kernel that the execute ops with the same key run.
    "tfrt_fallback_async.createop" Create(in_ch) -> (out_ch) {
        device: String, op_attrs: Attr, op_func_attrs: Attr, op_key: i64, op_name: String,
        num_args: i64,
    }
    verify: kernel_attrs,
    interfaces: &[&form![
        Enclosed(&[Chain]), KEY, DEVICE, Kernel(Tensor),
        Keyed("num_args", "num_args"), Gives(&[Chain])
    ]];

    "tfrt_fallback_async.executeop" Execute(args: Vec<Value>) -> (results: Vec<Value>) {
        device: String, op_attrs: Attr, op_func_attrs: Attr, op_key: i64, op_name: String,
    }
    traits: Traits::PURE,
    verify: kernel_attrs,
    interfaces: &[&form![KEY, COST, DEVICE, Kernel(Tensor), Count(Tensor)]];

    "tfrt_fallback_async.executeop.seq" ExecuteInOrder(in_op_chain, args: Vec<Value>)
        -> (out_op_chain, results: Vec<Value>)
    {
        device: String, op_attrs: Attr, op_func_attrs: Attr, op_key: i64, op_name: String,
    }
    verify: kernel_attrs,
    interfaces: &[&form![
        Enclosed(&[Chain]), KEY, COST, DEVICE, Kernel(Tensor), Gives(&[Chain]), Count(Tensor)
    ]];

    "tfrt_fallback_async.executeop.allocator" ExecuteWithAllocator(allocator, args: Vec<Value>)
        -> (results: Vec<Value>)
    {
        device: String, op_attrs: Attr, op_func_attrs: Attr, op_key: i64, op_name: String,
    }
    traits: Traits::PURE,
    verify: kernel_attrs,
    interfaces: &[&form![Enclosed(&[Allocator]), KEY, COST, DEVICE, Kernel(Tensor), Count(Tensor)]];

    "tfrt_fallback_async.executeop.seq.allocator" ExecuteInOrderWithAllocator(
        in_op_chain, allocator, args: Vec<Value>
    ) -> (out_op_chain, results: Vec<Value>)
    {
        device: String, op_attrs: Attr, op_func_attrs: Attr, op_key: i64, op_name: String,
    }
    verify: kernel_attrs,
    interfaces: &[&form![
        Enclosed(&[Chain, Allocator]), KEY, COST, DEVICE,
        Kernel(Tensor), Gives(&[Chain]), Count(Tensor)
    ]];

    "tfrt_fallback_async.const_dense_tensor" DenseConstant() -> (tensor) { value: Attr }
    traits: Traits::PURE.and(Traits::CONSTANT),
    interfaces: &[&form![Literal("value"), Dict, Gives(&[Tensor])]];

    "tfrt_fallback_async.const_string_tensor" StringConstant() -> (tensor) {
        shape: Attr, value: Attr,
    }
    traits: Traits::PURE,
    interfaces: &[&form![Dict, Gives(&[Tensor])]];

    "tfrt_fallback_async.const_tensor_proto" ProtoConstant() -> (tensor) { tensor_proto: Attr }
    traits: Traits::PURE,
    interfaces: &[&form![Literal("tensor_proto"), Dict, Gives(&[Tensor])]];

    /// Runs a function on the inputs of several requests at once.
    "tfrt_fallback_async.batch_function" Batch(args: Vec<Value>) -> (results: Vec<Value>) {
        device: String, f: Attr,
    }
    interfaces: &[&form![DEVICE, Literal("f"), Rest(Tensor), Dict, Count(Tensor)]];

    "tfrt_fallback_async.predicate" Predicate(input) -> (result) {}
    traits: Traits::PURE,
    interfaces: &[&form![Operands(&[Tensor]), Dict, Gives(&[Bool])]];

    /// Keeps a tensor under an index, for as long as the model is loaded.
    "tfrt_fallback_async.set_resource" SetResource(in_ch, arg) -> (out_ch) {
        device: String, index: i64,
    }
    interfaces: &[&form![Operands(&[Chain, Tensor]), Dict, Gives(&[Chain])]];

    "tfrt_fallback_async.get_resource" GetResource(in_ch) -> (out_ch, results: Vec<Value>) {
        device: String, indices: Attr,
    }
    interfaces: &[&form![Typed(false)]];

    /// Gives each thread its own copy of a tensor whose reference count they would contend for.
    "tfrt_fallback_async.copy_if_small" CopyIfSmall(arg) -> (results: Vec<Value>) {}
    traits: Traits::PURE,
    interfaces: &[&form![Typed(false)]];

    "tfrt_fallback_async.corert_tensorhandle_to_fallback_tensor" FromHandles(args: Vec<Value>)
        -> (results: Vec<Value>) { device: String }
    traits: Traits::PURE,
    interfaces: &[&form![Typed(false)], &FROM_HANDLES];

    "tfrt_fallback_async.fallback_tensor_to_corert_tensorhandle" ToHandles(args: Vec<Value>)
        -> (results: Vec<Value>) { device: String }
    traits: Traits::PURE,
    interfaces: &[&form![Typed(false)], &TO_HANDLES];
}

op! {
    CORERT_OPS in CORERT;

    "corert.get_op_handler" GetHandler(in_chain) -> (handler) { op_handler_name: String }
    traits: Traits::PURE,
    interfaces: &[&form![Operands(&[Chain]), Literal("op_handler_name"), Gives(&[Handler])]];

    "corert.executeop" Dispatch(op_handler, args: Vec<Value>) -> (results: Vec<Value>) {
        op_attrs: Attr, op_func_attrs: Attr, op_name: String,
    }
    traits: Traits::PURE,
    verify: kernel_attrs,
    interfaces: &[&form![Enclosed(&[Handler]), Kernel(Handle), Count(Handle)]];

    "corert.executeop.seq" DispatchInOrder(op_handler, in_op_chain, args: Vec<Value>)
        -> (out_op_chain, results: Vec<Value>)
    {
        op_attrs: Attr, op_func_attrs: Attr, op_name: String,
    }
    verify: kernel_attrs,
    interfaces: &[&form![
        Enclosed(&[Handler, Chain]), Kernel(Handle), Gives(&[Chain]), Count(Handle)
    ]];

    "corert.const_dense_tensor" DenseHandle() -> (handle) { value: Attr }
    traits: Traits::PURE,
    interfaces: &[&form![Literal("value"), Dict, Gives(&[Handle])]];

    "corert.const_string_tensor" StringHandle() -> (handle) { shape: Attr, value: Attr }
    traits: Traits::PURE,
    interfaces: &[&form![Dict, Gives(&[Handle])]];

    "corert.create_dense_tensor.i32" IntegerHandle() -> (handle) { shape: Attr, value: Attr }
    traits: Traits::PURE,
    interfaces: &[&form![Dict, Gives(&[Handle])]];

    "corert.tensorhandle_to_int32" ToIndex(handle) -> (index) {}
    traits: Traits::PURE,
    interfaces: &[&form![Operands(&[Handle]), Dict, Gives(&[Index])]];

    /// The kind of tensor that a handle has to become on a device.
    "corert.get_dst_tensor_type" KindOnDevice(handle, device) -> (kind) {}
    traits: Traits::PURE,
    interfaces: &[&form![Operands(&[Handle, Device]), Dict, Gives(&[TensorType])]];

    "corert.transfer" Transfer(handle, device, kind) -> (result) {}
    traits: Traits::PURE,
    interfaces: &[&form![Operands(&[Handle, Device, TensorType]), Dict, Gives(&[Handle])]];
}

op! {
    GPURT_OPS in GPURT;

    "gpurt.transfer_to_device" ToDevice(tensor) -> (result) {}
    traits: Traits::PURE,
    interfaces: &[&form![Operands(&[Tensor]), Dict, Gives(&[Tensor])]];

    "gpurt.transfer_from_device" FromDevice(tensor) -> (result) {}
    traits: Traits::PURE,
    interfaces: &[&form![Operands(&[Tensor]), Dict, Gives(&[Tensor])]];

    /// Copies a variable's value to the GPU, unless it is there from an earlier run.
    "gpurt.maybe_transfer_variable" VariableToDevice(tensor) -> (result) {}
    traits: Traits::PURE,
    interfaces: &[&form![Operands(&[Tensor]), Dict, Gives(&[Tensor])]];

    "gpurt.compile_and_execute" CompileAndExecute(args: Vec<Value>) -> (results: Vec<Value>) {
        func_name: String, resource_indices: Attr, used_output_indices: Attr,
    }
    interfaces: &[&form![Typed(true)]];
}

fn kernel_attrs(ir: &Ir, op: Op) -> Result {
    for name in KERNEL_ATTRS {
        let is_sound = ir.attr(op, name).and_then(pairs).is_some();
        ensure!(is_sound, "needs each entry of '{name}' to be a pair with a string as its key");
    }
    Ok(())
}
