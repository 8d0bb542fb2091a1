//! `tf-init-text-file-to-import`: the files that fill tables become constants.

use std::path::{Path, PathBuf, absolute};

use rustc_hash::FxHashMap;
use tfmill_input::links;
use tfmill_ir::{
    Builder, Bytes, DType, Ir, Op, OpState, Result, Scalar, Tensor, Type, bail, ensure,
};
use tfmill_rewrite::{Pass, options};

use super::resources::Resource;

options! {
    pub struct EmbedVocabulariesOptions {
        /// Refuse files outside this folder, or this main file's
        within: Option<PathBuf> = None,
    }
}

pub static EMBED_VOCABULARIES: Pass<EmbedVocabulariesOptions> = Pass::on_module(
    "tf-init-text-file-to-import",
    "Reads the text files that fill lookup tables into constants",
    |ir, module, run| {
        for table in Resource::all(ir, module, "tf.HashTableV2") {
            for op in table.users() {
                if let Some(fill) = Fill::of(ir, table.openers[0], op) {
                    fill.embed(ir, run.options.within.as_deref()).map_err(|it| it.or_at(ir, op))?;
                }
            }
        }
        Ok(())
    },
);

/// What part of a line a key or a value is.
#[derive(Clone, Copy)]
enum Field {
    WholeLine,
    LineNumber,
    Column(usize),
}

/// An op that fills a table from a file whose name is known.
struct Fill {
    op: Op,
    path: String,
    /// For the keys, then for the values.
    fields: [(Field, DType); 2],
    delimiter: u8,
    lines: Option<usize>,
    first_number: i64,
}

impl Fill {
    fn of(ir: &Ir, table: Op, op: Op) -> Option<Fill> {
        tfmill_ir::require!(ir.is(op, "tf.InitializeTableFromTextFileV2"));
        let field = |index: &str, ty: &str| {
            let dtype = ir.get::<Type>(table, ty)?.dtype()?;
            let field = match (ir.get::<i64>(op, index)?, dtype) {
                (-2, DType::String) => Field::WholeLine,
                (-1, DType::I64) => Field::LineNumber,
                (column, _) => Field::Column(usize::try_from(column).ok()?),
            };
            Some((field, dtype))
        };
        let path = ir.const_tensor(ir.operand(op, 1)?).filter(|name| name.len() == 1)?;
        let Scalar::String(path) = path.get(0) else { return None };
        Some(Fill {
            op,
            path: String::from_utf8_lossy(&path).into(),
            fields: [field("key_index", "key_dtype")?, field("value_index", "value_dtype")?],
            delimiter: *ir.get::<Bytes>(op, "delimiter")?.first()?,
            lines: ir.get(op, "vocab_size"),
            first_number: ir.get(op, "offset").unwrap_or(0),
        })
    }

    fn embed(&self, ir: &mut Ir, model: Option<&Path>) -> Result {
        let path = Path::new(&self.path);
        let main = model.map(|it| if it.is_dir() { it.join("saved_model.pb") } else { it.into() });
        let is_beside = |main: &Path| {
            let (path, folder) = (absolute(path).ok()?, absolute(links::folder_of(main)).ok()?);
            Some(path.strip_prefix(folder).ok()?.components().all(|part| part.as_os_str() != ".."))
        };
        ensure!(
            main.as_deref().is_none_or(|main| is_beside(main) == Some(true)),
            "reads the vocabulary {}, which is not among the model's assets",
            self.path
        );
        ensure!(path.is_file(), "reads the vocabulary {}, which is not a file", self.path);
        if let Some(main) = &main {
            links::check(main, path)?;
        }
        let text = std::fs::read(path).map_err(|fault| fault.to_string());
        let columns = text.and_then(|text| self.parse(&text).map_err(|fault| fault.message));
        let columns = columns.map_err(|why| format!("cannot use {}: {why}", self.path))?;
        let b = &mut Builder::before(ir, self.op);
        let [keys, values] = columns.map(|column| b.constant_in("arith", column));
        let fill = OpState::of("tf.LookupTableImportV2", &[b.operands(self.op)[0], keys, values]);
        b.build(fill.results(&[]));
        ir.erase(self.op);
        Ok(())
    }

    fn parse(&self, text: &[u8]) -> Result<[Tensor; 2]> {
        // Its words may well be HTML tags, so only a pointer is refused.
        if text.starts_with(b"version https://") {
            tfmill_input::text::check_download(text)?;
        }
        let lines = text.split_inclusive(|&byte| byte == b'\n');
        let (mut keys, mut values) = (Vec::new(), Vec::new());
        let mut rows: FxHashMap<String, usize> = FxHashMap::default();
        for (row, line) in lines.take(self.lines.unwrap_or(usize::MAX)).enumerate() {
            // TensorFlow drops carriage returns wherever they stand.
            let line: Vec<u8> = line.iter().copied().filter(|it| !b"\r\n".contains(it)).collect();
            ensure!(!line.is_empty(), "line {} is empty", row + 1);
            let [key, value] = self.fields.map(|field| self.read(&line, row, field));
            let Some((key, value)) = key.zip(value) else {
                bail!("line {} lacks a column, or has one of the wrong type", row + 1);
            };
            let first = *rows.entry(format!("{key:?}")).or_insert(row);
            let repeats = values.get(first).is_none_or(|earlier| *earlier == value);
            ensure!(repeats, "lines {} and {} give one key two values", first + 1, row + 1);
            keys.push(key);
            values.push(value);
        }
        let wanted = self.lines.unwrap_or(keys.len());
        ensure!(keys.len() == wanted, "it has {} lines, not {wanted}", keys.len());
        let column = |dtype, scalars: &[Scalar]| {
            Tensor::from_scalars(dtype, &[wanted], scalars).map_err(|fault| fault.to_string())
        };
        Ok([column(self.fields[0].1, &keys)?, column(self.fields[1].1, &values)?])
    }

    fn read(&self, line: &[u8], row: usize, (field, dtype): (Field, DType)) -> Option<Scalar> {
        let text = match field {
            Field::LineNumber => return self.first_number.checked_add(row as i64).map(Scalar::Int),
            Field::WholeLine => line,
            Field::Column(index) => line.split(|&byte| byte == self.delimiter).nth(index)?,
        };
        let number = || std::str::from_utf8(text).ok().map(str::trim);
        Some(match dtype {
            DType::String => Scalar::String(Bytes::copy_from_slice(text)),
            // TensorFlow adds the offset to a column of int32, but not to one of int64.
            DType::I32 => {
                Scalar::Int(self.first_number.checked_add(number()?.parse::<i32>().ok()?.into())?)
            }
            DType::I64 => Scalar::Int(number()?.parse().ok()?),
            DType::F32 | DType::F64 => Scalar::Float(number()?.parse().ok()?),
            _ => return None,
        })
    }
}
