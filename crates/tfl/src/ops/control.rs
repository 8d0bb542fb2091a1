//! Control flow, ordering, and the operators that are not builtin.

use super::prelude::*;

tfl_ops! {
    "tfl.yield" Yield(operands: Vec<Value>) -> () {}
    [traits: PURE.and(Traits::TERMINATOR)]
    [];

    /// Runs its first region if `cond` holds, else its second. They capture what they need.
    "tfl.if" If(cond) -> (results: Vec<Value>) {}
    [regions: 2, traits: Traits::RECURSIVE_EFFECTS]
    [builtin: (118, "1.15"), options: 92, takes: &[BOOL]];

    /// Its regions, the condition and the body, both take the loop's values.
    "tfl.while" While(input: Vec<Value>) -> (output: Vec<Value>) { is_stateless: bool = false }
    [regions: 2, traits: Traits::RECURSIVE_EFFECTS]
    [builtin: (119, "1.15"), options: 93, requires: &[Check(verify::loop_values)]]
    [canonicalize::WHILE];

    /// Calls a function the first time that the model runs.
    "tfl.call_once" CallOnce() -> () { session_init_function: String }
    [traits: Traits::NAMES_SYMBOLS]
    [builtin: (129, "2.5"), options: 103];

    /// An operator that the application supplies, or with a `Flex` prefix TensorFlow does.
    "tfl.custom" Custom(input: Vec<Value>) -> (output: Vec<Value>) {
        custom_code: String, custom_option: ConstBytes,
    }
    []
    [builtin: (32, "1.5")];

    /// Shields the one TensorFlow op in its region until that is written as a custom operator.
    "tfl.custom_tf" CustomTf(input: Vec<Value>) -> (output: Vec<Value>) {}
    [regions: 1, traits: Traits::RECURSIVE_EFFECTS.and(Traits::ISOLATED)]
    [];

    /// Makes the one op in its region wait for the nodes whose tokens it takes.
    "tfl.control_node" ControlNode(control_inputs: Vec<Value>) -> (outputs: Vec<Value>, control) {}
    [regions: 1, traits: Traits::RECURSIVE_EFFECTS]
    [requires: &[Check(verify::control_node)]]
    [syntax::CONTROL_NODE, tfmill_rewrite::Sealed];
}
