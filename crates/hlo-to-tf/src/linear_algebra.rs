//! Factors and solutions of small matrices: StableHLO's two ops, and the LAPACK routines that JAX
//! calls for the CPU. Each takes a few ops for every column.

use crate::site::{HloSite, broadcast_to, call_arguments, flipped};
use tfmill_ir::{Attrs, Type, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Expr, Site, Size};

pub const COMPLETING: &[Rule] = lowerings![
    "cholesky" => cholesky_factor,
    "custom_call" => lapack,
    "triangular_solve" => triangular_solve,
];

/// More would swamp the graph.
const MOST_COLUMNS: i64 = 32;

/// Matrices in one batch axis, with the numbers of their rows and columns laid along them.
struct Matrices<'g> {
    all: Expr<'g>,
    batch: Vec<Size<'g>>,
    rows: Expr<'g>,
    columns: Expr<'g>,
    /// The length of the diagonal.
    steps: i64,
}

impl<'g> Matrices<'g> {
    fn of(x: Expr<'g>) -> Option<Matrices<'g>> {
        let (height, width) = (x.ty().dim(-2)?, x.ty().dim(-1)?);
        require!(x.element() == Type::F32 && (1..=MOST_COLUMNS).contains(&height.min(width)));
        Some(Matrices {
            all: x.reshape(&[-1, height, width]),
            batch: x.sizes()?.split_last_chunk::<2>()?.0.to_vec(),
            rows: x.graph.iota(Size::Known(height)).expand_dims(1),
            columns: x.graph.iota(Size::Known(width)),
            steps: height.min(width),
        })
    }

    /// Gives `x` the batch axes back.
    fn unflattened(&self, x: Expr<'g>) -> Option<Expr<'g>> {
        Some(x.reshape_to(&[&self.batch[..], &x.sizes()?[1..]].concat()))
    }

    /// A vector for each matrix, from its entries as matrices of one element.
    fn vectors(&self, entries: &[Expr<'g>]) -> Option<Expr<'g>> {
        let graph = self.all.graph;
        let joined = if let [only] = *entries { only } else { graph.concat(entries, graph.int(1)) };
        self.unflattened(joined.reshape(&[-1, entries.len() as i64]))
    }
}

/// One row or column, which keeps its axis.
fn line(x: Expr, axis: i64, index: i64) -> Expr {
    x.slice(axis, index, Some(index + 1), 1)
}

fn flipped_if(condition: bool, x: Expr) -> Option<Expr> {
    if condition { flipped(x) } else { Some(x) }
}

fn lapack(site: Site) -> Option<Vec<Expr>> {
    let config: Attrs = site.get("mhlo.backend_config").or(site.get("backend_config"))?;
    let is =
        |option: &str, letter: u8| Some(config.get(option)?.get::<i64>()? == i64::from(letter));
    match (&*site.get::<String>("call_target_name")?, &call_arguments(site)[..]) {
        ("lapack_sgeqrf_ffi", &[a]) => reflect(&Matrices::of(a)?),
        ("lapack_sgetrf_ffi", &[a]) => eliminate(&Matrices::of(a)?),
        ("lapack_sorgqr_ffi", &[a, scales]) => Some(vec![reflections(&Matrices::of(a)?, scales)?]),
        ("lapack_spotrf_ffi", &[a]) => {
            let (it, factor) = (Matrices::of(a)?, cholesky(a, is("uplo", b'L')?)?);
            let is_sound = factor.greater(0.0) | it.rows.not_equal(it.columns);
            let is_definite = is_sound.reduce("tf.All", site.graph.ints(&[-2, -1]), false);
            Some(vec![factor, (!is_definite).cast(Type::I32)])
        }
        ("lapack_strsm_ffi", &[a, b]) => {
            let system = Triangular {
                is_left: is("side", b'L')?,
                is_lower: is("uplo", b'L')?,
                is_transposed: !is("trans_x", b'N')?,
                has_unit_diagonal: is("diag", b'U')?,
            };
            Some(vec![system.solve(a, b)?])
        }
        _ => None,
    }
}

fn cholesky_factor(site: Site) -> Option<Expr> {
    cholesky(site.operand(0)?, site.flag("lower"))
}

fn cholesky(a: Expr, is_lower: bool) -> Option<Expr> {
    require!(a.ty().is_float());
    flipped_if(!is_lower, flipped_if(!is_lower, a)?.op("tf.Cholesky", &[]).emit_as(a.ty()))
}

/// How the triangular matrix of a system of equations is to be read.
struct Triangular {
    is_left: bool,
    is_lower: bool,
    is_transposed: bool,
    has_unit_diagonal: bool,
}

impl Triangular {
    /// `x a = b` is `a' x' = b'`.
    fn solve<'g>(&self, mut a: Expr<'g>, b: Expr<'g>) -> Option<Expr<'g>> {
        require!(a.ty().is_float() && a.rank()? >= 2);
        if self.has_unit_diagonal {
            let numbers = a.graph.iota(a.size(-1));
            a = numbers.expand_dims(1).equal(numbers).select(a.scalar(1.0), a);
        }
        let b = flipped_if(!self.is_left, b)?;
        let x = a.op("tf.MatrixTriangularSolve", &[b]).attr("lower", self.is_lower);
        flipped_if(
            !self.is_left,
            x.attr("adjoint", self.is_transposed == self.is_left).emit_as(b.ty()),
        )
    }
}

fn triangular_solve(site: Site) -> Option<Expr> {
    let system = Triangular {
        is_left: site.flag("left_side"),
        is_lower: site.flag("lower"),
        is_transposed: site.keyword("transpose_a")? != "NO_TRANSPOSE",
        has_unit_diagonal: site.flag("unit_diagonal"),
    };
    system.solve(site.operand(0)?, site.operand(1)?)
}

/// LU with the largest pivot of each column: both factors in one matrix, the row that each step
/// swapped in, counted from one, and no complaint.
fn eliminate<'g>(it: &Matrices<'g>) -> Option<Vec<Expr<'g>>> {
    let (mut a, graph, mut swaps) = (it.all, it.all.graph, Vec::new());
    for step in 0..it.steps {
        let candidates = line(a, 2, step).abs().slice(1, step, None, 1);
        let best = candidates.op("tf.ArgMax", &[graph.int(1)]).emit_to(Type::I32) + step as f64;
        let chosen = a.op("tf.GatherV2", &[best, graph.int(1)]).attr("batch_dims", 1i64).emit();
        let (best, pivot) = (best.expand_dims(1), line(chosen, 2, step));
        swaps.push(best + 1.0);
        a = it.rows.equal(best).select(line(a, 1, step), a);
        a = it.rows.equal(step as f64).select(chosen, a);
        // Under a pivot of zero all is zero, and stays so.
        let factors = line(a, 2, step) / pivot.equal(0.0).select(a.scalar(1.0), pivot);
        let reduced = it.columns.equal(step as f64).select(factors, a - factors * chosen);
        a = (it.rows.greater(step as f64) & it.columns.greater_equal(step as f64))
            .select(reduced, a);
    }
    Some(vec![it.unflattened(a)?, it.vectors(&swaps)?, broadcast_to(graph.int(0), &it.batch)])
}

/// Reflects the columns of `x` in the plane across `normal`, whose `scale` is 2 over its square.
fn reflected<'g>(x: Expr<'g>, normal: Expr<'g>, scale: Expr<'g>) -> Expr<'g> {
    x - normal * scale * (normal * x).reduce("tf.Sum", x.graph.ints(&[1]), true)
}

/// The normal of a step: zeros, a one, and then what `column` has below the diagonal.
fn normal<'g>(it: &Matrices<'g>, column: Expr<'g>, step: i64) -> Expr<'g> {
    it.rows.greater(step as f64).select(column, it.rows.equal(step as f64).cast(Type::F32))
}

/// QR by Householder's reflections: `R` with their normals below it, and their scales.
fn reflect<'g>(it: &Matrices<'g>) -> Option<Vec<Expr<'g>>> {
    let (mut a, mut scales) = (it.all, Vec::new());
    for step in 0..it.steps {
        let (column, is_below) = (line(a, 2, step), it.rows.greater(step as f64));
        let (top, rest) = (line(column, 1, step), is_below.select(column, a.scalar(0.0)));
        let squares = (rest * rest).reduce("tf.Sum", a.graph.ints(&[1]), true);
        let (is_done, length) = (squares.equal(0.0), (top * top + squares).sqrt());
        let diagonal = is_done.select(top, top.less(0.0).select(length, -length));
        let scale = is_done.select(a.scalar(0.0), 1.0 - top / diagonal);
        let normal = normal(it, rest / is_done.select(a.scalar(1.0), top - diagonal), step);
        let stored = is_below.select(normal, it.rows.equal(step as f64).select(diagonal, column));
        a = it.columns.greater(step as f64).select(reflected(a, normal, scale), a);
        a = it.columns.equal(step as f64).select(stored, a);
        scales.push(scale);
    }
    Some(vec![it.unflattened(a)?, it.vectors(&scales)?])
}

/// `Q`, from what [`reflect`] gives.
fn reflections<'g>(it: &Matrices<'g>, scales: Expr<'g>) -> Option<Expr<'g>> {
    let count = scales.ty().dim(-1).filter(|count| (1..=it.steps).contains(count))?;
    let (scales, identity) = (scales.reshape(&[-1, 1, count]), it.rows.equal(it.columns));
    let q = (0..count).rev().fold(identity.cast(Type::F32), |q, step| {
        reflected(q, normal(it, line(it.all, 2, step), step), line(scales, 2, step))
    });
    it.unflattened(q)
}
