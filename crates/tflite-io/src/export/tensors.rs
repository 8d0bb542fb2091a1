//! The tensors of one subgraph.

use rustc_hash::FxHashMap;
use tfmill_ir::{Attr, Ir, Knowledge, Op, Result, Traits, Type, Value, View, bail, ensure};
use tfmill_tfl::{self as tfl, Property};
use tfmill_tflite_files::{self as file, OMITTED};

use super::InitialShapes;
use super::names::{self, Names};
use crate::{data, tensor_type};

pub struct Tensors<'a> {
    ir: &'a Ir,
    /// Each tensor, with the value that it is named after.
    all: Vec<(file::Tensor, Option<Value>)>,
    indices: FxHashMap<Value, i32>,
}

/// Whether a file holds the op as a tensor with data. Each subgraph that uses it has its own.
pub fn is_constant(ir: &Ir, op: Op) -> bool {
    ir.has(op, Traits::CONSTANT) || Property::Stored.holds(ir, op)
}

impl<'a> Tensors<'a> {
    pub fn new(ir: &'a Ir) -> Self {
        Self { ir, all: Vec::new(), indices: FxHashMap::default() }
    }

    fn push(&mut self, tensor: file::Tensor, value: Option<Value>) -> i32 {
        self.all.push((tensor, value));
        self.all.len() as i32 - 1
    }

    pub fn get_mut(&mut self, index: i32) -> Option<&mut file::Tensor> {
        Some(&mut self.all.get_mut(usize::try_from(index).ok()?)?.0)
    }

    /// Adds the tensor of an input or of an operator's result.
    pub fn define(&mut self, value: Value, shapes: &InitialShapes) -> Result<i32> {
        let index = self.copy_of(value, shapes)?;
        self.alias(value, index);
        Ok(index)
    }

    /// Adds a tensor like that of `value`, which no value stands for.
    pub fn copy_of(&mut self, value: Value, shapes: &InitialShapes) -> Result<i32> {
        let tensor = tensor_type::describe(self.ir.ty(value), shapes.ty(self.ir, value))?;
        Ok(self.push(tensor, Some(value)))
    }

    /// Adds a tensor that only carries a type.
    pub fn intermediate(&mut self, ty: Type) -> Result<i32> {
        Ok(self.push(tensor_type::describe(ty, ty)?, None))
    }

    pub fn alias(&mut self, value: Value, index: i32) {
        self.indices.insert(value, index);
    }

    /// The tensor of an operand. A constant is added on its first use.
    pub fn index(&mut self, value: Value) -> Result<i32> {
        if let Some(&index) = self.indices.get(&value) {
            return Ok(index);
        }
        if self.ir.ty(value) == Type::NONE {
            return Ok(OMITTED);
        }
        let Some(op) = self.constant_op(value) else { bail!("uses a value that nothing computes") };
        let index = match self.ir.flag(op, "tfl.is_variable") {
            true => self.state(value)?,
            false => self.push(constant(self.ir, op, value)?, Some(value)),
        };
        if let Some(scales) = self.ir.get(op, tfmill_tfl::build::BLOCK_SCALES) {
            self.add_block_scales(index, value, scales)?;
        }
        self.alias(value, index);
        Ok(index)
    }

    fn add_block_scales(&mut self, index: i32, value: Value, scales: tfmill_ir::Tensor) -> Result {
        let ty = Type::of(&scales);
        let size = self.ir.ty(value).dim(1).zip(ty.dim(1)).and_then(|(row, n)| row.checked_div(n));
        let size = size.ok_or("has block scales that do not fit its weights")? as i32;
        let tensor = file::Tensor { data: Some(scales), ..tensor_type::describe(ty, ty)? };
        let blocks = Some(file::Blocks { scales: self.push(tensor, Some(value)), size });
        if let Some(weights) = self.get_mut(index) {
            weights.quantization = Some(file::Quantization { blocks, ..Default::default() });
        }
        Ok(())
    }

    fn constant_op(&self, value: Value) -> Option<Op> {
        self.ir.defining_op(value).filter(|&op| is_constant(self.ir, op))
    }

    /// The tensor of an operand that its kernel overwrites. Constants that are equal must not
    /// share one, and the runtime starts it at zero.
    pub fn state(&mut self, value: Value) -> Result<i32> {
        let index = match self.constant_op(value) {
            None => self.index(value)?,
            Some(op) => {
                let is_zero =
                    self.ir.const_splat(value) == Some(0.0) || self.ir.ty(value).quant().is_some();
                ensure!(is_zero, "has a state that does not start at zero, as the runtime's do");
                let tensor = file::Tensor { data: None, ..constant(self.ir, op, value)? };
                self.push(tensor, Some(value))
            }
        };
        if let Some(tensor) = self.get_mut(index) {
            tensor.is_variable = true;
        }
        Ok(index)
    }

    /// Names the tensors: those at the boundary first, and constants last, since they take their
    /// names from the ops that were folded into them.
    pub fn finish(mut self, owner: Op, inputs: &[i32], outputs: &[i32]) -> Vec<file::Tensor> {
        let (ir, mut names) = (self.ir, Names::default());
        for (side, tensors) in [("inputs", inputs), ("outputs", outputs)] {
            for (&index, name) in
                tensors.iter().zip(names::at_boundary(ir, owner, side, tensors.len()))
            {
                if let Some(tensor) = self.get_mut(index).filter(|tensor| tensor.name.is_empty()) {
                    tensor.name = names.claim(&name);
                }
            }
        }
        let mut unnamed: Vec<_> = self.all.iter_mut().filter(|it| it.0.name.is_empty()).collect();
        // An op that only widens weights has the name of the layer that they are for.
        let widens = |value: Value| ir.defined_by(value, tfl::Dequantize::NAME).is_some();
        unnamed.sort_by_key(|(tensor, value)| (tensor.data.is_some(), value.is_some_and(widens)));
        for (tensor, value) in unnamed {
            let wanted = value.map_or("intermediate".into(), |value| names::of_value(ir, value));
            tensor.name = names.claim(&wanted);
        }
        self.all.into_iter().map(|(tensor, _)| tensor).collect()
    }
}

fn constant(ir: &Ir, op: Op, value: Value) -> Result<file::Tensor> {
    let elements = |name| ir.attr(op, name).and_then(Attr::as_tensor);
    let Some(dense) = elements("value") else {
        return Err(ir.error(op, "has no elements that could be written"));
    };
    let ty = ir.ty(value).with_shape(&dense.dims());
    let stored = elements("compressed_data").unwrap_or(dense);
    Ok(file::Tensor {
        data: data::encode(stored, ty).map_err(|fault| fault.or_at(ir, op))?,
        sparsity: ir.get(op, "s_param").map(data::encode_sparsity),
        ..tensor_type::describe(ty, ty)?
    })
}
