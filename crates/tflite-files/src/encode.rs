//! The flatbuffer proper: everything in a file but the contents of its buffers.

use flatbuffers::{FlatBufferBuilder, Push, UnionWIPOffset, WIPOffset};
use rustc_hash::FxHashMap;

use crate::*;

pub type Offset = WIPOffset<UnionWIPOffset>;

/// The largest builtin code that the schema's original one-byte field can hold.
const LAST_SMALL_CODE: i32 = 127;

/// A flatbuffer whose buffers do not point at their data yet.
pub struct Encoded {
    pub bytes: Vec<u8>,
    /// For each buffer, the position of the field that must point at its data.
    pub pointers: Vec<usize>,
}

/// `indices` has the buffer of each tensor and then of each metadata entry, in order. `sizes` has
/// the size of each buffer after the first, or `None` for one that, like the first, has no data.
pub fn encode(
    model: &Model,
    indices: &[u32],
    sizes: &[Option<u64>],
    placement: Placement,
) -> Encoded {
    let mut encoder = Encoder::new(indices);
    let root = encoder.model(model, sizes, placement);
    encoder.builder.finish(root, Some(IDENTIFIER));
    let bytes = encoder.builder.finished_data().to_vec();
    let pointers = encoder.pointers_from_end.iter().map(|back| bytes.len() - back).collect();
    Encoded { bytes, pointers }
}

/// A field's value, ready to be put in a table.
#[derive(Clone, Copy)]
pub enum Slot {
    Absent,
    Byte(u8),
    Word(u32),
    Long(u64),
    Offset(Offset),
}

/// Zero is the default of nearly every field, and defaults are left out.
fn byte(value: u8) -> Slot {
    if value == 0 { Slot::Absent } else { Slot::Byte(value) }
}

fn word(value: u32) -> Slot {
    if value == 0 { Slot::Absent } else { Slot::Word(value) }
}

pub struct Encoder<'a> {
    pub builder: FlatBufferBuilder<'static>,
    indices: std::slice::Iter<'a, u32>,
    codes: Vec<&'a OperatorCode>,
    code_indices: FxHashMap<&'a OperatorCode, u32>,
    /// Most tensors have the shape of another, and can share its vector.
    shapes: FxHashMap<&'a [i32], Slot>,
    pointers_from_end: Vec<usize>,
}

fn vtable_offset(slot: u16) -> u16 {
    flatbuffers::field_index_to_field_offset(slot)
}

impl<'a> Encoder<'a> {
    pub fn new(indices: &'a [u32]) -> Self {
        Encoder {
            builder: FlatBufferBuilder::with_capacity(1 << 16),
            indices: indices.iter(),
            codes: Vec::new(),
            code_indices: FxHashMap::default(),
            shapes: FxHashMap::default(),
            pointers_from_end: Vec::new(),
        }
    }

    pub fn table(&mut self, fields: &[(u16, Slot)]) -> Offset {
        let start = self.builder.start_table();
        // Bytes go last, so that they need no padding between them.
        let is_byte = |field: &&(u16, Slot)| matches!(field.1, Slot::Byte(_));
        let wide = fields.iter().filter(|field| !is_byte(field));
        for &(slot, value) in wide.chain(fields.iter().filter(is_byte)) {
            let slot = vtable_offset(slot);
            match value {
                Slot::Absent => {}
                Slot::Byte(value) => self.builder.push_slot_always(slot, value),
                Slot::Word(value) => self.builder.push_slot_always(slot, value),
                Slot::Long(value) => self.builder.push_slot_always(slot, value),
                Slot::Offset(value) => self.builder.push_slot_always(slot, value),
            }
        }
        self.builder.end_table(start).as_union_value()
    }

    pub fn vector<T: Push + 'static>(&mut self, items: &[T]) -> Slot {
        Slot::Offset(self.builder.create_vector(items).as_union_value())
    }

    fn vector_if_any<T: Push + 'static>(&mut self, items: &[T]) -> Slot {
        if items.is_empty() { Slot::Absent } else { self.vector(items) }
    }

    pub fn string(&mut self, text: &str) -> Slot {
        Slot::Offset(self.builder.create_string(text).as_union_value())
    }

    pub fn tables<T>(&mut self, items: &'a [T], encode: fn(&mut Self, &'a T) -> Offset) -> Slot {
        let tables: Vec<_> = items.iter().map(|item| encode(self, item)).collect();
        self.vector(&tables)
    }

    fn shape(&mut self, sizes: &'a [i32]) -> Slot {
        if let Some(&shared) = self.shapes.get(sizes) {
            return shared;
        }
        let vector = self.vector(sizes);
        self.shapes.insert(sizes, vector);
        vector
    }

    fn next_buffer(&mut self) -> u32 {
        self.indices.next().copied().unwrap_or(0)
    }

    fn model(&mut self, model: &'a Model, sizes: &[Option<u64>], placement: Placement) -> Offset {
        use slots::model::*;
        let subgraphs = self.tables(&model.subgraphs, Self::subgraph);
        let metadata = self.tables(&model.metadata, |encoder, (name, _)| {
            let buffer = encoder.next_buffer();
            encoder.named_index(name, buffer)
        });
        let codes = std::mem::take(&mut self.codes);
        let codes: Vec<_> = codes.into_iter().map(|code| self.operator_code(code)).collect();
        let mut buffers = vec![self.table(&[])];
        buffers.extend(sizes.iter().map(|&size| self.buffer(size, placement)));
        let fields = [
            (VERSION, word(SCHEMA_VERSION)),
            (OPERATOR_CODES, self.vector(&codes)),
            (SUBGRAPHS, subgraphs),
            (DESCRIPTION, self.string(&model.description)),
            (BUFFERS, self.vector(&buffers)),
            (METADATA, metadata),
            (SIGNATURES, self.tables(&model.signatures, Self::signature)),
        ];
        self.table(&fields)
    }

    fn buffer(&mut self, size: Option<u64>, placement: Placement) -> Offset {
        use slots::buffer::*;
        let Some(size) = size else { return self.table(&[]) };
        let start = self.builder.start_table();
        match placement {
            Placement::Vectors => self.builder.push_slot_always(vtable_offset(DATA), 0u32),
            Placement::Offsets => {
                self.builder.push_slot_always(vtable_offset(SIZE), size);
                self.builder.push_slot_always(vtable_offset(OFFSET), 0u64);
            }
        }
        self.pointers_from_end.push(self.builder.unfinished_data().len());
        self.builder.end_table(start).as_union_value()
    }

    fn operator_code(&mut self, code: &OperatorCode) -> Offset {
        use slots::operator_code::*;
        let fields = [
            (DEPRECATED_BUILTIN, byte(code.builtin.min(LAST_SMALL_CODE) as u8)),
            (CUSTOM, if code.custom.is_empty() { Slot::Absent } else { self.string(&code.custom) }),
            (VERSION, Slot::Word(code.version as u32)),
            (BUILTIN, word(code.builtin as u32)),
        ];
        self.table(&fields)
    }

    fn subgraph(&mut self, graph: &'a Subgraph) -> Offset {
        use slots::subgraph::*;
        let fields = [
            (TENSORS, self.tables(&graph.tensors, Self::tensor)),
            (INPUTS, self.vector(&graph.inputs)),
            (OUTPUTS, self.vector(&graph.outputs)),
            (OPERATORS, self.tables(&graph.operators, Self::operator)),
            (NAME, self.string(&graph.name)),
            (DEBUG_INDEX, graph.debug_index.map_or(Slot::Absent, Slot::Word)),
        ];
        self.table(&fields)
    }

    fn tensor(&mut self, tensor: &'a Tensor) -> Offset {
        use slots::tensor::*;
        let quantization = tensor.quantization.as_ref().map(|q| self.quantization(q));
        let sparsity = tensor.sparsity.as_ref().map(|sparsity| self.sparsity(sparsity));
        let subtypes = tensor.variant_subtypes.iter();
        let subtypes: Vec<_> = subtypes.map(|subtype| self.variant_subtype(subtype)).collect();
        let signature = tensor.shape_signature.as_slice();
        let fields = [
            (SHAPE, self.shape(tensor.shape.as_deref().unwrap_or_default())),
            (TYPE, byte(tensor.element as u8)),
            (BUFFER, word(self.next_buffer())),
            (NAME, self.string(&tensor.name)),
            (QUANTIZATION, quantization.map_or(Slot::Absent, Slot::Offset)),
            (IS_VARIABLE, byte(tensor.is_variable.into())),
            (SPARSITY, sparsity.map_or(Slot::Absent, Slot::Offset)),
            (
                SHAPE_SIGNATURE,
                if signature.is_empty() { Slot::Absent } else { self.shape(signature) },
            ),
            (HAS_RANK, byte(tensor.shape.is_some().into())),
            (VARIANT_SUBTYPES, self.vector_if_any(&subtypes)),
        ];
        self.table(&fields)
    }

    fn variant_subtype(&mut self, (element, shape): &'a (i8, Option<Vec<i32>>)) -> Offset {
        use slots::variant_subtype::*;
        let fields = [
            (SHAPE, self.shape(shape.as_deref().unwrap_or_default())),
            (TYPE, byte(*element as u8)),
            (HAS_RANK, byte(shape.is_some().into())),
        ];
        self.table(&fields)
    }

    fn quantization(&mut self, quantization: &Quantization) -> Offset {
        use slots::{blocks, quantization::*};
        let details = quantization.blocks.map(|it| {
            self.table(&[
                (blocks::SCALES, word(it.scales as u32)),
                (blocks::ZERO_POINTS, word(crate::OMITTED as u32)),
                (blocks::SIZE, word(it.size as u32)),
            ])
        });
        let fields = [
            (DETAILS_TYPE, byte(details.map_or(0, |_| blocks::KIND))),
            (DETAILS, details.map_or(Slot::Absent, Slot::Offset)),
            (MIN, self.vector_if_any(&quantization.min)),
            (MAX, self.vector_if_any(&quantization.max)),
            (SCALE, self.vector_if_any(&quantization.scale)),
            (ZERO_POINT, self.vector_if_any(&quantization.zero_point)),
            (DIMENSION, word(quantization.dimension as u32)),
        ];
        self.table(&fields)
    }

    fn sparsity(&mut self, sparsity: &'a Sparsity) -> Offset {
        use slots::sparsity::*;
        let fields = [
            (TRAVERSAL_ORDER, self.vector(&sparsity.traversal_order)),
            (BLOCK_MAP, self.vector(&sparsity.block_map)),
            (DIMENSIONS, self.tables(&sparsity.dimensions, Self::sparse_dimension)),
        ];
        self.table(&fields)
    }

    fn sparse_dimension(&mut self, dimension: &SparseDimension) -> Offset {
        use slots::sparse_dimension::*;
        match dimension {
            SparseDimension::Dense { size } => self.table(&[(DENSE_SIZE, word(*size as u32))]),
            SparseDimension::Compressed { segments, indices } => {
                let [a, b] = self.index_vector(SEGMENTS, segments);
                let [c, d] = self.index_vector(INDICES, indices);
                self.table(&[(FORMAT, byte(1)), a, b, c, d])
            }
        }
    }

    /// Uses the narrowest type that holds every index.
    fn index_vector(&mut self, union: u16, values: &[i32]) -> [(u16, Slot); 2] {
        use slots::index_vector::*;
        fn narrowed<T: TryFrom<i32>>(values: &[i32]) -> Option<Vec<T>> {
            values.iter().map(|&value| value.try_into().ok()).collect()
        }
        let (member, vector) = match (narrowed::<u8>(values), narrowed::<u16>(values)) {
            (Some(values), _) => (U8, self.vector(&values)),
            (_, Some(values)) => (U16, self.vector(&values)),
            _ => (I32, self.vector(values)),
        };
        [(union, byte(member)), (union + 1, Slot::Offset(self.table(&[(0, vector)])))]
    }

    fn operator(&mut self, operator: &'a Operator) -> Offset {
        use slots::operator::*;
        let index = *self.code_indices.entry(&operator.code).or_insert_with(|| {
            self.codes.push(&operator.code);
            self.codes.len() as u32 - 1
        });
        let mut fields = vec![
            (CODE_INDEX, word(index)),
            (INPUTS, self.vector(&operator.inputs)),
            (OUTPUTS, self.vector(&operator.outputs)),
            (CUSTOM_OPTIONS, self.vector_if_any(&operator.custom_options)),
            (INTERMEDIATES, self.vector_if_any(&operator.intermediates)),
            (DEBUG_INDEX, operator.debug_index.map_or(Slot::Absent, Slot::Word)),
        ];
        if let Some(options) = &operator.options {
            let (union, member) = options.table.union_and_member();
            let values = options.fields.iter().map(|(slot, field)| (*slot, self.field(field)));
            let values: Vec<_> = values.collect();
            fields.extend([(union, byte(member)), (union + 1, Slot::Offset(self.table(&values)))]);
        }
        self.table(&fields)
    }

    fn field(&mut self, field: &Field) -> Slot {
        match field {
            Field::I8(value) => Slot::Byte(*value as u8),
            Field::I32(value) => Slot::Word(*value as u32),
            Field::I64(value) => Slot::Long(*value as u64),
            Field::F32(value) => Slot::Word(value.to_bits()),
            Field::String(value) => self.string(value),
            Field::I32s(values) => self.vector(values),
            Field::Bytes(values) => self.vector(values),
            Field::I64s(values) => self.vector(values),
            Field::F32s(values) => self.vector(values),
        }
    }

    fn signature(&mut self, signature: &'a Signature) -> Offset {
        use slots::signature::*;
        let entry = |this: &mut Self, (name, index): &(String, u32)| this.named_index(name, *index);
        let fields = [
            (INPUTS, self.tables(&signature.inputs, entry)),
            (OUTPUTS, self.tables(&signature.outputs, entry)),
            (KEY, self.string(&signature.key)),
            (SUBGRAPH, word(signature.subgraph)),
        ];
        self.table(&fields)
    }

    fn named_index(&mut self, name: &str, index: u32) -> Offset {
        use slots::named_index::*;
        let fields = [(NAME, self.string(name)), (INDEX, word(index))];
        self.table(&fields)
    }
}
