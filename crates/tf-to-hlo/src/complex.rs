//! The hyperbolic and inverse functions of complex numbers. The inverses follow Kahan's "Branch
//! cuts for complex elementary functions", so that the sign of a zero chooses the side of a cut.

use tfmill_ir::{Type, TypeKind};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site};

pub const RULES: &[Rule] = lowerings![
    "tf.Acos" | "tf.Acosh" | "tf.Asin" | "tf.Asinh" | "tf.Atan" | "tf.Atanh" | "tf.Cosh" | "tf.Sinh"
        => complex_function,
];

#[derive(Clone, Copy)]
struct Complex<'g> {
    re: Expr<'g>,
    im: Expr<'g>,
}

impl<'g> Complex<'g> {
    fn of(z: Expr<'g>, part: Type) -> Self {
        let [re, im] = ["tf.Real", "tf.Imag"].map(|name| z.op(name, &[]).emit_to(part));
        Complex { re, im }
    }

    fn join(self) -> Expr<'g> {
        let element = Type::new(TypeKind::Complex(self.re.element()));
        self.re.op("tf.Complex", &[self.im]).emit_to(element)
    }

    fn apply(self, name: &'static str) -> Self {
        Complex::of(self.join().apply(name, &[]), self.re.element())
    }

    fn negated(self) -> Self {
        Complex { re: -self.re, im: -self.im }
    }

    /// `sqrt(self + shift)`
    fn root(self, shift: f64) -> Self {
        Complex { re: self.re + shift, ..self }.apply("tf.Sqrt")
    }

    /// `-i f(i self)`, which turns a circular function into its hyperbolic one, and back.
    fn turned(self, function: fn(Self) -> Self) -> Self {
        let result = function(Complex { re: -self.im, im: self.re });
        Complex { re: result.im, im: -result.re }
    }

    fn asin(self) -> Self {
        let (a, b) = (self.negated().root(1.0), self.root(1.0));
        Complex {
            re: angle(self.re, a.re * b.re - a.im * b.im),
            im: area(a.re * b.im - a.im * b.re),
        }
    }

    fn acos(self) -> Self {
        let (a, b) = (self.negated().root(1.0), self.root(1.0));
        Complex { re: angle(a.re, b.re) * 2.0, im: area(b.re * a.im - b.im * a.re) }
    }

    fn acosh(self) -> Self {
        let (a, b) = (self.root(-1.0), self.root(1.0));
        Complex { re: area(a.re * b.re + a.im * b.im), im: angle(a.im, b.re) * 2.0 }
    }

    fn atanh(self) -> Self {
        let (a, b) = (self.apply("tf.Log1p"), self.negated().apply("tf.Log1p"));
        Complex { re: (a.re - b.re) * 0.5, im: (a.im - b.im) * 0.5 }
    }

    /// `cosh` from the names of the real `cosh` and `sinh`, and `sinh` from them swapped.
    fn hyperbolic(self, with_cosine: &'static str, with_sine: &'static str) -> Self {
        let (a, b) = (self.re.apply(with_cosine, &[]), self.re.apply(with_sine, &[]));
        Complex { re: a * self.im.cos(), im: b * self.im.sin() }
    }
}

fn angle<'g>(y: Expr<'g>, x: Expr<'g>) -> Expr<'g> {
    y.apply("tf.Atan2", &[x])
}

fn area(x: Expr) -> Expr {
    x.apply("tf.Asinh", &[])
}

fn complex_function(site: Site) -> Option<Expr> {
    let [z] = site.inputs().filter(|[z]| z.rank().is_some())?;
    let &TypeKind::Complex(part) = z.element().kind() else { return None };
    let z = Complex::of(z, part);
    let result = match site.name() {
        "tf.Acos" => z.acos(),
        "tf.Acosh" => z.acosh(),
        "tf.Asin" => z.asin(),
        "tf.Asinh" => z.turned(Complex::asin),
        "tf.Atan" => z.turned(Complex::atanh),
        "tf.Atanh" => z.atanh(),
        "tf.Cosh" => z.hyperbolic("tf.Cosh", "tf.Sinh"),
        _ => z.hyperbolic("tf.Sinh", "tf.Cosh"),
    };
    Some(result.join())
}
