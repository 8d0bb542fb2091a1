//! Making functions of regions.

use tfmill_ir::{Builder, Ir, Mapping, Op, Region, Traits, Value};

/// Gives each of `regions` its own copy of the constants that it captures.
pub fn sink_constants(ir: &mut Ir, regions: &[Region]) {
    for &region in regions {
        let Some(entry) = ir.entry(region) else { continue };
        let captured = ir.captures(&[region]);
        let b = &mut Builder::at_start(ir, entry);
        for value in captured {
            let Some(op) = b.defining_op(value).filter(|&op| b.has(op, Traits::CONSTANT)) else {
                continue;
            };
            let mut mapping = Mapping::default();
            b.insert_copy(op, &mut mapping);
            replace_within(b, region, value, mapping.get(value));
        }
    }
}

/// Moves the one block of `region` into a new private function, which is in no module yet. It
/// takes the block's arguments and then `captures`, and returns what the block yielded.
pub fn outline_region(ir: &mut Ir, region: Region, captures: &[Value], name: &str) -> Option<Op> {
    let (owner, block) = (ir.region_owner(region)?, ir.entry(region)?);
    let terminator = ir.last(block)?;
    for &value in captures {
        let arg = ir.add_arg(block, ir.ty(value));
        replace_within(ir, region, value, arg);
    }
    let function = ir.new_function(name, &[], &[], ir.loc(owner).clone());
    ir.erase_block(ir.body(function)?);
    ir.insert_block(ir.regions(function)[0], 0, block);
    ir.rename(terminator, "func.return");
    ir.edit_attrs(terminator, std::mem::take);
    ir.sync_signature(function);
    Some(function)
}

fn replace_within(ir: &mut Ir, region: Region, old: Value, new: Value) {
    ir.replace_uses_if(old, new, |ir, used| {
        ir.ancestors(used.op)
            .any(|op| ir.block(op).and_then(|b| ir.block_region(b)) == Some(region))
    });
}
