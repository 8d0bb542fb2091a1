//! Replacing each TPU cluster by one op that compiles it, and one for each core that runs it.

use super::partitioned::{PARTITIONED_INPUT, PARTITIONED_OUTPUT};
use super::tiles::Spread;
use super::{COMPILE, EXECUTE, metadata};
use crate::schedule::{Dependencies, move_after};
use crate::topology::Placement;
use crate::wrappers::{self, CLUSTER_FUNC, PARALLEL, REPLICATE, enclosing, launch};
use crate::{marks, program};
use tfmill_ir::{
    Attr, Attrs, Block, Builder, DYNAMIC, Ir, Op, OpState, Position, Result, Type, Value, intern,
};
use tfmill_rewrite::{Pass, Run, options};
use tfmill_tf_files::proto::{CompileMetadata, Document, OpSharding};

options! {
    pub(crate) struct RewriteOptions {
        /// Write the compile metadata as text
        tpu_compile_metadata_debug: bool = false,
    }
}

pub(crate) static REWRITE: Pass<RewriteOptions> = Pass::on_module(
    "tf-tpu-rewrite",
    "Replaces each TPU cluster by the ops that compile it and run it on its cores",
    rewrite_all,
);

fn rewrite_all(ir: &mut Ir, module: Op, run: &mut Run<RewriteOptions>) -> Result {
    let as_text = run.options.tpu_compile_metadata_debug;
    let mut clusters = ir.find_all(module, CLUSTER_FUNC);
    clusters.iter().try_for_each(|&cluster| marks::check(ir, cluster))?;
    clusters.retain(|&cluster| ir.str_attr(cluster, marks::DEVICE_TYPE) == Some("TPU"));
    for &cluster in &clusters {
        rewrite(ir, cluster, as_text)?;
    }
    if !clusters.is_empty() {
        for op in
            [PARTITIONED_OUTPUT, PARTITIONED_INPUT].map(|name| ir.find_all(module, name)).concat()
        {
            if !ir.is_unused(op) {
                return Err(ir.error(op, "must be next to a TPU cluster, and nothing else"));
            }
            ir.erase(op);
        }
        // These report on clusters that had nothing left to compile.
        for report in ir.find_all(module, "tf.TPUCompilationResult") {
            if ir.is_unused(report) {
                ir.erase(report);
            }
        }
    }
    Ok(())
}

fn rewrite(ir: &mut Ir, cluster: Op, as_text: bool) -> Result {
    let placement = Placement::of(ir, cluster)?;
    let function =
        ir.resolve(cluster, "func").ok_or_else(|| ir.error(cluster, "has no function"))?;
    let mut metadata = metadata::of_cluster(ir, cluster, function, &placement)?;
    let parallel = enclosing(ir, cluster, PARALLEL);
    if let Some(parallel) = parallel {
        clear_branch(ir, parallel, cluster)?;
    }
    let anchor = parallel.unwrap_or(cluster);

    let text = program_text(ir, function)?;
    metadata.fingerprint = program::fingerprint(&text);
    let (compile, compiled) = compile(ir, cluster, anchor, text, &placement);
    super::set_metadata(ir, compile, &metadata);
    if as_text {
        ir.set_attr(compile, "metadata", metadata.to_text());
    }
    report_status(ir, cluster, anchor, compiled[0], &placement)?;
    for key in ir.find_all(anchor, "tf._XlaCompileMlirPlaceholderProgramKey") {
        ir.replace(key, &compiled[1..2]);
    }
    execute(ir, cluster, anchor, &metadata, &compiled[1..], &placement)
}

/// Opens `parallel`, and leaves nothing but `cluster` in its branch.
fn clear_branch(ir: &mut Ir, parallel: Op, cluster: Op) -> Result {
    let branch = ir.block(cluster).filter(|_| ir.parent(cluster) == Some(parallel));
    let branch =
        branch.ok_or_else(|| ir.error(cluster, "must be directly in its parallel execution"))?;
    wrappers::open(ir, parallel);
    wrappers::set_returned(ir, branch, &[]);
    let (before, after): (Vec<Op>, Vec<Op>) =
        wrappers::block_ops(ir, branch).into_iter().partition(|&op| ir.is_before(op, cluster));
    before.into_iter().for_each(|op| ir.place(op, Position::Before(parallel)));
    move_after(ir, &after[1..], parallel);
    Ok(())
}

fn program_text(ir: &mut Ir, function: Op) -> Result<String> {
    let module = ir.symbol_table(function);
    let versions = ir.attrs(module).filtered(|name| name == "tf.versions");
    if versions.is_empty() {
        return Err(ir.error(module, "needs 'tf.versions' for its TPU programs"));
    }
    Ok(program::serialize(ir, function, "main", versions))
}

/// Returns the compile op, and outside of its launch the status and then each core's program.
fn compile(
    ir: &mut Ir,
    cluster: Op,
    anchor: Op,
    text: String,
    placement: &Placement,
) -> (Op, Vec<Value>) {
    let mut open_inputs = ir.operands(cluster).to_vec();
    open_inputs.retain(|&input| !ir.ty(input).is_static());
    let b = &mut Builder::before(ir, anchor);
    let mut shape = |input| {
        let rank = b.rank(input).map_or(DYNAMIC, |rank| rank as i64);
        b.emit_as(Type::tensor(&[rank], Type::I64), OpState::of("tf.Shape", &[input]))
    };
    let shapes: Vec<Value> = open_inputs.into_iter().map(&mut shape).collect();
    let mut types = vec![Type::tensor(&[3], Type::string()); 1 + placement.cores()];
    types[0] = Type::tensor(&[], Type::string());
    let compile = b.build(OpState::of(COMPILE, &shapes).results(&types).attr("mlir_module", text));
    let launch = wrappers::enclose(ir, launch(&placement.compiler.to_string()), compile);
    (compile, ir.results(launch).to_vec())
}

/// Hands the status to the ops that ask for it, and then fails the step if it is bad.
fn report_status(
    ir: &mut Ir,
    cluster: Op,
    anchor: Op,
    status: Value,
    placement: &Placement,
) -> Result {
    let host = placement.compiler.to_string();
    let function = ir.enclosing_function(cluster).unwrap_or(cluster);
    let mut reports = ir.find_all(function, "tf.TPUCompilationResult");
    reports.retain(|&op| {
        ir.attr(op, marks::COMPILATION_STATUS) == ir.attr(cluster, marks::REPLICATION)
    });
    let mut checked = status;
    for report in reports {
        // The copy keeps the node's name, by which a session may fetch it.
        let device = marks::device(ir, report).unwrap_or(&host).to_string();
        let (loc, ty) = (ir.loc(report).clone(), ir.ty(status));
        let b = &mut Builder::before(ir, anchor);
        b.loc = loc;
        checked = b.emit_as(ty, OpState::of("tf.Identity", &[checked]).attr("device", device));
        if !ir.is_unused(report) && forward_status(ir, report, status).is_none() {
            return Err(ir.error(report, "is needed before its cluster can be compiled"));
        }
        ir.erase(report);
    }
    let check = Builder::before(ir, anchor)
        .build(OpState::of("tf.TPUCompileSucceededAssert", &[checked]).results(&[]));
    wrappers::enclose(ir, launch(&host), check);
    Ok(())
}

fn forward_status(ir: &mut Ir, report: Op, status: Value) -> Option<()> {
    let status = wrappers::expose(ir, status, ir.block(report)?)?;
    let source = ir.defining_op(status)?;
    if ir.is_before(report, source) {
        let users = Dependencies::default().dependents(ir, &[report], source);
        tfmill_ir::require!(!users.contains(&source));
        move_after(ir, &users, source);
    }
    ir.replace_uses(ir.result(report)?, status);
    Some(())
}

/// The device for each core's launch. A replicate learns what they mean in each replica.
fn core_devices(ir: &mut Ir, cluster: Op, placement: &Placement) -> Vec<String> {
    let Some(replicate) = enclosing(ir, cluster, REPLICATE) else {
        return placement.tpus[0].iter().map(ToString::to_string).collect();
    };
    let mut aliases = Attrs::new();
    for core in 0..placement.cores() {
        let tpus = placement.tpus.iter().map(|replica| &replica[core]);
        let (tpus, hosts): (Vec<Attr>, Vec<Attr>) =
            tpus.map(|tpu| (tpu.to_string().into(), tpu.host().to_string().into())).unzip();
        aliases.set(intern(&marks::core_alias(core)), tpus);
        aliases.set(intern(&marks::host_alias(core)), hosts);
    }
    ir.set_attr(replicate, "devices", aliases);
    (0..placement.cores()).map(marks::core_alias).collect()
}

fn spread(
    ir: &Ir,
    cluster: Op,
    value: Value,
    sharding: Option<&OpSharding>,
    cores: usize,
) -> Result<Spread> {
    Spread::new(sharding.unwrap_or(&OpSharding::default()), ir.ty(value), cores).map_err(|error| {
        ir.error(cluster, format!("has a {} that {}", ir.ty(value), error.message))
    })
}

/// The inputs of each core's program.
fn core_inputs(
    ir: &mut Ir,
    cluster: Op,
    anchor: Op,
    metadata: &CompileMetadata,
    cores: usize,
) -> Result<Vec<Vec<Value>>> {
    let mut inputs = vec![Vec::new(); cores];
    for (value, arg) in ir.operands(cluster).to_vec().into_iter().zip(&metadata.args) {
        let spread = spread(ir, cluster, value, arg.sharding.as_ref(), cores)?;
        let parts = match ir.defined_by(value, PARTITIONED_INPUT) {
            Some(join) => match ir.operands(join) {
                _ if cores > 1 && matches!(spread, Spread::OnCore(_)) => {
                    return Err(
                        ir.error(cluster, "has a partitioned input that is on one core only")
                    );
                }
                &[packed] => vec![packed; cores],
                parts if parts.len() == cores => parts.to_vec(),
                _ => {
                    return Err(
                        ir.error(join, format!("needs an operand for each of {cores} cores"))
                    );
                }
            },
            None => spread.split(&mut Builder::before(ir, anchor), value, cores),
        };
        (0..cores)
            .filter(|&core| spread.is_on(core))
            .for_each(|core| inputs[core].push(parts[core]));
    }
    Ok(inputs)
}

/// The op that takes `result` core by core, if there is one.
fn partitioner(
    ir: &Ir,
    cluster: Op,
    result: Value,
    spread: &Spread,
    cores: usize,
) -> Result<Option<Op>> {
    let Some(split) = ir.users(result).find(|&user| ir.is(user, PARTITIONED_OUTPUT)) else {
        return Ok(None);
    };
    if !ir.has_one_use(result) || ir.results(split).len() != cores {
        return Err(
            ir.error(split, format!("must be the only user of a result, and have {cores} itself"))
        );
    }
    if cores > 1 && matches!(spread, Spread::OnCore(_)) {
        return Err(ir.error(cluster, "has a partitioned output that is on one core only"));
    }
    Ok(Some(split))
}

fn execute(
    ir: &mut Ir,
    cluster: Op,
    anchor: Op,
    metadata: &CompileMetadata,
    programs: &[Value],
    placement: &Placement,
) -> Result {
    let cores = placement.cores();
    let inputs = core_inputs(ir, cluster, anchor, metadata, cores)?;
    let mut executes = Vec::new();
    for (inputs, &program) in inputs.iter().zip(programs) {
        let state = OpState::of(EXECUTE, &[inputs, &[program][..]].concat()).results(&[]);
        executes.push(Builder::before(ir, cluster).build(state));
    }
    let after = wrappers::place_after(ir, anchor);
    let mut splits = Vec::new();
    for (result, listed) in ir.results(cluster).to_vec().into_iter().zip(&metadata.results) {
        let (spread, ty) =
            (spread(ir, cluster, result, listed.sharding.as_ref(), cores)?, ir.ty(result));
        let holders = (0..cores).filter(|&core| spread.is_on(core));
        let held: Vec<Value> =
            holders.map(|core| ir.add_result(executes[core], spread.part(ty))).collect();
        match partitioner(ir, cluster, result, &spread, cores)? {
            Some(split) => splits.push((split, held)),
            None => {
                let whole = spread.join(&mut Builder::new(ir, after), &held, ty);
                ir.replace_uses(result, whole);
            }
        }
    }
    splits.into_iter().for_each(|(split, parts)| ir.replace(split, &parts));
    let devices = core_devices(ir, cluster, placement);
    let launches = executes
        .into_iter()
        .zip(devices)
        .map(|(op, device)| wrappers::enclose(ir, launch(&device), op));
    let launches: Vec<Op> = launches.collect();
    if cores > 1 || anchor != cluster {
        run_in_parallel(ir, cluster, anchor, &launches);
    }
    ir.erase(anchor);
    Ok(())
}

/// Makes a branch of each launch, beside the other branches that `anchor` may have.
fn run_in_parallel(ir: &mut Ir, cluster: Op, anchor: Op, launches: &[Op]) {
    let mut branches: Vec<Block> = wrappers::bodies(ir, anchor);
    let own = branches.iter().position(|&block| Some(block) == ir.block(cluster));
    let branch = |&launch: &Op| {
        let (results, loc) = (ir.results(launch).to_vec(), ir.loc(launch).clone());
        wrappers::new_block(ir, &[launch], &results, loc)
    };
    let cores: Vec<Block> = launches.iter().map(branch).collect();
    branches.splice(own.map_or(0..0, |index| index..index + 1), cores);
    wrappers::build(ir, Position::Before(anchor), OpState::new(PARALLEL), &branches);
}
