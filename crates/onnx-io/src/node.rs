//! A node as the formula of its op sees it.

use std::rc::Rc;

use tfmill_ir::{Bytes, Tensor, Type};
use tfmill_onnx_files::{self as file, Attribute, Element};
use tfmill_tf::expr::{Expr, Graph};

use crate::fault::{Result, bail, ensure};
use crate::item::Item;
use crate::scope::Scope;
use crate::words::Words;

#[derive(Clone)]
pub struct Node<'g> {
    pub graph: Graph<'g>,
    /// The version of its domain.
    pub opset: i64,
    pub(crate) inputs: Vec<Item<'g>>,
    pub(crate) attributes: Vec<(String, Attribute)>,
    pub(crate) stored: Rc<file::Node>,
    pub(crate) scope: Rc<Scope<'g>>,
}

/// A type that an attribute can have.
pub(crate) trait Kind: Sized {
    fn of(attribute: &Attribute) -> Option<Self>;
}

macro_rules! kinds {
    ($($rust:ty: $variant:ident($it:ident) => $value:expr),* $(,)?) => {$(
        impl Kind for $rust {
            fn of(attribute: &Attribute) -> Option<Self> {
                if let Attribute::$variant($it) = attribute { Some($value) } else { None }
            }
        }
    )*};
}

kinds! {
    i64: Int(it) => *it,
    bool: Int(it) => *it != 0,
    f64: Float(it) => (*it).into(),
    String: String(it) => String::from_utf8_lossy(it).into(),
    Bytes: String(it) => it.clone(),
    Vec<i64>: Ints(it) => it.to_vec(),
    Vec<f64>: Floats(it) => it.iter().map(|&number| number.into()).collect(),
    Vec<Bytes>: Strings(it) => it.to_vec(),
    Result<Tensor, String>: Tensor(it) => it.tensor.clone(),
    Rc<file::Graph>: Graph(it) => it.clone(),
}

/// Its operands.
impl<'g> Node<'g> {
    pub(crate) fn item(&self, position: usize) -> &Item<'g> {
        self.inputs.get(position).unwrap_or(&Item::Absent)
    }

    pub(crate) fn input(&self, position: usize) -> Result<Expr<'g>> {
        self.optional(position)?.ok_or_else(|| format!("it lacks input {position}").into())
    }

    pub(crate) fn optional(&self, position: usize) -> Result<Option<Expr<'g>>> {
        match self.item(position) {
            Item::Absent => Ok(None),
            item => item.tensor().map(Some),
        }
    }

    /// The first `N` inputs.
    pub(crate) fn first<const N: usize>(&self) -> Result<[Expr<'g>; N]> {
        let mut inputs = [self.input(0)?; N];
        for (position, input) in inputs.iter_mut().enumerate() {
            *input = self.input(position)?;
        }
        Ok(inputs)
    }

    /// All inputs, of which there is at least one.
    pub(crate) fn all(&self) -> Result<Vec<Expr<'g>>> {
        (0..self.inputs.len().max(1)).map(|position| self.input(position)).collect()
    }

    /// This node with other inputs.
    pub(crate) fn on(&self, inputs: impl IntoIterator<Item = Expr<'g>>) -> Node<'g> {
        Node { inputs: inputs.into_iter().map(Item::Tensor).collect(), ..self.clone() }
    }

    /// An input that the formula must know, if it is given.
    pub(crate) fn constant(&self, position: usize, what: &str) -> Result<Option<Tensor>> {
        const LONGEST: usize = 1 << 20;
        let known = |input: Expr| input.as_tensor().filter(|it| it.len() <= LONGEST);
        let refusal = || format!("its {what} must be constant, and only the run tells it").into();
        self.optional(position)?.map(|input| known(input).ok_or_else(refusal)).transpose()
    }

    /// Integers that older opsets hold in the attribute `name`, and newer ones in an input.
    pub(crate) fn ints(&self, name: &str, position: usize) -> Result<Option<Vec<i64>>> {
        match self.constant(position, &format!("'{name}'"))? {
            Some(tensor) => Ok(Some(tensor.to_vec())),
            None => self.get(name),
        }
    }

    /// One integer that is a constant input.
    pub(crate) fn int(&self, what: &str, position: usize) -> Result<Option<i64>> {
        let Some(tensor) = self.constant(position, what)? else { return Ok(None) };
        let [number] = tensor.to_vec()[..] else { bail!("its {what} is not one number") };
        Ok(Some(number))
    }

    /// Whether the node names this output.
    pub(crate) fn gives(&self, position: usize) -> bool {
        self.stored.outputs.get(position).is_some_and(|name| !name.is_empty())
    }

    pub(crate) fn output_count(&self) -> usize {
        self.stored.outputs.len()
    }
}

/// Its attributes.
impl<'g> Node<'g> {
    pub(crate) fn get<T: Kind>(&self, name: &str) -> Result<Option<T>> {
        let found = self.attributes.iter().rfind(|(own, _)| own == name);
        let refusal = || format!("its attribute '{name}' has the wrong type").into();
        found.map(|(_, attribute)| T::of(attribute).ok_or_else(refusal)).transpose()
    }

    pub(crate) fn or<T: Kind>(&self, name: &str, default: T) -> Result<T> {
        Ok(self.get(name)?.unwrap_or(default))
    }

    pub(crate) fn need<T: Kind>(&self, name: &str) -> Result<T> {
        self.get(name)?.ok_or_else(|| format!("it lacks the attribute '{name}'").into())
    }

    pub(crate) fn flag(&self, name: &str) -> Result<bool> {
        self.or(name, false)
    }

    /// A size or a count, small enough to compute with.
    pub(crate) fn count(&self, name: &str, default: Option<i64>) -> Result<i64> {
        let count = default.map_or_else(|| self.need(name), |default| self.or(name, default))?;
        ensure!((1..=1 << 24).contains(&count), "its '{name}' cannot be {count}");
        Ok(count)
    }

    /// Which of `words` a string attribute is. The first is the default.
    pub(crate) fn choice(&self, name: &str, words: &[&'static str]) -> Result<&'static str> {
        let word = self.or(name, words[0].to_string())?;
        let known = words.iter().copied().find(|known| *known == word);
        known.ok_or_else(|| format!("its '{name}' is '{word}', not {}", words.join(" or ")).into())
    }

    /// The attribute `axis`, as an axis of `x` that is not negative.
    pub(crate) fn axis(&self, x: Expr<'g>, default: i64) -> Result<i64> {
        x.axis(self.or("axis", default)?)
    }

    /// The element type that an attribute names.
    pub(crate) fn element(&self, name: &str) -> Result<Option<Type>> {
        let number = self.get(name)?.filter(|&number: &i64| number != 0);
        Ok(number.map(|it| Element(it).dtype()).transpose()?.map(Type::from_dtype))
    }
}
