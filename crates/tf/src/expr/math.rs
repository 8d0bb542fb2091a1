//! Arithmetic on [`Expr`]s. A plain number becomes a scalar of the other operand's type.

use tfmill_ir::{Name, Type};

use super::{Expr, Operand};

tfmill_formula::arithmetic! {
    prefix { Neg neg "tf.Neg", Not not "tf.LogicalNot" }
    infix {
        Add add "tf.AddV2", Sub sub "tf.Sub", Mul mul "tf.Mul", Div div "tf.Div",
        BitAnd bitand "tf.LogicalAnd", BitOr bitor "tf.LogicalOr",
    }
    unary {
        abs "tf.Abs", ceil "tf.Ceil", cos "tf.Cos", exp "tf.Exp", floor "tf.Floor", log "tf.Log",
        log1p "tf.Log1p", rsqrt "tf.Rsqrt", sign "tf.Sign", sin "tf.Sin", sqrt "tf.Sqrt",
        tanh "tf.Tanh",
    }
    binary {
        equal "tf.Equal", not_equal "tf.NotEqual", less "tf.Less", less_equal "tf.LessEqual",
        greater "tf.Greater", greater_equal "tf.GreaterEqual", max "tf.Maximum", min "tf.Minimum",
        floor_div "tf.FloorDiv", floor_mod "tf.FloorMod", pow "tf.Pow",
    }
}

impl<'g> Expr<'g> {
    /// `then` where this holds, and `otherwise` elsewhere.
    pub fn select(self, then: Expr<'g>, otherwise: Expr<'g>) -> Expr<'g> {
        self.apply("tf.SelectV2", &[then, otherwise])
    }

    pub fn cast(self, element: Type) -> Expr<'g> {
        if self.element() == element { self } else { self.op("tf.Cast", &[]).emit_to(element) }
    }

    /// A reduction such as `tf.Sum`.
    pub fn reduce(self, name: Name, axes: Expr<'g>, keep_dims: bool) -> Expr<'g> {
        self.op(name, &[axes]).attr("keep_dims", keep_dims).emit()
    }

    /// Sums over one axis, which goes away.
    pub fn sum(self, axis: i64) -> Expr<'g> {
        self.reduce("tf.Sum", self.graph.ints(&[axis]), false)
    }

    /// `coefficients[0] * x^n + ... + coefficients[n]`, by Horner's rule.
    pub fn polynomial(self, coefficients: &[f64]) -> Expr<'g> {
        match *coefficients {
            [first, second, ref rest @ ..] => {
                rest.iter().fold(self * first + second, |sum, &it| sum * self + it)
            }
            _ => self.scalar(coefficients.first().copied().unwrap_or(0.0)),
        }
    }
}
