//! Python's numbers and lists as tensors, and the types that they take.

use tfmill_ir::{Scalar, Tensor, Type};
use tfmill_keras_files::Value;
use tfmill_tf::expr::{Expr, Graph};

use crate::call::Item;

pub fn element_type(name: &str) -> Option<Type> {
    Some(match name {
        "bool" => Type::BOOL,
        "int8" => Type::I8,
        "int16" => Type::I16,
        "int32" => Type::I32,
        "int64" => Type::I64,
        "uint8" => Type::U8,
        "uint16" => Type::U16,
        "uint32" => Type::U32,
        "float16" => Type::F16,
        "bfloat16" => Type::BF16,
        "float32" => Type::F32,
        "float64" => Type::F64,
        "string" => Type::string(),
        _ => return None,
    })
}

/// A layer's `dtype` is the name of a type or a policy, or an object with such a name.
pub fn policy_name<T>(dtype: &Value<T>) -> Option<&str> {
    let is_quantized = dtype.get("config").is_some_and(|config| config.get("mode").is_some());
    let of_object = || dtype.get("config")?.get("name")?.text();
    dtype.text().or_else(of_object).or(is_quantized.then_some("quantized_from_float"))
}

/// Numbers become a constant, and a list with tensors in it is stacked.
pub fn tensor<'g>(graph: Graph<'g>, item: &Item<'g>, element: Option<Type>) -> Option<Expr<'g>> {
    let element = element.or_else(|| Some(own_type(item)?.0))?;
    match item {
        Value::Tensor(flow) => Some(flow.value.cast(element)),
        Value::List(items) if !item.tensors().is_empty() => {
            let parts = items.iter().map(|item| tensor(graph, item, Some(element)));
            Some(graph.pack(&parts.collect::<Option<Vec<_>>>()?, 0))
        }
        _ => Some(graph.constant(literal(item, element)?)),
    }
}

pub fn literal<T>(item: &Value<T>, element: Type) -> Option<Tensor> {
    fn collect<T>(item: &Value<T>, shape: &[usize], scalars: &mut Vec<Scalar>) -> Option<()> {
        if let Some((&count, inner)) = shape.split_first() {
            let items = item.list().filter(|items| items.len() == count)?;
            return items.iter().try_for_each(|item| collect(item, inner, scalars));
        }
        scalars.push(match item {
            Value::Bool(flag) => Scalar::Bool(*flag),
            Value::Int(number) => Scalar::Int(*number),
            Value::Text(text) => Scalar::String(text.clone().into()),
            _ => Scalar::Float(item.float()?),
        });
        Some(())
    }
    let firsts = std::iter::successors(item.list(), |items| items.first()?.list());
    let (shape, mut scalars) = (firsts.map(<[_]>::len).collect::<Vec<_>>(), Vec::new());
    collect(item, &shape, &mut scalars)?;
    Tensor::from_scalars(element.dtype()?, &shape, &scalars).ok()
}

/// The type of an item, and whether it insists on that. Numbers adapt to the tensors beside them.
fn own_type(item: &Item) -> Option<(Type, bool)> {
    match item {
        Value::Tensor(flow) => Some((flow.value.element(), true)),
        Value::Bool(_) => Some((Type::BOOL, false)),
        Value::Int(_) => Some((Type::I32, false)),
        Value::Float(_) => Some((Type::F32, false)),
        Value::Text(_) => Some((Type::string(), false)),
        Value::Array(_, dtype) if dtype == "float64" => Some((Type::F32, false)),
        Value::Array(_, dtype) => Some((element_type(dtype)?, false)),
        Value::List(items) if items.is_empty() => Some((Type::I32, false)),
        Value::List(items) => common_type(items.iter()),
        _ => None,
    }
}

/// A float wins over an integer, then a tensor over a number, then the wider type.
fn common_type<'a, 'g: 'a>(items: impl Iterator<Item = &'a Item<'g>>) -> Option<(Type, bool)> {
    let standing = |&(ty, insists): &(Type, bool)| {
        (ty.is_float(), ty != Type::BOOL, insists, ty.dtype().map(|dtype| dtype.size()))
    };
    items.map(own_type).collect::<Option<Vec<_>>>()?.into_iter().max_by_key(standing)
}

/// The items as tensors of one type.
pub fn promoted<'g>(graph: Graph<'g>, items: &[&Item<'g>]) -> Option<Vec<Expr<'g>>> {
    let (element, _) = common_type(items.iter().copied())?;
    items.iter().map(|item| tensor(graph, item, Some(element))).collect()
}
