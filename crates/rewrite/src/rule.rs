//! Rules: functions that rewrite one op.
//!
//! A rule builds its replacement before the root and returns it. If it returns `None`, the driver
//! erases what it built, so it may give up at any point until it has changed an existing op.

use crate::Census;
use std::cmp::Ordering;
use tfmill_ir::{Builder, Ir, Name, Op, OpState, Traits, Use, Value};

/// A builder placed before the op that a rule rewrites, which is its `root()`.
pub type Rewriter<'a> = Builder<'a>;

/// What a rule that matched asks of the driver.
pub enum Outcome {
    /// Replace the root's results and erase it. A value that the rule made takes the type of the
    /// result it replaces.
    Replace(Vec<Value>),
    /// The rule has made all its changes itself.
    Edited,
}

impl From<Value> for Outcome {
    fn from(value: Value) -> Outcome {
        Outcome::Replace(vec![value])
    }
}

impl From<Vec<Value>> for Outcome {
    fn from(values: Vec<Value>) -> Outcome {
        Outcome::Replace(values)
    }
}

impl From<()> for Outcome {
    fn from((): ()) -> Outcome {
        Outcome::Edited
    }
}

/// Made by [`crate::rules`].
#[derive(Clone, Copy)]
pub struct Rule {
    pub name: Name,
    /// Where it is listed, which tells rules of one name apart.
    pub file: &'static str,
    /// The ops that it applies to; none means all.
    pub roots: &'static [Name],
    pub apply: fn(&mut Rewriter, Op) -> Option<Outcome>,
}

/// The interface by which an op brings its own rules to `canonicalize`.
pub struct Canonicalize(pub &'static [Rule]);

/// The interface of an op that wraps exactly one other, which rules and folding must leave alone.
pub struct Sealed;

/// A list of rules, each after the ops that it applies to. Earlier rules are tried first.
///
/// ```text
/// pub static RULES: &[Rule] = rules![
///     Mul => fold_mul_into_conv,        // fn(&mut Rewriter, Mul) -> Option<Value>
///     Add | Sub => fold_bias,           // fn(&mut Rewriter, Op) -> Option<Value>
///     "tf.Add" | "tf.AddV2" => add,     // fn(&mut Rewriter, Op) -> Option<Vec<Value>>
///     _ => any_op,                      // fn(&mut Rewriter, Op) -> Option<()>, editing in place
/// ];
/// ```
#[macro_export]
macro_rules! rules {
    (@root $view:ident) => { <$view as tfmill_ir::View>::NAME };
    (@root $name:literal) => { $name };
    (@rule $rule:expr, $view:ident) => {
        $crate::Rule {
            name: stringify!($rule),
            file: file!(),
            roots: &[<$view as tfmill_ir::View>::NAME],
            apply: |rw, op| {
                let view = rw.view::<$view>(op)?;
                $crate::Rule::call($rule, rw, view)
            },
        }
    };
    (@rule $rule:expr, _) => { $crate::rules!(@rule $rule,) };
    (@rule $rule:expr, $($root:tt)*) => {
        $crate::Rule {
            name: stringify!($rule),
            file: file!(),
            roots: &[$($crate::rules!(@root $root)),*],
            apply: |rw, op| $crate::Rule::call($rule, rw, op),
        }
    };
    ($($($root:tt)|+ => $rule:expr),* $(,)?) => { &[$($crate::rules!(@rule $rule, $($root)+)),*] };
}

impl Rule {
    pub fn applies_to(&self, op: &str) -> bool {
        self.roots.is_empty() || self.roots.contains(&op)
    }

    /// How a driver calls the rule, so that a [`Census`] learns of it.
    pub fn attempt(&self, rewriter: &mut Rewriter, root: Op) -> Option<Outcome> {
        let outcome = (self.apply)(rewriter, root)?;
        Census::note(|census| _ = census.fired.insert(*self));
        Some(outcome)
    }

    /// Applies the rule once as the greedy driver would, and returns whether it fired.
    pub fn rewrite(&self, ir: &mut Ir, op: Op) -> bool {
        self.applies_to(ir.name(op)) && crate::greedy::apply(ir, self, op, |_, _| true)
    }

    /// Gives a closure in [`crate::rules`] the types of its arguments.
    #[doc(hidden)]
    pub fn call<Root, Out: Into<Outcome>>(
        rule: fn(&mut Rewriter, Root) -> Option<Out>,
        rewriter: &mut Rewriter,
        root: Root,
    ) -> Option<Outcome> {
        rule(rewriter, root).map(Into::into)
    }
}

impl Ord for Rule {
    fn cmp(&self, other: &Rule) -> Ordering {
        (self.file, self.name, self.roots).cmp(&(other.file, other.name, other.roots))
    }
}

impl PartialOrd for Rule {
    fn partial_cmp(&self, other: &Rule) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Rule) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Rule {}

/// Tries `matcher` on the operands of a commutative op, then on them swapped.
pub fn either_order<T>(
    a: Value,
    b: Value,
    mut matcher: impl FnMut(Value, Value) -> Option<T>,
) -> Option<T> {
    matcher(a, b).or_else(|| matcher(b, a))
}

/// As [`Ir::replace`], but a value of another type does not break the function that returns it:
/// it is cast back if the op's dialect can, and otherwise changes the function's type.
pub fn replace_op(ir: &mut Ir, op: Op, values: &[Value]) {
    let returns = |ir: &Ir, used: Use| {
        ir.has(used.op, Traits::TERMINATOR)
            && ir.parent(used.op).is_some_and(|parent| ir.has(parent, Traits::FUNCTION))
    };
    let is_strict =
        |ir: &Ir, used: Use| returns(ir, used) || matches!(ir.dialect_name(used.op), "func" | "cf");
    let mut retyped = None;
    for (result, &value) in ir.results(op).to_vec().into_iter().zip(values) {
        let ty = ir.ty(result);
        if ty != ir.ty(value) && ir.uses(result).iter().any(|&used| is_strict(ir, used)) {
            let is_same_op =
                |cast: &OpState| cast.name == ir.name(op) && cast.operands == ir.operands(op);
            match (ir.def(op).dialect.cast)(ir, value, ty) {
                // The op is that very cast, so it stays for those who need it.
                Some(cast) if is_same_op(&cast) => {
                    return ir.replace_uses_if(result, value, |ir, used| !is_strict(ir, used));
                }
                Some(cast) => {
                    let cast = Builder::before(ir, op).emit(cast);
                    ir.replace_uses_if(result, cast, is_strict);
                }
                None => retyped = ir.enclosing_function(op),
            }
        }
    }
    ir.replace(op, values);
    retyped.into_iter().for_each(|function| ir.sync_signature(function));
}
