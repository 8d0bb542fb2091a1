use tfmill_ir::{Ir, Loc, OpState, Position};

#[test]
fn ops_know_their_order_however_often_one_place_is_used() {
    let mut ir = Ir::new(&[]);
    let (block, mut ops) = (ir.new_body(&[]).1, Vec::new());
    for at in 0..3000 {
        let position = match at % 7 {
            _ if at < 3 => Position::End(block),
            0..3 => Position::After(ops[0]),
            3 | 4 => Position::Before(ops[2]),
            _ => Position::After(ops[at * 31 % 1009 % at]),
        };
        ops.push(ir.create(OpState::new("test.op"), Loc::Unknown));
        ir.place(ops[at], position);
        let neighbours = [ir.previous(ops[at]), Some(ops[at]), ir.next(ops[at])];
        assert!(neighbours.into_iter().flatten().is_sorted_by(|&a, &b| ir.is_before(a, b)));
    }
    assert!(ir.ops(block).is_sorted_by(|&a, &b| ir.is_before(a, b)));
}
