//! The attributes that say which axis is which: `#stablehlo.dot<...>` and its kin.

use std::collections::BTreeMap;
use tfmill_ir::display::List;
use tfmill_ir::{Attr, Ir, Op, require};

/// The `name = 1` and `name = [1, 2]` entries of an attribute.
pub struct Fields<'a>(pub BTreeMap<&'a str, Vec<i64>>);

impl<'a> Fields<'a> {
    pub fn of(attr: &'a Attr) -> Option<Fields<'a>> {
        let mut fields: BTreeMap<&str, Vec<i64>> = BTreeMap::new();
        let mut current = "";
        let is_separator = |c: char| c.is_whitespace() || "=,[]".contains(c);
        for word in body(attr)?.split(is_separator).filter(|word| !word.is_empty()) {
            match word.parse() {
                Ok(number) => fields.entry(current).or_default().push(number),
                Err(_) => current = word,
            }
        }
        Some(Fields(fields))
    }

    fn list(&self, name: &str) -> Vec<i64> {
        self.0.get(name).cloned().unwrap_or_default()
    }

    fn int(&self, name: &str) -> i64 {
        self.list(name).first().copied().unwrap_or(0)
    }
}

fn body(attr: &Attr) -> Option<&str> {
    let Attr::Opaque(text, _) = attr else { return None };
    Some(text.split_once('<')?.1.strip_suffix('>')?.trim())
}

macro_rules! dimension_numbers {
    ($($name:ident $tag:literal in $attr:literal { $($list:ident),* ; $($int:ident)? })*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct $name {
            $(pub $list: Vec<i64>,)*
            $(pub $int: i64,)?
        }

        impl $name {
            /// The attribute that holds it.
            pub const ATTR: &str = $attr;

            pub fn of(ir: &Ir, op: Op) -> Option<$name> {
                Some($name::from_fields(&Fields::of(ir.attr(op, $attr)?)?))
            }

            pub fn from_fields(fields: &Fields) -> $name {
                $name {
                    $($list: fields.list(stringify!($list)),)*
                    $($int: fields.int(stringify!($int)),)?
                }
            }

            pub fn attr(&self, dialect: &str) -> Attr {
                let entries = [
                    $((!self.$list.is_empty())
                        .then(|| format!("{} = [{}]", stringify!($list), List(&self.$list))),)*
                    $((self.$int != 0).then(|| format!("{} = {}", stringify!($int), self.$int)),)?
                ];
                let entries: Vec<String> = entries.into_iter().flatten().collect();
                Attr::Opaque(format!("#{dialect}.{}<{}>", $tag, List(&entries)).into(), None)
            }
        }
    )*};
}

dimension_numbers! {
    Dot "dot" in "dot_dimension_numbers" {
        lhs_batching_dimensions, rhs_batching_dimensions,
        lhs_contracting_dimensions, rhs_contracting_dimensions;
    }
    Gather "gather" in "dimension_numbers" {
        offset_dims, collapsed_slice_dims, operand_batching_dims, start_indices_batching_dims,
        start_index_map; index_vector_dim
    }
    Scatter "scatter" in "scatter_dimension_numbers" {
        update_window_dims, inserted_window_dims, input_batching_dims,
        scatter_indices_batching_dims, scatter_dims_to_operand_dims; index_vector_dim
    }
}

/// The axes of a convolution's operands and result, each as the permutation that brings it to
/// TensorFlow's order: batch, space, feature for images, and space, input, output for the kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Convolution {
    pub input: Vec<i64>,
    pub kernel: Vec<i64>,
    pub output: Vec<i64>,
}

impl Convolution {
    pub const ATTR: &str = "dimension_numbers";

    pub fn of(ir: &Ir, op: Op) -> Option<Convolution> {
        let attr = ir.attr(op, Self::ATTR)?;
        match body(attr)? {
            raw if raw.starts_with("raw") => Convolution::from_fields(&Fields::of(attr)?),
            labels => Convolution::parse(labels),
        }
    }

    pub fn from_fields(fields: &Fields) -> Option<Convolution> {
        let one = |name: &str| vec![fields.int(&format!("{name}_dimension"))];
        let space = |of: &str| fields.list(&format!("{of}_spatial_dimensions"));
        Convolution {
            input: [one("input_batch"), space("input"), one("input_feature")].concat(),
            kernel: [space("kernel"), one("kernel_input_feature"), one("kernel_output_feature")]
                .concat(),
            output: [one("output_batch"), space("output"), one("output_feature")].concat(),
        }
        .checked()
    }

    /// Reads `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`.
    pub fn parse(text: &str) -> Option<Convolution> {
        let lists = text.split('[').skip(1).map(|list| list.split(']').next().unwrap_or(""));
        let lists: Vec<Vec<&str>> =
            lists.map(|list| list.split(',').map(str::trim).collect()).collect();
        let order = |index: usize| -> Option<Vec<i64>> {
            let list = lists.get(index)?;
            let find = |label: String| Some(list.iter().position(|it| *it == label)? as i64);
            labels(list.len(), index == 1).into_iter().map(find).collect()
        };
        Convolution { input: order(0)?, kernel: order(1)?, output: order(2)? }.checked()
    }

    fn checked(self) -> Option<Convolution> {
        let rank = self.input.len();
        let fits = |axes: &Vec<i64>| axes.len() == rank && others(rank, axes).is_empty();
        require!(rank >= 2 && [&self.input, &self.kernel, &self.output].into_iter().all(fits));
        Some(self)
    }

    pub fn attr(&self, dialect: &str) -> Attr {
        Attr::Opaque(format!("#{dialect}.conv<{self}>").into(), None)
    }
}

/// The labels of the axes in TensorFlow's order.
fn labels(rank: usize, of_kernel: bool) -> Vec<String> {
    let mut labels: Vec<String> = (0..rank.saturating_sub(2)).map(|n| n.to_string()).collect();
    if of_kernel {
        labels.extend(["i".into(), "o".into()]);
    } else {
        labels.insert(0, "b".into());
        labels.push("f".into());
    }
    labels
}

impl std::fmt::Display for Convolution {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let spell = |axes: &[i64], of_kernel| pick(&labels(axes.len(), of_kernel), &inverse(axes));
        let [input, kernel, output] =
            [spell(&self.input, false), spell(&self.kernel, true), spell(&self.output, false)]
                .map(Option::unwrap_or_default);
        write!(f, "[{}]x[{}]->[{}]", List(&input), List(&kernel), List(&output))
    }
}

/// The items at `axes`, if there are such.
pub fn pick<T: Clone>(items: &[T], axes: &[i64]) -> Option<Vec<T>> {
    axes.iter().map(|&axis| items.get(usize::try_from(axis).ok()?).cloned()).collect()
}

/// The axes below `rank` that are not in `axes`.
pub fn others(rank: usize, axes: &[i64]) -> Vec<i64> {
    (0..rank as i64).filter(|axis| !axes.contains(axis)).collect()
}

/// The positions of `axes` in ascending order of their values, which inverts a permutation.
pub fn inverse(axes: &[i64]) -> Vec<i64> {
    let mut order: Vec<i64> = (0..axes.len() as i64).collect();
    order.sort_by_key(|&position| axes[position as usize]);
    order
}

/// Whether `axes` are different from each other and below `rank`.
pub fn are_axes(axes: &[i64], rank: usize) -> bool {
    others(rank, axes).len() + axes.len() == rank
}
