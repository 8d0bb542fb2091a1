use tfmill_kernels::elementwise::{Binary, Unary, binary, unary};
use tfmill_kernels::reduce::{Reduction, arg_extreme, reduce, scan};
use tfmill_kernels::strided_slice::{Masks, StridedSlice};
use tfmill_kernels::window::{Padding, Window};
use tfmill_kernels::{Result, generate, index, linalg, movement, shape};
use tfmill_tensor::{BinaryOp, DType, Scalar, Tensor};

fn iota(shape: &[usize]) -> Tensor {
    Tensor::from_vec(shape, (0..shape.iter().product::<usize>() as i32).collect())
}

#[track_caller]
fn check(result: Result<Tensor>, shape: &[usize], values: &[i32]) {
    let result = result.unwrap();
    assert_eq!((result.shape(), &result.to_vec::<i32>()[..]), (shape, values));
}

#[test]
fn shapes_keep_what_is_known() {
    assert_eq!(shape::broadcast(&[-1, 1, -1], &[4, -1, 1]).unwrap(), [4, -1, -1]);
    assert!(shape::broadcast(&[2], &[3]).is_err());
    assert!(shape::absorbs(&[-1, 4], &[1, 4]) && !shape::absorbs(&[-1, 4], &[-1, 4]));
    assert_eq!(shape::reshape(&[2, 6], &[-1, 4]).unwrap(), [3, 4]);
    assert!(shape::reshape(&[2, 6], &[-1, 5]).is_err());
    assert_eq!(shape::concat(&[&[-1, 2], &[3, 5]], -1).unwrap(), [3, 7]);
    assert_eq!(shape::product(&[i64::MAX, 2]), shape::OPEN);
    assert_eq!(
        shape::space_to_batch(&[2, 5, 4, 2], &[2, 3], &[1, 0, 0, 2]).unwrap(),
        [12, 3, 2, 2]
    );
}

#[test]
fn same_padding_puts_the_odd_element_last() {
    let window = Window { size: 3, stride: 2, dilation: 1, padding: Padding::Same };
    assert_eq!((window.output_size(224), window.margins(224)), (Ok(112), Some((0, 1))));
    assert_eq!((window.margins(7), window.margins(-1)), (Some((1, 1)), None));
    assert_eq!(Window { dilation: 2, padding: Padding::Valid, ..window }.output_size(9), Ok(3));
}

#[test]
fn strided_slices_follow_numpy() {
    // x[None, -1, ..., ::-2]
    let masks = Masks { new_axis: 1, shrink_axis: 2, ellipsis: 4, begin: 8, end: 8 };
    let slice = StridedSlice::constant(&[0, -1, 0, 0], &[0; 4], &[1, 1, 1, -2], masks);
    check(slice.apply(&iota(&[2, 2, 3])), &[1, 2, 2], &[8, 6, 11, 9]);
    assert_eq!(slice.resolve(&[-1, 7, -1, 5]).unwrap().shape(), [1, 7, -1, 3]);
    let clamped = StridedSlice::constant(&[99], &[i64::MIN], &[-1], Masks::default());
    check(clamped.apply(&iota(&[3])), &[3], &[2, 1, 0]);
    check(clamped.apply(&iota(&[0])), &[0], &[]);
}

#[test]
fn integer_division_rounds_as_named() {
    let (a, b) = (Tensor::vector(vec![7, -7, 7, -7]), Tensor::vector(vec![2, 2, -2, -2]));
    check(binary(Binary::Div, &a, &b), &[4], &[3, -3, -3, 3]);
    check(binary(Binary::FloorDiv, &a, &b), &[4], &[3, -4, -4, 3]);
    check(binary(Binary::FloorMod, &a, &b), &[4], &[1, 1, -1, -1]);
    assert!(binary(Binary::Mod, &a, &Tensor::scalar(0)).is_err());
    check(unary(Unary::Round, &Tensor::vector(vec![0.5f32, 1.5, 2.5])), &[3], &[0, 2, 2]);
}

#[test]
fn data_moves() {
    let x = iota(&[2, 2]);
    check(movement::pack(&[x.clone(), x.clone()], 1), &[2, 2, 2], &[0, 1, 0, 1, 2, 3, 2, 3]);
    check(movement::tile(&x, &[1, 2]), &[2, 4], &[0, 1, 0, 1, 2, 3, 2, 3]);
    check(movement::pad(&x, &[1, 0, 0, 1], &Scalar::Int(9)), &[3, 3], &[9, 9, 9, 0, 1, 9, 2, 3, 9]);
    check(movement::mirror_pad(&iota(&[3]), &[2, 1], false), &[6], &[2, 1, 0, 1, 2, 1]);
    check(movement::band_part(&x, -1, 0), &[2, 2], &[0, 0, 2, 3]);
    check(movement::unpack(&x, 1, 2).map(|parts| parts[1].clone()), &[2], &[1, 3]);
}

#[test]
fn indices_pick_and_place() {
    let (x, picks) = (iota(&[2, 3]), Tensor::from_vec(&[2, 1], vec![1, 0]));
    check(index::gather(&x, &picks, 1, 1), &[2, 1], &[1, 3]);
    check(index::gather(&x, &picks, 1, 0), &[2, 2, 1], &[1, 0, 4, 3]);
    let rows = Vec::from_iter((40..80).chain(0..40));
    check(index::gather(&iota(&[500, 40]), &picks, 0, 0), &[2, 1, 40], &rows);
    check(index::gather_nd(&x, &picks), &[2, 3], &[3, 4, 5, 0, 1, 2]);
    check(index::scatter_nd(&x, &picks, &x, Some(BinaryOp::Add)), &[2, 3], &[3, 5, 7, 3, 5, 7]);
    assert!(index::gather(&x, &Tensor::scalar(2), 0, 0).is_err());
    let (on, off) = (Tensor::scalar(5), Tensor::scalar(0));
    check(index::one_hot(&Tensor::vector(vec![1, -1]), 2, 0, &on, &off), &[2, 2], &[0, 0, 5, 0]);
    check(Ok(index::nonzero(&iota(&[2, 2]))), &[3, 2], &[0, 1, 1, 0, 1, 1]);
}

#[test]
fn reductions_and_products() {
    let x = iota(&[2, 3]);
    check(reduce(Reduction::Sum, &x, &[0], true), &[1, 3], &[3, 5, 7]);
    check(reduce(Reduction::Mean, &x.cast(DType::F32).unwrap(), &[-1], false), &[2], &[1, 4]);
    check(reduce(Reduction::Product, &iota(&[0]), &[0], false), &[], &[1]);
    check(scan(Reduction::Sum, &x, 1, true, true), &[2, 3], &[3, 2, 0, 9, 5, 0]);
    check(arg_extreme(std::cmp::Ordering::Greater, &x, 1, DType::I64), &[2], &[2, 2]);
    check(linalg::matmul(&x, &x, false, true), &[2, 2], &[5, 14, 14, 50]);
    let [start, limit, delta] = [5, 0, -2].map(Tensor::scalar);
    check(generate::range(&start, &limit, &delta), &[3], &[5, 3, 1]);
}

#[test]
fn square_matrices_are_solved() {
    let matrix = |values: [f32; 4]| Tensor::from_vec(&[2, 2], values.to_vec());
    let needs_pivoting = matrix([0.0, 1.0, 1.0, 2.0]);
    check(linalg::inverse(&needs_pivoting, false), &[2, 2], &[-2, 1, 1, 0]);
    check(linalg::determinant(&needs_pivoting), &[], &[-1]);
    check(linalg::cholesky(&matrix([4.0, 6.0, 6.0, 25.0])), &[2, 2], &[2, 0, 3, 4]);
    assert!(linalg::inverse(&matrix([1.0, 2.0, 2.0, 4.0]), false).is_err());
}
