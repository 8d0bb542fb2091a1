//! Lookup tables. LiteRT's own map strings to `i64` or back; others are put in those terms, or
//! into none at all.

use tfmill_ir::{Attrs, DType, Ir, Op, Scalar, Tensor, Type, View, require};
use tfmill_rewrite::{Pass, replace_op};
use tfmill_tf::expr::{Expr, Site};

use super::resources::Resource;
use tfmill_tfl as tfl;
use tfmill_tfl_escape::explain;

pub static LOWER_TABLES: Pass = Pass::on_module(
    "tfl-lower-constant-tables",
    "Looks up constant tables of types that LiteRT lacks by row number, or by binary search",
    |ir, module, _| {
        for table in Resource::all(ir, module, OPEN) {
            lower(ir, &table);
        }
        Ok(())
    },
);

pub static LEGALIZE_TABLES: Pass = Pass::on_module(
    "tfl-legalize-hashtables-tf",
    "Turns the tables between strings and 64-bit integers into builtin ones",
    |ir, module, _| {
        for (table, id) in Resource::all(ir, module, OPEN).iter().zip(0..) {
            match obstacle(ir, table) {
                None => make_builtin(ir, table, id),
                Some(why) => ops(table).for_each(|op| explain(ir, op, why)),
            }
        }
        Ok(())
    },
);

const OPEN: &str = "tf.HashTableV2";
const FIND: &str = "tf.LookupTableFindV2";
const SIZE: &str = "tf.LookupTableSizeV2";

fn is_fill(ir: &Ir, op: Op) -> bool {
    matches!(ir.name(op), "tf.LookupTableImportV2" | "tf.InitializeTableV2")
}

fn ops(table: &Resource) -> impl Iterator<Item = Op> {
    table.openers.iter().copied().chain(table.users())
}

fn types(ir: &Ir, table: &Resource) -> Option<(Type, Type)> {
    let opener = *table.openers.first()?;
    Some((ir.get(opener, "key_dtype")?, ir.get(opener, "value_dtype")?))
}

fn has_builtin_types(ir: &Ir, table: &Resource) -> bool {
    let text = Type::string();
    types(ir, table).is_some_and(|pair| pair == (text, Type::I64) || pair == (Type::I64, text))
}

fn has_plain_uses(ir: &Ir, table: &Resource) -> bool {
    let is_plain = |&(op, at): &(Op, usize)| {
        let has_one_default = |[_, _, default]: [_; 3]| ir.ty(default).num_elements() == Some(1);
        let is_find = ir.is(op, FIND) && ir.inputs(op).is_some_and(has_one_default);
        at == 0 && (is_find || is_fill(ir, op) || ir.is(op, SIZE))
    };
    table.is_single(ir) && table.uses.iter().all(is_plain)
}

fn obstacle(ir: &Ir, table: &Resource) -> Option<&'static str> {
    if !has_plain_uses(ir, table) || table.users().any(|op| ir.is(op, SIZE)) {
        Some("a builtin table can only be filled once, and searched with one default value")
    } else if !has_builtin_types(ir, table) {
        Some("the table is not filled with constants, and maps neither strings to int64 nor back")
    } else if !table.users().any(|op| is_fill(ir, op)) {
        Some("nothing in the model fills the table; a frozen graph loses its initializer")
    } else {
        None
    }
}

fn make_builtin(ir: &mut Ir, table: &Resource, id: i32) {
    table.shape_handles(ir, &[1]);
    for op in ops(table) {
        let (name, attrs) = match ir.name(op) {
            OPEN => {
                let types = ir.attrs(op).filtered(|name| name.ends_with("_dtype"));
                (tfl::Hashtable::NAME, types.with("table_id", id))
            }
            FIND => (tfl::HashtableFind::NAME, Attrs::new()),
            _ => (tfl::HashtableImport::NAME, Attrs::new()),
        };
        ir.rename(op, name);
        ir.edit_attrs(op, |old| *old = attrs);
    }
}

/// The keys and values that a table is filled with, if they are the same constants every time.
fn contents(ir: &Ir, table: &Resource) -> Option<[Tensor; 2]> {
    let fills = table.users().filter(|&op| is_fill(ir, op));
    let mut contents = fills.map(|op| {
        let [_, keys, values] = ir.inputs(op)?;
        Some([ir.const_tensor(keys)?, ir.const_tensor(values)?])
    });
    let [keys, values] = contents.next()??;
    require!(keys.len() == values.len() && keys.len() <= MOST_ENTRIES);
    require!(contents.all(|other| other.is_some_and(|it| it[0] == keys && it[1] == values)));
    Some([keys, values])
}

/// A few bytes can describe a larger constant than fits in memory.
const MOST_ENTRIES: usize = 1 << 26;

fn lower(ir: &mut Ir, table: &Resource) -> Option<()> {
    require!(has_plain_uses(ir, table));
    let [keys, values] = contents(ir, table)?;
    let finds: Vec<Op> = table.users().filter(|&op| ir.is(op, FIND)).collect();
    let entries = Entries::sorted(&keys, &values)?;
    for op in table.users().filter(|&op| ir.is(op, SIZE)).collect::<Vec<_>>() {
        let size = Site::at(ir, op, |site| site.graph.long(entries.keys.len() as i64).value);
        replace_op(ir, op, &[size]);
    }
    let has_constant_default = |&op: &Op| ir.constant_attr(ir.operands(op)[2]).is_some();
    require!(!has_builtin_types(ir, table));
    require!(values.dtype() != DType::String || finds.iter().all(has_constant_default));

    let by_name = keys.dtype() == DType::String;
    for op in finds {
        let found = Site::at(ir, op, |site| {
            let [handle, wanted, default] = site.inputs()?;
            let missing = site.graph.long(entries.keys.len() as i64);
            let row = match by_name {
                true => {
                    handle.op(FIND, &[wanted, missing]).emit_as(wanted.ty().with_element(Type::I64))
                }
                false => entries.search(wanted)?,
            };
            Some(entries.value_at(row, default)?.value)
        })?;
        replace_op(ir, op, &[found]);
    }
    let rows = Tensor::vector((0..entries.keys.len() as i64).collect());
    for op in table.users().filter(|&op| is_fill(ir, op)).collect::<Vec<_>>() {
        if by_name {
            let names = column(keys.dtype(), &entries.keys)?;
            for (at, tensor) in [(1, names), (2, rows.clone())] {
                let constant = Site::at(ir, op, |site| site.graph.constant(tensor).value);
                ir.set_operand(op, at, constant);
            }
        } else {
            ir.erase(op);
        }
    }
    table.openers.iter().for_each(|&opener| ir.set_attr(opener, "value_dtype", Type::I64));
    Some(())
}

/// The entries of a table, by ascending and distinct keys.
struct Entries {
    keys: Vec<Scalar>,
    values: Vec<Scalar>,
}

fn column(dtype: DType, scalars: &[Scalar]) -> Option<Tensor> {
    Tensor::from_scalars(dtype, &[scalars.len()], scalars).ok()
}

impl Entries {
    fn sorted(keys: &Tensor, values: &Tensor) -> Option<Entries> {
        require!(matches!(keys.dtype(), DType::String | DType::I32 | DType::I64));
        require!(!keys.is_empty());
        let mut entries: Vec<(Scalar, Scalar)> = keys.iter().zip(values.iter()).collect();
        entries.sort_by(|a, b| match (&a.0, &b.0) {
            (Scalar::String(a), Scalar::String(b)) => a.cmp(b),
            (a, b) => a.as_i64().cmp(&b.as_i64()),
        });
        entries.dedup_by(|a, b| a.0 == b.0);
        let (keys, values) = entries.into_iter().unzip();
        Some(Entries { keys, values })
    }

    /// The row of each of `wanted`, or the number of rows where there is none.
    fn search<'g>(&self, wanted: Expr<'g>) -> Option<Expr<'g>> {
        let g = wanted.graph;
        let keys = g.constant(column(wanted.ty().dtype()?, &self.keys)?);
        // The last key that is not above the wanted one is among `count` rows from `row` on.
        let (mut row, mut count) = (g.int(0), self.keys.len() as i64);
        while count > 1 {
            let middle = row + g.int(count / 2);
            row = keys.gather(middle, 0).less_equal(wanted).select(middle, row);
            count -= count / 2;
        }
        Some(keys.gather(row, 0).equal(wanted).select(row, g.int(self.keys.len() as i64)))
    }

    fn value_at<'g>(&self, row: Expr<'g>, default: Expr<'g>) -> Option<Expr<'g>> {
        let constant = default.as_tensor().map(|tensor| tensor.get(0));
        let last = constant.clone().unwrap_or(Scalar::Int(0));
        let values = column(default.ty().dtype()?, &[&self.values[..], &[last]].concat())?;
        let found = row.graph.constant(values).gather(row, 0);
        Some(match constant {
            Some(_) => found,
            None => row.less(self.values.len() as f64).select(found, default.reshape(&[])),
        })
    }
}
