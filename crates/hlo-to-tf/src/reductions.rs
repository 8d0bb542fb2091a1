//! Reductions over whole axes.

use crate::body::{Body, inputs_and_initial};
use crate::elementwise::binary_name;
use crate::indexing::is_iota;
use crate::pattern::Bindings;
use crate::site::{HloSite, combiner, producer, sizes_at, splat, transposed};
use tfmill_hlo::dimensions::{others, pick};
use tfmill_ir::{Name, Tensor, Type, TypeKind, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};

pub const RULES: &[Rule] = lowerings!["reduce" => reduce, "reduce" => arg_extreme];
pub const COMPLETING: &[Rule] = lowerings!["divide" => mean];
pub const LAST_RESORTS: &[Rule] = lowerings!["reduce" => reduce_in_pairs];

/// Whether combining with `initial` changes nothing.
pub fn is_neutral(combiner: &str, initial: Expr) -> bool {
    let (lowest, highest) = match *initial.element().kind() {
        TypeKind::Int(1, _) => (0.0, 1.0),
        TypeKind::Int(bits, _) if initial.ty().is_unsigned() => (0.0, f64::from(bits).exp2() - 1.0),
        TypeKind::Int(bits, _) => (-f64::from(bits - 1).exp2(), f64::from(bits - 1).exp2() - 1.0),
        _ => (f64::NEG_INFINITY, f64::INFINITY),
    };
    let neutral = match combiner {
        "add" | "or" => 0.0,
        "multiply" => 1.0,
        "and" if initial.element() == Type::BOOL => 1.0,
        "maximum" => lowest,
        "minimum" => highest,
        _ => return false,
    };
    splat(initial) == Some(neutral)
}

fn reduction_name(combiner: &str, element: Type) -> Option<Name> {
    Some(match binary_name(combiner, element)? {
        "tf.AddV2" => "tf.Sum",
        "tf.Mul" => "tf.Prod",
        "tf.Maximum" => "tf.Max",
        "tf.Minimum" => "tf.Min",
        "tf.LogicalAnd" => "tf.All",
        "tf.LogicalOr" => "tf.Any",
        _ => return None,
    })
}

fn reduce(site: Site) -> Option<Expr> {
    let ([x, initial], combiner, element) =
        (site.inputs()?, site.read(combiner)?, site.ty().element());
    let axes = site.graph.longs(&site.ints("dimensions")?);
    let reduced = x.cast(element).reduce(reduction_name(combiner, element)?, axes, false);
    if is_neutral(combiner, initial) {
        return Some(reduced);
    }
    let name = binary_name(combiner, element)?;
    Some(reduced.apply(if name == "tf.AddV2" { "tf.Add" } else { name }, &[initial.cast(element)]))
}

/// Each round combines neighbours, which halves the number of terms and keeps their order.
fn reduce_in_pairs<'g>(site: Site<'g>) -> Option<Vec<Expr<'g>>> {
    let ([inputs, initial], axes) = (inputs_and_initial(site)?, site.ints("dimensions")?);
    let body = Body::of(site, 2 * inputs.len(), inputs.len())?;
    let kept = others(inputs[0].rank()?, &axes);
    let mut count = tfmill_kernels::shape::product(&pick(inputs[0].shape()?, &axes)?);
    require!(count > 0);
    let sizes = [vec![Size::Known(count)], sizes_at(inputs[0], &kept)?].concat();
    let order = [axes, kept].concat();
    let mut terms: Vec<Expr> =
        inputs.iter().map(|&x| transposed(x, &order).reshape_to(&sizes)).collect();
    while count > 1 {
        let paired = count / 2 * 2;
        let from = |first| -> Vec<Expr> {
            terms.iter().map(|x| x.slice(0, first, Some(paired), 2)).collect()
        };
        let pairs = body.combine(&from(0), &from(1));
        let with_last = |(pairs, all): (Expr<'g>, &Expr<'g>)| {
            let last = || all.slice(0, paired, None, 1).cast(pairs.element());
            if paired == count {
                pairs
            } else {
                site.graph.concat(&[pairs, last()], site.graph.int(0))
            }
        };
        terms = pairs.into_iter().zip(&terms).map(with_last).collect();
        count -= count / 2;
    }
    Some(body.combine(&initial, &terms.iter().map(|x| x.at(0, 0)).collect::<Vec<_>>()))
}

/// A sum over the number of its terms, perhaps with the summed axes put back in between.
fn mean(site: Site) -> Option<Expr> {
    let [dividend, count] = site.inputs()?;
    let spread = producer(dividend, "broadcast_in_dim");
    let sum = producer(spread.map_or(dividend, |it| it.operands()[0]), "reduce")?;
    let ([x, initial], axes) = (sum.inputs()?, sum.ints("dimensions")?);
    require!(sum.read(combiner)? == "add" && is_neutral("add", initial));
    require!(x.element() == Type::F32 && site.ty().element() == Type::F32);
    let (shape, result) = (x.ty().shape()?, site.ty().shape()?);
    let terms = pick(shape, &axes)?;
    require!(terms.iter().all(|&size| size > 0));
    require!(splat(count)? == terms.iter().map(|&size| size as f64).product());
    if let Some(spread) = spread {
        let kept = others(shape.len(), &axes);
        require!(spread.ints("broadcast_dimensions")? == kept && result.len() == shape.len());
        require!(pick(result, &kept) == pick(shape, &kept));
        require!(pick(result, &axes)?.iter().all(|&size| size == 1));
    }
    Some(x.reduce("tf.Mean", site.graph.longs(&axes), spread.is_some()))
}

/// The arguments of an op's body under these names, and what the body returns.
pub fn body<'g>(site: Site<'g>, names: &[&str]) -> Option<(Bindings<'g>, Vec<Expr<'g>>)> {
    let (args, results) = site
        .read(|ir, op| Some((ir.args(ir.body(op)?).to_vec(), ir.yielded(ir.body(op)?).to_vec())))?;
    require!(args.len() >= names.len());
    let bind =
        |bound: Bindings<'g>, (name, arg): (&&str, _)| bound.with(name, site.graph.expr(arg));
    let bound = names.iter().zip(args).try_fold(Bindings::default(), bind)?;
    Some((bound, results.into_iter().map(|value| site.graph.expr(value)).collect()))
}

/// The greatest or least value and the first index at which it stands, as JAX and PyTorch put it.
fn arg_extreme(site: Site) -> Option<[Expr; 2]> {
    let ([x, indices, initial, first], axes) = (site.inputs()?, site.ints("dimensions")?);
    let (args, results) = body(site, &["a", "i", "b", "j"])?;
    let (&[axis], &[value, index]) = (&axes[..], &results[..]) else { return None };
    require!(is_iota(indices, axis) && splat(first) == Some(0.0));
    let picks = |strict: &str, weak: &str| {
        let earlier = "select(or(wins,and(EQ(a,b),LT(i,j))),i,j)";
        [
            (format!("or({strict}(a,b),NE(a,a))"), earlier),
            (format!("{strict}(a,b)"), earlier),
            (format!("{weak}(a,b)"), "select(EQ(a,b),minimum(i,j),select(wins,i,j))"),
        ]
        .iter()
        .any(|(wins, choice)| {
            let found = args.matching(&format!("select(wins={wins},a,b)"), value);
            found.and_then(|found| found.matching(choice, index)).is_some()
        })
    };
    let (combiner, name) = match (picks("GT", "GE"), picks("LT", "LE")) {
        (true, _) => ("maximum", "tf.ArgMax"),
        (_, true) => ("minimum", "tf.ArgMin"),
        _ => return None,
    };
    require!(is_neutral(combiner, initial));
    let axis = site.graph.constant_in("arith", Tensor::vector(vec![axis as i32]));
    let extreme = x.reduce(reduction_name(combiner, x.element())?, axis, false);
    Some([extreme, x.op(name, &[axis]).emit_as(*site.types().get(1)?)])
}
