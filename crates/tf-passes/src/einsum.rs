//! `Einsum` as transpositions and a batched matrix product, and the other way round.

use tfmill_ir::{Tensor, Type, require};
use tfmill_kernels::shape;
use tfmill_rewrite::{Pass, Rule};
use tfmill_tf::einsum::{Equation, Label};
use tfmill_tf::expr::{Expr, Graph, Site, Size};
use tfmill_tf::formulas;

pub static EINSUM: Pass =
    Pass::rules("tf-einsum", "Lowers each Einsum that is a sum or a matrix product", &[PRODUCTS]);

pub static BATCH_MATMUL_TO_EINSUM: Pass = Pass::rules(
    "tf-batch-matmul-to-tf-einsum",
    "Writes batched matrix products as Einsum",
    &[formulas!["tf.BatchMatMul" | "tf.BatchMatMulV2" => from_batch_matmul]],
);

static PRODUCTS: &[Rule] = formulas!["tf.Einsum" => |op| lower(op, false)];

/// Lowers every `Einsum` of ranked operands, also with diagonals and axes that only one side has.
pub static RULES: &[Rule] = formulas!["tf.Einsum" | "tf.XlaEinsum" => |op| lower(op, true)];

fn from_batch_matmul(matmul: Site) -> Option<Expr> {
    let [a, b] = matmul.inputs()?;
    let (adjoint_a, adjoint_b) = (matmul.flag("adj_x"), matmul.flag("adj_y"));
    require!(
        a.rank()? >= 2 && b.rank()? >= 2 && !(a.ty().is_complex() && (adjoint_a || adjoint_b))
    );
    let equation = format!(
        "...{},...{}->...mn",
        if adjoint_a { "km" } else { "mk" },
        if adjoint_b { "nk" } else { "kn" }
    );
    Some(a.op("tf.Einsum", &[b]).attr("equation", equation).emit())
}

/// A tensor whose axes have names.
#[derive(Clone)]
struct Term<'g> {
    value: Expr<'g>,
    labels: Vec<Label>,
}

fn lower(einsum: Site, general: bool) -> Option<Expr> {
    let operands = einsum.operands();
    let ranks: Vec<_> = operands.iter().map(|operand| operand.rank()).collect::<Option<_>>()?;
    let Equation { inputs, output } = Equation::parse(&einsum.get::<String>("equation")?, &ranks)?;
    require!(
        repeated(&output).is_none()
            && (general || inputs.iter().all(|labels| repeated(labels).is_none()))
    );
    let term = |(value, labels)| Term { value, labels }.diagonal();
    let terms: Vec<Term> = operands.into_iter().zip(inputs).map(term).collect::<Option<_>>()?;
    let result = match &terms[..] {
        [only] => only.summed(&output),
        [a, b] => {
            let (left, right) = (
                a.summed(&[&output[..], &b.labels].concat()),
                b.summed(&[&output[..], &a.labels].concat()),
            );
            require!(general || (left.labels == a.labels && right.labels == b.labels));
            product(&left, &right, &output)?
        }
        _ => return None,
    };
    Some(result.arranged(&output).value)
}

/// A label that occurs twice.
fn repeated(labels: &[Label]) -> Option<Label> {
    (0..labels.len()).find(|&axis| labels[..axis].contains(&labels[axis])).map(|axis| labels[axis])
}

fn ints(graph: Graph, values: impl IntoIterator<Item = usize>) -> Expr {
    graph.constant_in(
        "arith",
        Tensor::vector(values.into_iter().map(|value| value as i32).collect()),
    )
}

/// Reshapes with a constant, if `shape` has so few open sizes that one can say it.
fn reshape<'g>(x: Expr<'g>, shape: &[i64]) -> Option<Expr<'g>> {
    require!(shape::is_static(shape) || shape.iter().filter(|&&size| size <= 0).count() == 1);
    Some(x.apply("tf.Reshape", &[x.graph.constant_in("arith", Tensor::vector(shape.to_vec()))]))
}

impl<'g> Term<'g> {
    fn axes(&self, labels: &[Label]) -> Vec<usize> {
        labels.iter().filter_map(|label| self.labels.iter().position(|own| own == label)).collect()
    }

    fn sizes(&self, labels: &[Label]) -> Vec<i64> {
        self.axes(labels)
            .into_iter()
            .map(|axis| self.value.ty().dim(axis as i64).unwrap_or(shape::OPEN))
            .collect()
    }

    fn filtered(&self, keep: impl Fn(&Label) -> bool) -> Vec<Label> {
        self.labels.iter().copied().filter(keep).collect()
    }

    fn permuted(&self, order: Vec<usize>) -> Self {
        let labels = order.iter().map(|&axis| self.labels[axis]).collect();
        let value = if order.is_sorted() {
            self.value
        } else {
            self.value.apply("tf.Transpose", &[ints(self.value.graph, order)])
        };
        Term { value, labels }
    }

    /// With its axes in the order that they have among `labels`.
    fn arranged(&self, labels: &[Label]) -> Self {
        self.permuted(self.axes(labels))
    }

    /// Summed over the axes that are not to be `kept`.
    fn summed(&self, kept: &[Label]) -> Self {
        let axes = self.axes(&self.filtered(|label| !kept.contains(label)));
        let value = if axes.is_empty() {
            self.value
        } else {
            self.value.reduce("tf.Sum", ints(self.value.graph, axes), false)
        };
        Term { value, labels: self.filtered(|label| kept.contains(label)) }
    }

    /// With one axis for each label. In a flattened square, the diagonal is evenly spaced.
    fn diagonal(mut self) -> Option<Self> {
        while let Some(label) = repeated(&self.labels) {
            let mut order: Vec<_> = (0..self.labels.len()).collect();
            order.sort_by_key(|&axis| self.labels[axis] == label);
            self = self.permuted(order);
            let size = self.value.ty().dim(-1)?;
            let mut sizes = self.value.sizes()?;
            sizes.splice(sizes.len() - 2.., [Size::Known(size.checked_mul(size)?)]);
            self.value = self.value.reshape_to(&sizes).slice(-1, 0, None, size + 1);
            self.labels.pop();
        }
        Some(self)
    }

    /// With one axis for each group of labels, which must be in order.
    fn grouped(&self, groups: &[&[Label]]) -> Expr<'g> {
        let (x, graph) = (self.value, self.value.graph);
        if groups.iter().all(|group| group.len() == 1) {
            return x;
        }
        let shape: Vec<_> = groups.iter().map(|group| shape::product(&self.sizes(group))).collect();
        reshape(x, &shape).unwrap_or_else(|| {
            let ids = groups
                .iter()
                .enumerate()
                .flat_map(|(id, group)| std::iter::repeat_n(id, group.len()));
            let sizes = x.measure(Type::I32).apply(
                "tf.UnsortedSegmentProd",
                &[ints(graph, ids), graph.int(groups.len() as i64)],
            );
            x.op("tf.Reshape", &[sizes]).emit_as(x.ty().with_shape(&shape))
        })
    }
}

fn each(labels: &[Label]) -> Vec<&[Label]> {
    labels.chunks(1).collect()
}

/// The product of two terms, each of whose labels the other one or the output has too.
fn product<'g>(a: &Term<'g>, b: &Term<'g>, output: &[Label]) -> Option<Term<'g>> {
    let summed = a.filtered(|label| !output.contains(label));
    if summed.is_empty() {
        let spread = |term: &Term<'g>| {
            let groups = each(output)
                .into_iter()
                .map(|label| if term.labels.contains(&label[0]) { label } else { &[] });
            term.arranged(output)
                .grouped(&groups.skip_while(|group| group.is_empty()).collect::<Vec<_>>())
        };
        return Some(Term { value: spread(a) * spread(b), labels: output.to_vec() });
    }
    let batch = a.filtered(|label| output.contains(label) && b.labels.contains(label));
    let (rows, columns) = (
        a.filtered(|label| !b.labels.contains(label)),
        b.filtered(|label| !a.labels.contains(label)),
    );
    let (left, right) = (
        a.arranged(&[&batch[..], &rows, &summed].concat()),
        b.arranged(&[&batch[..], &summed, &columns].concat()),
    );

    // A lone matrix on the right broadcasts, so the rows can keep their axes.
    let row_groups =
        if batch.is_empty() && !rows.is_empty() { each(&rows) } else { vec![&rows[..]] };
    let left = left.grouped(&[&each(&batch)[..], &row_groups, &[&summed]].concat());
    let right = right.grouped(&[&each(&batch)[..], &[&summed, &columns]].concat());
    let value = left
        .op("tf.BatchMatMulV2", &[right])
        .attr("adj_x", false)
        .attr("adj_y", false)
        .terse()
        .emit();
    let product = Term { value, labels: [&batch[..], &rows, &columns].concat() };
    if columns.len() == 1 && row_groups.len() == rows.len() {
        return Some(product);
    }

    let sources = [(&product, &batch), (a, &rows), (b, &columns)];
    let shape: Vec<_> = sources.iter().flat_map(|(term, labels)| term.sizes(labels)).collect();
    let value = reshape(value, &shape).unwrap_or_else(|| {
        let graph = value.graph;
        let sizes =
            sources.iter().filter(|(_, labels)| !labels.is_empty()).map(|(term, labels)| {
                term.value.measure(Type::I32).apply("tf.Gather", &[ints(graph, term.axes(labels))])
            });
        let sizes: Vec<_> = sizes.collect();
        value
            .op("tf.Reshape", &[graph.int(0).apply("tf.Concat", &sizes)])
            .emit_as(value.ty().with_shape(&shape))
    });
    Some(Term { value, ..product })
}
