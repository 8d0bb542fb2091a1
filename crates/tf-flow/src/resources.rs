//! Passes over variables and their handles.

mod decompose;
mod forward;
mod lift;
mod lift_calls;
mod localize;
mod optimizers;
mod promote;

pub use decompose::{DECOMPOSE_RESOURCE_OPS, DECOMPOSE_RESOURCE_OPS_IN_CLUSTERS, DECOMPOSITIONS};
pub use lift::{LIFT_RESOURCE_OPS, LIFT_RESOURCE_OPS_IN_MAIN};
pub use localize::{LOCALIZE_VAR_HANDLES, NAME_ANONYMOUS_ITERATORS};
pub use promote::{PROMOTE_RESOURCES_TO_ARGS, PROMOTE_VAR_HANDLES_TO_ARGS};

use tfmill_rewrite::AnyPass;

pub(crate) static PASSES: &[&dyn AnyPass] = &[
    &DECOMPOSE_RESOURCE_OPS,
    &DECOMPOSE_RESOURCE_OPS_IN_CLUSTERS,
    &LIFT_RESOURCE_OPS,
    &LIFT_RESOURCE_OPS_IN_MAIN,
    &LOCALIZE_VAR_HANDLES,
    &NAME_ANONYMOUS_ITERATORS,
    &PROMOTE_RESOURCES_TO_ARGS,
    &PROMOTE_VAR_HANDLES_TO_ARGS,
];
