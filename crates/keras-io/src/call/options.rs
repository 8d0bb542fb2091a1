//! Reading a call's options. One that is absent or `None` has its default.

use tfmill_ir::Type;
use tfmill_keras_files::Value;
use tfmill_tf::expr::Expr;

use super::{Call, Item};
use crate::{Result, constants, words};

/// No size, count or stride is larger, so that sums and products of a few cannot overflow.
const MOST: i64 = i32::MAX as i64;

impl<'g> Call<'g> {
    pub fn option(&self, key: &str) -> &Item<'g> {
        let Some((item, is_read)) = self.options.get(key) else { return &Value::None };
        is_read.set(true);
        item
    }

    /// What `read` makes of the option. It is an error if that is nothing.
    pub fn maybe<'a, T>(
        &'a self,
        key: &str,
        read: impl FnOnce(&'a Item<'g>) -> Option<T>,
    ) -> Result<Option<T>> {
        match self.option(key) {
            Value::None => Ok(None),
            item => read(item).map(Some).ok_or_else(|| self.unfit(key)),
        }
    }

    /// The error for an option whose value makes no sense, or is beyond us.
    pub fn unfit(&self, key: &str) -> String {
        match self.option(key) {
            Value::None => format!("it lacks its option `{key}`"),
            Value::Text(text) => format!("tfmill does not take `{key}={text:?}`"),
            _ => format!("tfmill does not take this value of its option `{key}`"),
        }
    }

    /// Refuses the option unless it is off.
    pub fn forbid(&self, key: &str) -> Result<()> {
        if self.flag(key, false)? { Err(self.unfit(key)) } else { Ok(()) }
    }

    pub fn flag(&self, key: &str, default: bool) -> Result<bool> {
        Ok(self.maybe(key, Value::flag)?.unwrap_or(default))
    }

    pub fn number(&self, key: &str, default: f64) -> Result<f64> {
        Ok(self.maybe(key, Value::float)?.unwrap_or(default))
    }

    pub fn text<'a>(&'a self, key: &str, default: &'a str) -> Result<&'a str> {
        Ok(self.maybe(key, Value::text)?.unwrap_or(default))
    }

    pub fn int(&self, key: &str, default: i64) -> Result<i64> {
        Ok(self.maybe(key, small)?.unwrap_or(default))
    }

    /// A positive number that must be there.
    pub fn count(&self, key: &str) -> Result<i64> {
        Some(self.int(key, 0)?).filter(|&count| count > 0).ok_or_else(|| self.unfit(key))
    }

    /// A list of integers, which one alone also counts as. Nested lists are flattened.
    pub fn maybe_ints(&self, key: &str) -> Result<Option<Vec<i64>>> {
        fn flattened(item: &Item) -> Option<Vec<i64>> {
            match item.list() {
                Some(items) => {
                    Some(items.iter().map(flattened).collect::<Option<Vec<_>>>()?.concat())
                }
                None => Some(vec![small(item)?]),
            }
        }
        self.maybe(key, flattened)
    }

    pub fn ints(&self, key: &str) -> Result<Vec<i64>> {
        self.maybe_ints(key)?.ok_or_else(|| self.unfit(key))
    }

    /// A positive number for each of `rank` axes, or one for all.
    pub fn per_axis(&self, key: &str, rank: usize, default: &[i64]) -> Result<Vec<i64>> {
        match self.maybe_ints(key)?.unwrap_or_else(|| default.into()) {
            numbers if numbers.iter().any(|&number| number < 1) => Err(self.unfit(key)),
            numbers if numbers.len() == rank => Ok(numbers),
            numbers if numbers.len() == 1 => Ok(numbers.repeat(rank)),
            _ => Err(self.unfit(key)),
        }
    }

    /// Axes of `x`, counted from the front and in ascending order.
    pub fn axes(&self, key: &str, x: Expr, default: &[i64]) -> Result<Vec<i64>> {
        let (given, rank) = (self.maybe_ints(key)?, words::rank(x)?);
        let axes = given.as_deref().unwrap_or(default).iter().map(|&it| words::axis(it, rank));
        let mut axes = axes.collect::<Result<Vec<_>>>()?;
        axes.sort_unstable();
        axes.dedup();
        Ok(axes)
    }

    pub fn axis(&self, key: &str, x: Expr, default: i64) -> Result<i64> {
        match self.axes(key, x, &[default])?[..] {
            [axis] => Ok(axis),
            _ => Err(self.unfit(key)),
        }
    }

    pub fn is_channels_first(&self) -> Result<bool> {
        match self.text("data_format", "channels_last")? {
            "channels_last" | "NWC" | "NHWC" | "NDHWC" => Ok(false),
            "channels_first" | "NCW" | "NCHW" | "NCDHW" => Ok(true),
            _ => Err(self.unfit("data_format")),
        }
    }

    pub fn dtype(&self, key: &str) -> Result<Option<Type>> {
        self.maybe(key, |item| constants::element_type(item.text()?))
    }

    /// A tensor, or numbers that stand for one.
    pub fn maybe_tensor(&self, key: &str) -> Result<Option<Expr<'g>>> {
        self.maybe(key, |item| constants::tensor(self.graph, item, None))
    }

    pub fn tensor(&self, key: &str) -> Result<Expr<'g>> {
        self.maybe_tensor(key)?.ok_or_else(|| self.unfit(key))
    }

    /// A tensor or numbers, of this type.
    pub fn tensor_of(&self, key: &str, element: Type) -> Result<Expr<'g>> {
        let tensor = constants::tensor(self.graph, self.option(key), Some(element));
        tensor.ok_or_else(|| self.unfit(key))
    }

    /// Tensors or numbers, of the type that they have in common.
    pub fn operands<const N: usize>(&self, keys: [&str; N]) -> Result<[Expr<'g>; N]> {
        let operands = constants::promoted(self.graph, &keys.map(|key| self.option(key)));
        let operands = operands.and_then(|operands| operands.try_into().ok());
        operands.ok_or_else(|| format!("it needs tensors as `{}`", keys.join("` and `")))
    }

    /// A list of such.
    pub fn operand_list(&self, key: &str) -> Result<Vec<Expr<'g>>> {
        let items: Vec<_> = self.option(key).list().unwrap_or_default().iter().collect();
        constants::promoted(self.graph, &items).ok_or_else(|| self.unfit(key))
    }
}

fn small(item: &Item) -> Option<i64> {
    item.int().filter(|number| (-MOST..=MOST).contains(number))
}
