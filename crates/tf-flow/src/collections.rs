//! Turning tensor lists, stacks, tensor arrays and optionals into tensors of a fixed size, as XLA
//! needs them.

mod arrays;
mod buffer;
mod lists;
mod optionals;
mod stacks;
mod walk;

use tfmill_rewrite::{AnyPass, Pass};

pub(crate) static PASSES: &[&dyn AnyPass] =
    &[&DECOMPOSE_OPTIONALS, &DECOMPOSE_STACKS, &DECOMPOSE_TENSOR_ARRAYS, &DECOMPOSE_TENSOR_LISTS];

pub static DECOMPOSE_TENSOR_LISTS: Pass = Pass::on_module(
    "tf-tensor-list-ops-decomposition",
    "Turns each tensor list into a buffer of its greatest size, and a length",
    |ir, module, _| walk::decompose(ir, module, &lists::KIND),
);

pub static DECOMPOSE_STACKS: Pass = Pass::on_module(
    "tf-stack-ops-decomposition",
    "Turns each stack into two local variables: a buffer of its greatest size, and a length",
    |ir, module, _| walk::decompose(ir, module, &stacks::KIND),
);

pub static DECOMPOSE_TENSOR_ARRAYS: Pass = Pass::on_module(
    "tf-tensor-array-ops-decomposition",
    "Turns each tensor array, and each of its gradients, into a local variable",
    |ir, module, _| walk::decompose(ir, module, &arrays::KIND),
);

pub static DECOMPOSE_OPTIONALS: Pass = Pass::on_module(
    "tf-decompose-optionals",
    "Turns each optional that the module makes into its components and a flag",
    |ir, module, _| walk::decompose(ir, module, &optionals::KIND),
);
