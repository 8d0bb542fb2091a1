//! From bytes to a [`Model`]. Weights are not copied.

use bytes::Bytes;

use crate::table::{File, Table};
use crate::*;

/// Gives the options of the builtin operator with this code, each at its default value. That
/// tells the reader which slots to read, and as what.
pub type OptionLayouts<'a> = &'a dyn Fn(i32) -> Option<Options>;

pub fn is_tflite(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(IDENTIFIER.as_bytes())
}

pub fn read(bytes: Bytes, layouts: OptionLayouts) -> Result<Model> {
    use slots::model::*;
    if !is_tflite(&bytes) {
        return Err(Error::NotTflite);
    }
    let file = File::new(&bytes);
    let model = file.root()?;
    let version = model.get::<u32>(VERSION)?;
    if version != SCHEMA_VERSION {
        return Err(Error::Unsupported(format!("schema version {version}")));
    }
    let reader = Reader {
        codes: model.children(OPERATOR_CODES, operator_code)?,
        buffers: model.children(BUFFERS, buffer)?,
        layouts,
    };
    let mut metadata = model.children(METADATA, |entry| {
        let (name, index) = named_index(entry)?;
        Ok((name, reader.buffer(index)?))
    })?;
    metadata.retain(|(name, _)| name != BUFFER_LOCATION);
    Ok(Model {
        description: model.string(DESCRIPTION)?,
        subgraphs: model.children(SUBGRAPHS, |table| reader.subgraph(table))?,
        signatures: model.children(SIGNATURES, signature)?,
        metadata,
        buffer_per_tensor: false,
    })
}

struct Reader<'a> {
    codes: Vec<OperatorCode>,
    buffers: Vec<Bytes>,
    layouts: OptionLayouts<'a>,
}

impl Reader<'_> {
    fn buffer(&self, index: u32) -> Result<Bytes> {
        match self.buffers.get(index as usize) {
            Some(bytes) => Ok(bytes.clone()),
            None if index == 0 => Ok(Bytes::new()),
            None => Err(Error::damaged(format!("buffer {index} does not exist"))),
        }
    }

    fn subgraph(&self, table: Table) -> Result<Subgraph> {
        use slots::subgraph::*;
        Ok(Subgraph {
            name: table.string(NAME)?,
            tensors: table.children(TENSORS, |table| self.tensor(table))?,
            inputs: table.vector(INPUTS)?,
            outputs: table.vector(OUTPUTS)?,
            operators: table.children(OPERATORS, |table| self.operator(table))?,
            debug_index: table.get_or(DEBUG_INDEX, -1i32)?.try_into().ok(),
        })
    }

    fn tensor(&self, table: Table) -> Result<Tensor> {
        use slots::tensor::*;
        let name = table.string(NAME)?;
        if table.get::<u32>(EXTERNAL_BUFFER)? != 0 {
            return Err(Error::Unsupported(format!("data in another file, for tensor '{name}'")));
        }
        let buffer_index = table.get(BUFFER)?;
        let data = self.buffer(buffer_index)?;
        let quantization = table.child(QUANTIZATION)?.map(|table| quantization(table, &name));
        Ok(Tensor {
            element: table.get(TYPE)?,
            shape: shape(table, SHAPE, HAS_RANK)?,
            shape_signature: table.vector(SHAPE_SIGNATURE)?,
            data: (!data.is_empty()).then(|| buffer_of(data)).flatten(),
            buffer_index,
            is_variable: table.flag(IS_VARIABLE)?,
            quantization: quantization.transpose()?.filter(|q| *q != Quantization::default()),
            sparsity: table.child(SPARSITY)?.map(sparsity).transpose()?,
            variant_subtypes: table.children(VARIANT_SUBTYPES, |table| {
                use slots::variant_subtype::*;
                Ok((table.get(TYPE)?, shape(table, SHAPE, HAS_RANK)?))
            })?,
            name,
        })
    }

    fn operator(&self, table: Table) -> Result<Operator> {
        use slots::operator::*;
        let index = table.get::<u32>(CODE_INDEX)?;
        let missing = || Error::damaged(format!("operator code {index} does not exist"));
        let code = self.codes.get(index as usize).ok_or_else(missing)?;
        table.file.spend(code.custom.len())?;
        let layout = (self.layouts)(code.builtin);
        Ok(Operator {
            code: code.clone(),
            inputs: table.vector(INPUTS)?,
            outputs: table.vector(OUTPUTS)?,
            intermediates: table.vector(INTERMEDIATES)?,
            debug_index: table.get_or(DEBUG_INDEX, -1i32)?.try_into().ok(),
            options: layout.map(|layout| options(table, layout)).transpose()?.flatten(),
            custom_options: data(
                table,
                CUSTOM_OPTIONS,
                CUSTOM_OPTIONS_OFFSET,
                CUSTOM_OPTIONS_SIZE,
            )?,
        })
    }
}

/// Like the runtime, takes a table of the wrong type for an absent one.
fn options(operator: Table, mut layout: Options) -> Result<Option<Options>> {
    let (union, member) = layout.table.union_and_member();
    let table = operator.child(union + 1)?;
    let (true, Some(table)) = (operator.get::<u8>(union)? == member, table) else {
        return Ok(None);
    };
    for (slot, field) in &mut layout.fields {
        match field {
            Field::I8(value) => *value = table.get_or(*slot, *value)?,
            Field::I32(value) => *value = table.get_or(*slot, *value)?,
            Field::I64(value) => *value = table.get_or(*slot, *value)?,
            Field::F32(value) => *value = table.get_or(*slot, *value)?,
            Field::String(value) => *value = table.string(*slot)?,
            Field::I32s(value) => *value = table.vector(*slot)?,
            Field::Bytes(value) => *value = table.vector(*slot)?,
            Field::I64s(value) => *value = table.vector(*slot)?,
            Field::F32s(value) => *value = table.vector(*slot)?,
        }
    }
    Ok(Some(layout))
}

fn operator_code(table: Table) -> Result<OperatorCode> {
    use slots::operator_code::*;
    Ok(OperatorCode {
        builtin: table.get::<i32>(BUILTIN)?.max(table.get::<i8>(DEPRECATED_BUILTIN)?.into()),
        custom: table.string(CUSTOM)?,
        version: table.get_or(VERSION, 1)?,
    })
}

fn buffer(table: Table) -> Result<Bytes> {
    use slots::buffer::*;
    data(table, DATA, OFFSET, SIZE)
}

/// Bytes that are either a vector or a range of the file. Offsets 0 and 1 mean no range.
fn data(table: Table, vector: u16, offset: u16, size: u16) -> Result<Bytes> {
    match table.get::<u64>(offset)? {
        0 | 1 => table.bytes(vector),
        offset => table.file.slice(offset, table.get(size)?),
    }
}

fn shape(table: Table, sizes: u16, has_rank: u16) -> Result<Option<Vec<i32>>> {
    let sizes = table.vector(sizes)?;
    Ok((!sizes.is_empty() || table.flag(has_rank)?).then_some(sizes))
}

fn quantization(table: Table, tensor: &str) -> Result<Quantization> {
    use slots::blocks::{KIND, SCALES, SIZE, ZERO_POINTS};
    use slots::quantization::*;
    let blocks = match (table.get::<u8>(DETAILS_TYPE)?, table.child(DETAILS)?) {
        (0, _) => None,
        (KIND, Some(it)) if it.get::<i32>(ZERO_POINTS)? == crate::OMITTED => {
            Some(crate::Blocks { scales: it.get(SCALES)?, size: it.get(SIZE)? })
        }
        _ => return Err(Error::Unsupported(format!("custom quantization, for tensor '{tensor}'"))),
    };
    Ok(Quantization {
        blocks,
        min: table.vector(MIN)?,
        max: table.vector(MAX)?,
        scale: table.vector(SCALE)?,
        zero_point: table.vector(ZERO_POINT)?,
        dimension: table.get(DIMENSION)?,
    })
}

fn sparsity(table: Table) -> Result<Sparsity> {
    use slots::sparsity::*;
    Ok(Sparsity {
        traversal_order: table.vector(TRAVERSAL_ORDER)?,
        block_map: table.vector(BLOCK_MAP)?,
        dimensions: table.children(DIMENSIONS, sparse_dimension)?,
    })
}

fn sparse_dimension(table: Table) -> Result<SparseDimension> {
    use slots::sparse_dimension::*;
    if !table.flag(FORMAT)? {
        return Ok(SparseDimension::Dense { size: table.get(DENSE_SIZE)? });
    }
    let (segments, indices) = (index_vector(table, SEGMENTS)?, index_vector(table, INDICES)?);
    Ok(SparseDimension::Compressed { segments, indices })
}

fn index_vector(table: Table, union: u16) -> Result<Vec<i32>> {
    use slots::index_vector::*;
    match (table.get::<u8>(union)?, table.child(union + 1)?) {
        (I32, Some(values)) => values.vector(0),
        (U16, Some(values)) => Ok(values.vector::<u16>(0)?.into_iter().map(i32::from).collect()),
        (U8, Some(values)) => Ok(values.vector::<u8>(0)?.into_iter().map(i32::from).collect()),
        _ => Err(Error::damaged("a sparse dimension has no indices")),
    }
}

fn signature(table: Table) -> Result<Signature> {
    use slots::signature::*;
    Ok(Signature {
        key: table.string(KEY)?,
        subgraph: table.get(SUBGRAPH)?,
        inputs: table.children(INPUTS, named_index)?,
        outputs: table.children(OUTPUTS, named_index)?,
    })
}

fn named_index(table: Table) -> Result<(String, u32)> {
    Ok((table.string(slots::named_index::NAME)?, table.get(slots::named_index::INDEX)?))
}
