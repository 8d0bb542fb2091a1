//! The `tf.Xla*` ops that are StableHLO's under another name. A function that one of them applies
//! is called from the region of the new op.

use tfmill_hlo::attrs::{enum_attr, padding};
use tfmill_hlo::dimensions::Scatter;
use tfmill_hlo_passes::build::{DIALECT, HloExpr, axis_of, list, op, with_body};
use tfmill_ir::{Attr, Op, Type, intern, require};
use tfmill_rewrite::Rule;
use tfmill_tf::expr::{Draft, Expr, Site};
use tfmill_tf::xla::{ScatterDimensions, dimension_numbers};

pub const RULES: &[Rule] = lowerings![
    "tf.XlaBroadcastHelper" => same_rank,
    "tf.XlaCustomCall" | "tf.XlaCustomCallV2" => custom_call,
    "tf.XlaKeyValueSort" | "tf.XlaSort" => sort_by_key,
    "tf.XlaOptimizationBarrier" => barrier,
    "tf.XlaPad" => xla_pad,
    "tf.XlaReduce" | "tf.XlaVariadicReduce" | "tf.XlaVariadicReduceV2" => xla_reduce,
    "tf.XlaReducePrecision" => reduce_precision,
    "tf.XlaReduceWindow" => xla_reduce_window,
    "tf.XlaRngBitGenerator" => random_bits,
    "tf.XlaScatter" => xla_scatter,
    "tf.XlaSelectAndScatter" => select_and_scatter,
    "tf.XlaVariadicSort" => variadic_sort,
];

/// The function in the attribute `name`, if it is known to work on scalars.
fn scalar_function(site: Site, name: &str) -> Option<Op> {
    let function = site.read(|ir, op| ir.resolve(op, name))?;
    let (inputs, results) = site.graph.ir().signature(function);
    inputs.iter().chain(results).all(|ty| ty.rank() == Some(0)).then_some(function)
}

/// Adds a region that calls the function in the attribute `name`.
fn calling<'g>(site: Site<'g>, draft: Draft<'g>, name: &str) -> Option<Draft<'g>> {
    let function = scalar_function(site, name)?;
    let callee = intern(site.graph.ir().symbol_name(function)?);
    let (inputs, results) = site.graph.ir().signature(function);
    Some(draft.region(inputs, "stablehlo.return", |args| {
        site.graph.op("func.call", args).attr("callee", Attr::Symbol(callee)).emit_all(results)
    }))
}

/// Sets each attribute to the constant operand beside its name.
fn with_lists<'g>(draft: Draft<'g>, lists: &[(&'static str, Expr)]) -> Option<Draft<'g>> {
    lists.iter().try_fold(draft, |draft, &(name, operand)| {
        let numbers = operand.as_ints()?;
        let pairs =
            || numbers.as_chunks().0.iter().map(|&[low, high]| (low, high)).collect::<Vec<_>>();
        Some(draft.attr(name, if name == "padding" { padding(&pairs()) } else { list(&numbers) }))
    })
}

fn xla_pad(site: Site) -> Option<Expr> {
    let [x, value, low, high, gaps] = site.inputs()?;
    let lists =
        [("edge_padding_low", low), ("edge_padding_high", high), ("interior_padding", gaps)];
    Some(with_lists(x.hlo("pad", &[value]), &lists)?.emit_as(site.ty()))
}

fn xla_reduce(site: Site) -> Option<Vec<Expr>> {
    let axes = list(&site.get::<Vec<i64>>("dimensions_to_reduce")?);
    let reduce = op(site.graph, "reduce", &site.operands()).attr("dimensions", axes);
    Some(calling(site, reduce, "reducer")?.emit_all(&site.types()))
}

fn xla_reduce_window(site: Site) -> Option<Expr> {
    let [x, initial, sizes, strides, bases, dilations, margins] = site.inputs()?;
    let lists = [
        ("window_dimensions", sizes),
        ("window_strides", strides),
        ("base_dilations", bases),
        ("window_dilations", dilations),
        ("padding", margins),
    ];
    let reduce = with_lists(x.hlo("reduce_window", &[initial]), &lists)?;
    Some(calling(site, reduce, "computation")?.emit_as(site.ty()))
}

fn select_and_scatter(site: Site) -> Option<Expr> {
    let [x, sizes, strides, margins, source, initial] = site.inputs()?;
    let lists = [("window_dimensions", sizes), ("window_strides", strides), ("padding", margins)];
    let draft = with_lists(x.hlo("select_and_scatter", &[source, initial]), &lists)?;
    scalar_function(site, "scatter")?;
    Some(calling(site, calling(site, draft, "select")?, "scatter")?.emit_as(x.ty()))
}

fn xla_scatter(site: Site) -> Option<Expr> {
    let [x, indices, updates] = site.inputs()?;
    let it: ScatterDimensions = site.read(dimension_numbers)?;
    let numbers = Scatter {
        update_window_dims: it.update_window_dims,
        inserted_window_dims: it.inserted_window_dims,
        input_batching_dims: it.input_batching_dims,
        scatter_indices_batching_dims: it.scatter_indices_batching_dims,
        scatter_dims_to_operand_dims: it.scatter_dims_to_operand_dims,
        index_vector_dim: it.index_vector_dim,
    };
    let scatter = (x.hlo("scatter", &[indices, updates]))
        .attr(Scatter::ATTR, numbers.attr(DIALECT))
        .attr("indices_are_sorted", site.flag("indices_are_sorted"))
        .attr("unique_indices", false);
    Some(calling(site, scatter, "update_computation")?.emit_as(x.ty()))
}

fn types(values: &[Expr]) -> Vec<Type> {
    values.iter().map(|value| value.ty()).collect()
}

/// Floats are in their total order, with NaN at the ends.
fn sort_by_key(site: Site) -> Option<Vec<Expr>> {
    let operands = site.operands();
    let (keys, axis) = (operands.first()?, axis_of(-1, operands.first()?.rank()?)?);
    let elements: Vec<Type> = operands.iter().flat_map(|it| [it.element(); 2]).collect();
    let sort = op(site.graph, "sort", &operands).attr("dimension", axis).attr("is_stable", true);
    let sort = with_body(sort, &elements, |args| {
        let direction = enum_attr(DIALECT, "comparison_direction", "LT");
        let mut less = args[0].hlo("compare", &[args[1]]).attr("comparison_direction", direction);
        if keys.ty().is_float() {
            less = less.attr("compare_type", enum_attr(DIALECT, "comparison_type", "TOTALORDER"));
        }
        vec![less.emit_to(Type::BOOL)]
    });
    Some(sort.emit_all(&types(&operands)))
}

fn variadic_sort(site: Site) -> Option<Vec<Expr>> {
    let operands = site.operands();
    let (axis, inputs) = operands.split_last()?;
    let sort = (op(site.graph, "sort", inputs))
        .attr("dimension", axis_of(axis.as_int()?, inputs.first()?.rank()?)?)
        .attr("is_stable", site.flag("is_stable"));
    Some(calling(site, sort, "comparator")?.emit_all(&types(inputs)))
}

fn barrier(site: Site) -> Option<Vec<Expr>> {
    let operands = site.operands();
    Some(op(site.graph, "optimization_barrier", &operands).emit_all(&types(&operands)))
}

fn reduce_precision(site: Site) -> Option<Expr> {
    let [x] = site.inputs()?;
    let draft =
        x.hlo("reduce_precision", &[]).attr("exponent_bits", site.get::<i32>("exponent_bits")?);
    Some(draft.attr("mantissa_bits", site.get::<i32>("mantissa_bits")?).emit_as(x.ty()))
}

fn random_bits(site: Site) -> Option<Vec<Expr>> {
    let [algorithm, state, _] = site.inputs()?;
    let name = ["PHILOX", "THREE_FRY", "DEFAULT"]
        .get(usize::try_from(algorithm.as_int()?).ok()?.checked_sub(1)?)?;
    let bits = *site.types().get(1).filter(|ty| ty.is_static())?;
    let draft = state.hlo("rng_bit_generator", &[]);
    let draft = draft.attr("rng_algorithm", enum_attr(DIALECT, "rng_algorithm", name));
    Some(draft.emit_all(&[state.ty(), bits]))
}

/// Gives the operand of lower rank axes of size 1 wherever it has none.
fn same_rank(site: Site) -> Option<[Expr; 2]> {
    let [a, b, axes] = site.inputs()?;
    let (axes, rank) = (axes.as_ints()?, a.rank()?.max(b.rank()?));
    let [a, b] = [a, b].map(|x| {
        if x.rank()? == rank || (x.rank()? == 0 && axes.is_empty()) {
            return Some(x);
        }
        require!(axes.len() == x.rank()? && axes.is_sorted_by(|a, b| a < b));
        let mut shape = vec![1; rank];
        for (&axis, &size) in axes.iter().zip(x.static_shape()?) {
            *shape.get_mut(axis as usize)? = size;
        }
        Some(x.shaped(&shape))
    });
    Some([a?, b?])
}

fn custom_call(site: Site) -> Option<Vec<Expr>> {
    let target = site.get::<Attr>("call_target_name").or(site.get("target_name"))?;
    let mut call = (op(site.graph, "custom_call", &site.operands()))
        .attr("call_target_name", target)
        .attr("backend_config", site.get::<Attr>("backend_config")?)
        .attr("has_side_effect", site.flag("has_side_effect"));
    if site.name() == "tf.XlaCustomCallV2" {
        call = call.attr("api_version", RETURNS_STATUS);
    }
    Some(call.emit_all(&site.types()))
}

/// The version of XLA's interface in which a custom call can fail, on any device.
const RETURNS_STATUS: i32 = 3;
