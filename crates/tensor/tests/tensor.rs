use std::collections::HashSet;
use std::sync::Mutex;

use tfmill_tensor::*;

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }
}

fn iota(shape: &[usize]) -> Tensor {
    Tensor::from_vec(shape, (0..shape.iter().product()).map(|it: usize| it as f32).collect())
}

/// The elements of a view, given the source coordinates of each of its own.
fn naive(
    x: &[f32],
    from: &[usize],
    to: &[usize],
    map: impl Fn(&[usize]) -> Vec<usize>,
) -> Vec<f32> {
    let element = |mut flat: usize| {
        let mut index = vec![0; to.len()];
        for (at, size) in index.iter_mut().zip(to).rev() {
            (*at, flat) = (flat % size, flat / size);
        }
        x[map(&index).iter().zip(from).fold(0, |flat, (at, size)| flat * size + at)]
    };
    (0..to.iter().product()).map(element).collect()
}

fn random_step(random: &mut Random, tensor: &Tensor, x: &[f32]) -> (Tensor, Vec<f32>) {
    let from = tensor.shape();
    let (a, b) = (random.below(3), random.below(3));
    let swap = |items: &[usize]| {
        let mut items = items.to_vec();
        items.swap(a, b);
        items
    };
    match random.below(5) {
        0 => (tensor.transpose(&swap(&[0, 1, 2])).unwrap(), naive(x, from, &swap(from), swap)),
        1 => (tensor.reshape(&swap(from)).unwrap(), x.to_vec()),
        2 => {
            let span =
                Span { start: from[a] - 1, len: from[a].div_ceil(b + 1), step: -1 - b as isize };
            let sliced = tensor.slice_axis(a, span).unwrap();
            let expected = naive(x, from, sliced.shape(), |index| {
                let mut index = index.to_vec();
                index[a] = span.start - index[a] * (b + 1);
                index
            });
            (sliced, expected)
        }
        3 => {
            let scaled = x.iter().enumerate().map(|(at, x)| x + (at % from[2]) as f32).collect();
            (tensor.zip(BinaryOp::Add, &iota(&from[2..])).unwrap(), scaled)
        }
        _ => (tensor.cast(DType::I64).unwrap().cast(DType::F32).unwrap(), x.to_vec()),
    }
}

#[test]
fn chains_of_lazy_steps_match_eager_ones() {
    let mut random = Random(1);
    for _ in 0..40 {
        let mut tensor = iota(&[0; 3].map(|_| 8 + 2 * random.below(18)));
        let mut expected = tensor.to_vec::<f32>();
        for _ in 0..6 {
            (tensor, expected) = random_step(&mut random, &tensor, &expected);
        }
        assert_eq!(tensor.to_vec::<f32>(), expected);
        let at = random.below(expected.len());
        assert_eq!(tensor.get(at), Scalar::Float(expected[at].into()));
        assert!(tensor.same_contents(&Tensor::vector(expected)));
    }
}

#[test]
fn a_mapped_transposition_is_written_in_bands() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let shape = [5000, 1030];
    std::fs::write(&file, iota(&shape).bytes()).unwrap();
    let mapped = Tensor::from_bytes(DType::F32, &shape, map_file(&file).unwrap()).unwrap();
    let scaled = mapped.zip(BinaryOp::Mul, &iota(&[1030])).unwrap().transpose(&[1, 0]).unwrap();
    let sink = Mutex::new(Vec::new());
    write_all(&sink, &[(3, scaled.clone()), (3 + scaled.byte_len() as u64, mapped.clone())])
        .unwrap();
    assert!(sink.into_inner().unwrap()[3..] == [scaled.bytes(), mapped.bytes()].concat());
    assert_eq!(scaled.get(2 * 5000 + 4999), Scalar::Float((4999.0 * 1030.0 + 2.0) * 2.0));
}

#[test]
fn a_tall_transposition_is_written_in_bands() {
    let tall = iota(&[24, 400_000]).transpose(&[1, 0]).unwrap();
    let sink = Mutex::new(Vec::new());
    tall.write_to(&sink, 0).unwrap();
    assert!(sink.into_inner().unwrap() == tall.bytes());
}

#[test]
fn small_tensors_are_written_with_the_gaps_between_them() {
    let (mut random, mut parts, mut expected) = (Random(3), Vec::new(), Vec::new());
    for _ in 0..200 {
        let tensor =
            iota(&[1 + random.below(90), 1 + random.below(90)]).transpose(&[1, 0]).unwrap();
        expected.resize(expected.len() + random.below(80), 0);
        parts.push((expected.len() as u64, tensor.clone()));
        expected.extend_from_slice(&tensor.bytes());
    }
    parts.swap(50, 150);
    let sink = Mutex::new(Vec::new());
    write_all(&sink, &parts).unwrap();
    assert!(sink.into_inner().unwrap() == expected);
}

#[test]
fn any_strip_of_a_matrix_holds_its_columns() {
    let scaled = iota(&[9, 40, 66]).zip(BinaryOp::Mul, &iota(&[40, 1])).unwrap();
    let mixed = scaled.transpose(&[2, 0, 1]).unwrap().reshape(&[594, 40]).unwrap();
    for weights in [scaled.transpose(&[2, 0, 1]).unwrap(), scaled, mixed] {
        for outputs_first in [true, false] {
            let matrix = tfmill_tensor::Matrix::new(&weights, outputs_first).unwrap();
            let (rows, columns, all) = (matrix.rows, matrix.columns, weights.to_vec::<f32>());
            let at = |row, column| {
                all[if outputs_first { column * rows + row } else { row * columns + column }]
            };
            for strip in [0..columns, 2..7, columns - 1..columns] {
                let mut found = Vec::new();
                matrix.read_strip(strip.clone(), &mut |_, bytes| found.extend_from_slice(bytes));
                let expected = (0..rows).flat_map(|row| strip.clone().map(move |it| at(row, it)));
                assert!(expected.flat_map(f32::to_le_bytes).eq(found));
            }
        }
    }
}

#[test]
fn splats_take_no_memory() {
    let ones = Tensor::splat(DType::F32, &[1 << 20, 1 << 20], Scalar::Int(1)).unwrap();
    let twos = ones.zip(BinaryOp::Add, &ones).unwrap().cast(DType::I8).unwrap();
    assert_eq!(twos.as_splat(), Some(Scalar::Int(2)));
    assert_eq!(iota(&[5000]).as_splat(), None);
    assert!(Tensor::splat(DType::F32, &[usize::MAX, 2], Scalar::Int(1)).is_err());
}

#[test]
fn equality_is_bitwise() {
    let tensors = [0.0, -0.0, f32::NAN, f32::NAN, 0.0].map(Tensor::scalar);
    assert_eq!(HashSet::from(tensors).len(), 3);
    let transposed = || iota(&[100, 100]).transpose(&[1, 0]).unwrap();
    assert_eq!(transposed(), transposed());
    assert_eq!(transposed().transpose(&[1, 0]).unwrap(), iota(&[100, 100]));
    assert_eq!(transposed().content_hash(), transposed().evaluated().content_hash());
}

#[test]
fn strings_follow_views() {
    let strings = ["a", "bc", ""].map(|it| Scalar::String(it.into()));
    let tensor = Tensor::from_scalars(DType::String, &[3], &strings).unwrap();
    assert_eq!(tensor.reverse(&[0]).unwrap().bytes(), "bca");
    assert!(tensor.cast(DType::F32).is_err());
}

#[test]
fn narrow_floats_round_once() {
    let just_above_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
    assert_eq!(
        Scalar::Float(just_above_a_tie).cast(DType::F16),
        Scalar::Float(1.0 + 2f64.powi(-10))
    );
    assert_eq!(Scalar::Int(15).cast(DType::I4), Scalar::Int(-1));
}

#[test]
fn a_transposed_weight_has_the_extremes_and_products_of_its_copy() {
    let mut random = Random(5);
    let numbers = (0..3 * 150 * 333).map(|_| random.below(2001) as f32 - 1000.0).collect();
    let lazy = Tensor::from_vec(&[3, 150, 333], numbers).transpose(&[2, 0, 1]).unwrap();
    let (elements, vector) = (lazy.to_vec::<f32>(), iota(&[450]).to_vec::<f32>());
    let ends = |row: &[f32]| row.iter().fold((1e9f32, -1e9f32), |(a, b), &x| (a.min(x), b.max(x)));
    let dot = |row: &[f32]| row.iter().zip(&vector).map(|(a, b)| f64::from(a * b)).sum::<f64>();
    for weight in [Tensor::from_vec(lazy.shape(), elements.clone()), lazy] {
        assert_eq!(weight.extremes(None).unwrap(), [ends(&elements)]);
        assert!(weight.extremes(Some(0)).unwrap().into_iter().eq(elements.chunks(450).map(ends)));
        assert!(
            weight.times_vector(&vector).unwrap().into_iter().eq(elements.chunks(450).map(dot))
        );
    }
}

#[test]
fn weights_that_are_rounded_to_bytes_are_written_in_bands() {
    for (rows, columns, is_transposed) in [(37, 300, true), (4100, 2100, true), (2100, 1100, false)]
    {
        let number = |at: usize| (at % 251) as f32 - 125.0;
        let stored = Tensor::from_vec(&[rows, columns], (0..rows * columns).map(number).collect());
        let weights = if is_transposed { stored.transpose(&[1, 0]).unwrap() } else { stored };
        let (outputs, width) = (weights.shape()[0], weights.shape()[1]);
        let sign = |row: usize| [1.0, -1.0, -1.0][row % 3];
        let scales = Tensor::from_vec(&[outputs, 1], (0..outputs).map(sign).collect::<Vec<f32>>());
        let codes = weights.zip(BinaryOp::Div, &scales).unwrap().round_to(DType::I8, (-127, 127));
        let written = Mutex::new(Vec::new());
        codes.unwrap().write_to(&written, 0).unwrap();
        let code = |at: usize| {
            let source = if is_transposed { at % width * columns + at / width } else { at };
            (number(source) * sign(at / width)) as i8 as u8
        };
        assert!((0..rows * columns).map(code).eq(written.into_inner().unwrap()), "{rows}");
    }
}

#[test]
fn extremes_are_those_of_the_elements_however_often_they_are_asked_for() {
    for (rows, columns) in [(3, 5), (70, 100), (1031, 1043), (9000, 3)] {
        let mut random = Random(rows as u64);
        let x: Vec<_> = (0..rows * columns).map(|_| random.below(1 << 20) as f32 - 9e4).collect();
        let ends = |first: usize, step: usize, count: usize| {
            let own = x[first..].iter().step_by(step).take(count);
            own.fold((f32::MAX, f32::MIN), |(min, max), &x| (min.min(x), max.max(x)))
        };
        let by_row: Vec<_> = (0..rows).map(|row| ends(row * columns, 1, columns)).collect();
        let by_column: Vec<_> = (0..columns).map(|column| ends(column, columns, rows)).collect();
        let tensor = Tensor::from_vec(&[rows, columns], x.clone());
        for _ in 0..2 {
            assert_eq!(tensor.extremes(None).unwrap(), [ends(0, 1, x.len())]);
            assert_eq!(tensor.extremes(Some(0)).unwrap(), by_row);
            assert_eq!(tensor.extremes(Some(1)).unwrap(), by_column);
        }
    }
}
