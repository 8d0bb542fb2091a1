//! TensorFlow's tensor lists.

use crate::machine::Datum;
use tfmill_ir::{Query, Tensor, require};
use tfmill_kernels::{generate, movement, shape};

/// No list is longer, so that a damaged length does not exhaust memory.
const LONGEST: i64 = 1 << 24;

/// An item that was never set reads as zeros.
#[derive(Clone)]
pub struct List {
    items: Vec<Option<Tensor>>,
    item_shape: Option<Vec<usize>>,
}

fn static_shape(q: &Query, operand: usize) -> Option<Vec<usize>> {
    shape::sizes(&q.ints(operand)?).ok()
}

impl List {
    fn item(&self, q: &Query, index: usize, shape_operand: usize) -> Option<Tensor> {
        self.items.get(index)?.clone().or_else(|| {
            let seen = self.items.iter().flatten().next().map(|item| item.shape().to_vec());
            let shape =
                seen.or_else(|| self.item_shape.clone()).or(static_shape(q, shape_operand))?;
            generate::zeros(q.result_type(0)?.dtype()?, &shape).ok()
        })
    }
}

/// `None` for other ops, and for operands that do not fit.
pub fn run(q: &Query, operands: &[Datum]) -> Option<Vec<Datum>> {
    let name = q.ir.name(q.op).strip_prefix("tf.")?;
    let index = || q.int(1).filter(|index| (0..LONGEST).contains(index)).map(|it| it as usize);
    let Some(Datum::List(list)) = operands.first() else {
        let items = match name {
            "EmptyTensorList" => Vec::new(),
            "TensorListReserve" => vec![None; index()?],
            "TensorListFromTensor" => {
                let whole = q.constant(0)?;
                let items = movement::unpack(&whole, 0, *whole.shape().first()?).ok()?;
                items.into_iter().map(Some).collect()
            }
            _ => return None,
        };
        let item_shape = static_shape(q, usize::from(name == "TensorListFromTensor"));
        return Some(vec![Datum::List(List { items, item_shape })]);
    };
    Some(vec![match name {
        "TensorListLength" => Datum::Tensor(Tensor::scalar(list.items.len() as i32)),
        "TensorListGetItem" => Datum::Tensor(list.item(q, index()?, 2)?),
        "TensorListStack" => {
            let items: Option<Vec<_>> =
                (0..list.items.len()).map(|at| list.item(q, at, 1)).collect();
            Datum::Tensor(movement::pack(&items?, 0).ok()?)
        }
        "TensorListSetItem" | "TensorListPushBack" => {
            let (mut list, appends) = (list.clone(), name == "TensorListPushBack");
            let at = if appends { list.items.len() } else { index()? };
            require!(at < list.items.len() || appends || q.flag("resize_if_index_out_of_bounds"));
            list.items.resize(list.items.len().max(at + 1), None);
            list.items[at] = Some(q.constant(operands.len() - 1)?);
            Datum::List(list)
        }
        _ => return None,
    }])
}
