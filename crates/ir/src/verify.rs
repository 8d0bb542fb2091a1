//! The verifier: structure first, then each op's own hooks.

use crate::dominance::Dominance;
use crate::{Attr, Diagnostic, Ir, Op, Origin, Result, Traits, Value, bail, ensure};

/// Checks `root` and all it holds. Reports the first fault of each function, since later ones
/// tend to follow from it.
pub fn verify(ir: &Ir, root: Op) -> Vec<Diagnostic> {
    let mut faults = Vec::new();
    if let Err(fault) = verify_tree(ir, root, &mut Dominance::default(), &mut faults) {
        faults.push(fault);
    }
    faults
}

fn verify_tree(ir: &Ir, op: Op, dominance: &mut Dominance, faults: &mut Vec<Diagnostic>) -> Result {
    let blame = |fault: Diagnostic| fault.or_at(ir, op);
    let def = ir.def(op);
    check_declaration(ir, op).and_then(|()| check_placement(ir, op, dominance)).map_err(blame)?;
    def.verify.map_or(Ok(()), |verify| verify(ir, op)).map_err(blame)?;
    check_dialect_attrs(ir, op).map_err(blame)?;
    let earlier = faults.len();
    for child in ir.children(op) {
        match verify_tree(ir, child, dominance, faults) {
            Err(fault) if ir.has(child, Traits::ISOLATED) => faults.push(fault),
            outcome => outcome?,
        }
    }
    if faults.len() > earlier {
        return Ok(());
    }
    check_terminators(ir, op).map_err(blame)?;
    def.verify_regions.map_or(Ok(()), |verify| verify(ir, op)).map_err(blame)
}

fn check_declaration(ir: &Ir, op: Op) -> Result {
    let def = ir.def(op);
    let names =
        |ports: &[crate::Port]| ports.iter().map(|port| port.name).collect::<Vec<_>>().join(", ");
    let (operands, results) = (ir.operands(op).len(), ir.results(op).len());
    ensure!(
        ir.operand_ranges(op).is_some(),
        "has {operands} operands, but takes ({})",
        names(def.operands)
    );
    ensure!(
        ir.result_ranges(op).is_some(),
        "has {results} results, but gives ({})",
        names(def.results)
    );
    if let Some(count) = def.regions {
        ensure!(
            ir.regions(op).len() == count,
            "has {} regions, but needs {count}",
            ir.regions(op).len()
        );
    }
    for attr in def.attrs {
        match ir.attrs(op).get(attr.name) {
            value if (attr.accepts)(value) => {}
            Some(value) => bail!("cannot have {value} as its attribute '{}'", attr.name),
            None => bail!("needs the attribute '{}'", attr.name),
        }
    }
    Ok(())
}

fn check_placement(ir: &Ir, op: Op, dominance: &mut Dominance) -> Result {
    let ends_block = ir.has(op, Traits::TERMINATOR) || !ir.successors(op).is_empty();
    ensure!(!ends_block || ir.next(op).is_none(), "must be the last op of its block");
    for (index, &operand) in ir.operands(op).iter().enumerate() {
        ensure!(
            is_visible(ir, operand, op, dominance),
            "uses as operand {index} a value that is not defined there"
        );
    }
    if let Some((name, table)) = ir.symbol_name(op).zip(ir.parent(op))
        && ir.has(table, Traits::SYMBOL_TABLE)
    {
        ensure!(ir.lookup(table, name) == Some(op), "defines the symbol '{name}' a second time");
    }
    Ok(())
}

fn is_visible(ir: &Ir, value: Value, user: Op, dominance: &mut Dominance) -> bool {
    let Some(home) = ir.defining_block(value) else { return false };
    for op in ir.ancestors(user) {
        if op != user && ir.has(op, Traits::ISOLATED) {
            break;
        }
        let Some(block) = ir.block(op) else { break };
        if block == home {
            let Origin::Result(producer, _) = ir.origin(value) else { return true };
            let in_graph =
                || ir.parent(op).is_some_and(|parent| ir.has(parent, Traits::GRAPH_REGIONS));
            return !ir.is_erased(producer) && (ir.is_before(producer, op) || in_graph());
        }
        if ir.block_region(block) == ir.block_region(home) {
            return dominance.holds(ir, home, block);
        }
    }
    false
}

fn check_terminators(ir: &Ir, op: Op) -> Result {
    if ir.has(op, Traits::NO_TERMINATOR) {
        return Ok(());
    }
    for &block in ir.regions(op).iter().flat_map(|&region| ir.blocks(region)) {
        let Some(last) = ir.last(block) else {
            bail!("has an empty block, which needs a terminator")
        };
        if !ir.has(last, Traits::TERMINATOR.and(Traits::UNKNOWN).and(Traits::MAY_TERMINATE)) {
            return Err(ir.error(last, "ends a block but is not a terminator"));
        }
    }
    Ok(())
}

fn check_dialect_attrs(ir: &Ir, op: Op) -> Result {
    let lists = ["arg_attrs", "res_attrs"]
        .into_iter()
        .filter_map(|list| ir.attrs(op).get(list)?.as_array());
    let dictionaries = lists.flatten().filter_map(Attr::as_dict).chain([ir.attrs(op)]);
    let names = dictionaries.flat_map(|attrs| attrs.iter());
    let mut prefixes: Vec<&str> =
        names.filter_map(|(name, _)| Some(name.split_once('.')?.0)).collect();
    prefixes.sort_unstable();
    prefixes.dedup();
    prefixes
        .into_iter()
        .filter_map(|name| ir.dialect(name))
        .try_for_each(|dialect| (dialect.verify_attrs)(ir, op))
}
