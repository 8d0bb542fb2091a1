//! The equations of `Einsum`.

use tfmill_ir::require;
use tfmill_kernels::shape;

/// Names an axis. The axes under an ellipsis are numbered from its end, where they line up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Letter(u8),
    Ellipsis(usize),
}

/// An equation with one label for each axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Equation {
    pub inputs: Vec<Vec<Label>>,
    pub output: Vec<Label>,
}

/// The labels of one term. `covered` says how many axes an ellipsis takes beside so many letters.
fn term(text: &str, covered: &dyn Fn(usize) -> Option<usize>) -> Option<Vec<Label>> {
    let letters = |text: &str| -> Option<Vec<Label>> {
        text.bytes().map(|byte| byte.is_ascii_alphabetic().then_some(Label::Letter(byte))).collect()
    };
    let Some((before, after)) = text.split_once("...") else { return letters(text) };
    let middle = (0..covered(before.len() + after.len())?).rev().map(Label::Ellipsis).collect();
    Some([letters(before)?, middle, letters(after)?].concat())
}

impl Equation {
    /// `None` if the text is malformed or does not suit operands of these ranks.
    pub fn parse(text: &str, ranks: &[usize]) -> Option<Equation> {
        let text = text.replace(' ', "");
        let (inputs, output) = text.split_once("->")?;
        require!(inputs.split(',').count() == ranks.len());
        let input = |(text, &rank): (&str, &usize)| {
            term(text, &|letters| rank.checked_sub(letters)).filter(|labels| labels.len() == rank)
        };
        let inputs: Vec<_> = inputs.split(',').zip(ranks).map(input).collect::<Option<_>>()?;
        let covered = |labels: &Vec<Label>| {
            labels.iter().filter(|it| matches!(it, Label::Ellipsis(_))).count()
        };
        let output = term(output, &|_| inputs.iter().map(covered).max())?;
        require!(output.iter().all(|label| inputs.iter().any(|input| input.contains(label))));
        Some(Equation { inputs, output })
    }

    /// The size of the axes with this label. Only those under an ellipsis broadcast.
    pub fn size(&self, label: Label, shapes: &[&[i64]]) -> tfmill_kernels::Result<i64> {
        let axes =
            self.inputs.iter().zip(shapes).flat_map(|(labels, shape)| labels.iter().zip(*shape));
        let mut sizes = axes.filter(|(it, _)| **it == label).map(|(_, &size)| size);
        match label {
            Label::Letter(_) => sizes.try_fold(shape::OPEN, shape::merge_size),
            Label::Ellipsis(_) => sizes.try_fold(1, |a, b| Ok(shape::broadcast(&[a], &[b])?[0])),
        }
    }

    pub fn output_shape(&self, shapes: &[&[i64]]) -> tfmill_kernels::Result<Vec<i64>> {
        self.output.iter().map(|&label| self.size(label, shapes)).collect()
    }
}
