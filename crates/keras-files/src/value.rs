//! Python's values, as a config spells them.

use std::collections::BTreeMap;

use crate::json::{self, Json, take};
use crate::{Edge, edges};

/// An option or an argument. `T` stands for a tensor that the model computes.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value<T> {
    #[default]
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    /// Also a tuple.
    List(Vec<Value<T>>),
    /// Keras flattens a dict in the order of its keys.
    Dict(BTreeMap<String, Value<T>>),
    /// Nested lists of numbers, and the name of their type.
    Array(Box<Value<T>>, String),
    /// Its start, stop and step.
    Slice(Vec<Value<T>>),
    Ellipsis,
    Tensor(T),
}

impl Value<Edge> {
    pub(crate) fn of(json: Json) -> Self {
        let mut json = match json::items(json) {
            Ok(items) => return Value::List(items.into_iter().map(Value::of).collect()),
            Err(Json::Bool(flag)) => return Value::Bool(flag),
            Err(Json::String(text)) => return Value::Text(text),
            Err(Json::Number(number)) => {
                let float = Value::Float(number.as_f64().unwrap_or(f64::NAN));
                return number.as_i64().map_or(float, Value::Int);
            }
            Err(json) => json,
        };
        if let Some(value) = Value::of_special(&mut json) {
            return value;
        }
        let Json::Object(members) = json else { return Value::None };
        Value::Dict(members.into_iter().map(|(key, it)| (key, Value::of(it))).collect())
    }

    /// The objects that stand for a value of Python's or NumPy's.
    fn of_special(json: &mut Json) -> Option<Self> {
        let slice = |json: &mut Json| {
            Value::Slice(["start", "stop", "step"].map(|key| Value::of(take(json, key))).into())
        };
        if ["start", "stop", "step"].iter().all(|key| json.get(key).is_some()) {
            return Some(slice(json));
        }
        Some(match json["class_name"].as_str()? {
            json::FLOAT => Value::Float(json["value"].as_str()?.parse().ok()?),
            "__ellipsis__" => Value::Ellipsis,
            "__slice__" => slice(&mut take(json, "config")),
            "__bytes__" => Value::of(take(&mut take(json, "config"), "value")),
            "TensorShape" => Value::of(take(json, "items")),
            "__numpy__" | "__tensor__" => {
                let dtype = json["config"]["dtype"].as_str()?.to_string();
                Value::Array(Value::of(take(&mut take(json, "config"), "value")).into(), dtype)
            }
            "__keras_tensor__" => {
                let history = Value::of(take(&mut take(json, "config"), "keras_history"));
                Value::Tensor(edges::triple(history.list()?)?)
            }
            _ => return None,
        })
    }
}

impl<T> Value<T> {
    pub fn is_none(&self) -> bool {
        matches!(self, Value::None)
    }

    /// Old files may have 0 and 1.
    pub fn flag(&self) -> Option<bool> {
        match *self {
            Value::Bool(flag) => Some(flag),
            Value::Int(number @ (0 | 1)) => Some(number == 1),
            _ => None,
        }
    }

    pub fn int(&self) -> Option<i64> {
        match self {
            Value::Int(number) => Some(*number),
            Value::Float(number) if number.fract() == 0.0 => Some(*number as i64),
            Value::Array(value, _) => value.int(),
            _ => None,
        }
    }

    pub fn float(&self) -> Option<f64> {
        match self {
            Value::Int(number) => Some(*number as f64),
            Value::Float(number) => Some(*number),
            Value::Array(value, _) => value.float(),
            // Keras 2.2 wraps a NumPy scalar so.
            Value::Dict(_) if self.get("type")?.text() == Some("ndarray") => {
                self.get("value")?.float()
            }
            _ => None,
        }
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }

    pub fn list(&self) -> Option<&[Value<T>]> {
        match self {
            Value::List(items) => Some(items),
            Value::Array(value, _) => value.list(),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Value<T>> {
        if let Value::Dict(members) = self { members.get(key) } else { None }
    }

    /// The tensors in it, in the order in which Keras flattens them.
    pub fn tensors(&self) -> Vec<&T> {
        match self {
            Value::Tensor(tensor) => vec![tensor],
            Value::List(items) | Value::Slice(items) => {
                items.iter().flat_map(Value::tensors).collect()
            }
            Value::Dict(members) => members.values().flat_map(Value::tensors).collect(),
            _ => Vec::new(),
        }
    }

    /// The same with other tensors, if `replace` has one for each.
    pub fn map<U>(&self, replace: &mut dyn FnMut(&T) -> Option<U>) -> Option<Value<U>> {
        let mut each = |items: &[Value<T>]| -> Option<Vec<_>> {
            items.iter().map(|item| item.map(replace)).collect()
        };
        Some(match self {
            Value::None => Value::None,
            Value::Bool(flag) => Value::Bool(*flag),
            Value::Int(number) => Value::Int(*number),
            Value::Float(number) => Value::Float(*number),
            Value::Text(text) => Value::Text(text.clone()),
            Value::Ellipsis => Value::Ellipsis,
            Value::List(items) => Value::List(each(items)?),
            Value::Slice(items) => Value::Slice(each(items)?),
            Value::Array(value, dtype) => Value::Array(value.map(replace)?.into(), dtype.clone()),
            Value::Tensor(tensor) => Value::Tensor(replace(tensor)?),
            Value::Dict(members) => {
                let members = members.iter().map(|(key, it)| Some((key.clone(), it.map(replace)?)));
                Value::Dict(members.collect::<Option<_>>()?)
            }
        })
    }
}
