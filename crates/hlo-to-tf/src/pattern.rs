//! Matching a tree of ops against a formula such as `select(LT(r,0),add(r,b),r)`.
//!
//! A name before brackets is an op, or the direction of a comparison. A number is a constant. Any
//! other name is a variable, and `v=formula` gives a formula one.

use crate::site::{HloSite, splat};
use tfmill_tf::expr::Expr;

/// The value of each variable.
#[derive(Clone, Default)]
pub struct Bindings<'g>(Vec<(String, Expr<'g>)>);

impl<'g> Bindings<'g> {
    pub fn get(&self, name: &str) -> Option<Expr<'g>> {
        self.0.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    /// `None` if the variable has another value.
    pub fn with(mut self, name: &str, value: Expr<'g>) -> Option<Bindings<'g>> {
        match self.get(name) {
            Some(known) => (known.value == value.value).then_some(self),
            None => {
                self.0.push((name.into(), value));
                Some(self)
            }
        }
    }

    /// The first way in which `x` is `formula`, given these bindings.
    pub fn matching(&self, formula: &str, x: Expr<'g>) -> Option<Bindings<'g>> {
        self.clone().ways(formula, x).into_iter().next()
    }

    fn ways(self, formula: &str, x: Expr<'g>) -> Vec<Bindings<'g>> {
        let (head, rest) = formula.split_at(formula.find(['(', '=']).unwrap_or(formula.len()));
        if let Some(inner) = rest.strip_prefix('=') {
            return self.with(head, x).map_or(Vec::new(), |named| named.ways(inner, x));
        }
        let Some(list) = rest.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) else {
            let matched = match head.parse::<f64>() {
                Ok(number) => (splat(x) == Some(number)).then_some(self),
                Err(_) => self.with(head, x),
            };
            return matched.into_iter().collect();
        };
        let parts = split_arguments(list);
        let is_it = |site: &tfmill_tf::expr::Site| {
            site.keyword("comparison_direction").as_deref().unwrap_or(site.mnemonic()) == head
        };
        let operands = x.producer().filter(is_it).map(|site| site.operands());
        let Some(operands) = operands.filter(|it| it.len() == parts.len()) else {
            return Vec::new();
        };
        let mut orders = vec![operands.clone()];
        if matches!(head, "add" | "multiply" | "and" | "or" | "minimum" | "maximum" | "EQ" | "NE") {
            orders.push(operands.into_iter().rev().collect());
        }
        let ways_in = |order: Vec<Expr<'g>>| {
            parts.iter().zip(order).fold(vec![self.clone()], |ways, (part, operand)| {
                ways.into_iter().flat_map(|way| way.ways(part, operand)).collect()
            })
        };
        orders.into_iter().flat_map(ways_in).collect()
    }
}

pub fn matching<'g>(formula: &str, x: Expr<'g>) -> Option<Bindings<'g>> {
    Bindings::default().matching(formula, x)
}

fn split_arguments(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let ends_argument = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    };
    list.split(ends_argument).collect()
}
