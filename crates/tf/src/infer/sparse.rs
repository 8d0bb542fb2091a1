//! Shapes of the parts of sparse and ragged tensors.

use tfmill_kernels::shape::OPEN;

use crate::node::{Known, Node, Shape, Stuck};

/// The results of an op whose first is the coordinates of a sparse tensor.
pub fn coordinates_and_more(n: Node) -> Known<Vec<Vec<i64>>> {
    Ok(match n.name() {
        "CTCGreedyDecoder" => vec![vec![OPEN, 2], vec![OPEN], vec![2], vec![n.ranked(0, 3)?[1], 1]],
        "RaggedTensorToSparse" => {
            let rank = (n.last_operand()? + n.shape(n.last_operand()?)?.len()) as i64;
            vec![vec![OPEN, rank], vec![OPEN], vec![rank]]
        }
        name => {
            let (count, rank) = (n.ranked(0, 2)?[0], n.ranked(2, 1)?[0]);
            match name {
                "SparseReshape" => vec![vec![count, rank], vec![rank]],
                "SparseReorder" => vec![vec![count, rank], vec![count]],
                _ => vec![vec![OPEN, rank], vec![OPEN], vec![OPEN], vec![count]],
            }
        }
    })
}

/// Splits for each ragged axis, then the values.
pub fn ragged_gather(n: Node) -> Vec<Shape> {
    let values = || Ok([&[OPEN], n.after(n.operand_count().saturating_sub(2), 1)?].concat());
    (1..n.result_count()).map(|_| Ok(vec![OPEN])).chain([values()]).collect()
}

/// The sizes that `RaggedTensorToTensor` is asked for. Those that it is not come from the data.
pub fn padded(n: Node) -> Shape {
    let kinds: Vec<String> = n.attr("row_partition_types")?;
    let ragged = kinds.iter().filter(|kind| *kind != "FIRST_DIM_SIZE").count();
    let natural = [&vec![OPEN; ragged + 1], n.after(1, 1)?].concat();
    match n.ints(0) {
        Ok(_) if n.shape(0)?.is_empty() => Ok(natural),
        Ok(asked) if asked.len() == natural.len() => {
            Ok(asked.into_iter().zip(natural).map(|(a, b)| if a < 0 { b } else { a }).collect())
        }
        Ok(_) => Err(Stuck::Unknown),
        Err(_) => Ok(vec![OPEN; natural.len()]),
    }
}
