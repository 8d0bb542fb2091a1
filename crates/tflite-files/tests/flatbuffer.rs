use bytes::Bytes;
use tfmill_tensor::{DType, Scalar};
use tfmill_tflite_files::*;

fn options(stride: i32, name: &str) -> Options {
    let fields = vec![(1, Field::I32(stride)), (4, Field::String(name.into()))];
    Options { table: OptionsTable::Second(7), fields }
}

fn weights(name: &str, bytes: &[u8], buffer_index: u32) -> Tensor {
    let (data, shape) = (Some(Buffer::vector(bytes.to_vec())), Some(vec![bytes.len() as i32]));
    Tensor { name: name.into(), element: 3, shape, data, buffer_index, ..Tensor::default() }
}

fn model() -> Model {
    let quantization =
        Quantization { scale: vec![0.5], zero_point: vec![-3], dimension: 1, ..Default::default() };
    let compressed = SparseDimension::Compressed { segments: vec![0, 300], indices: vec![1, 2] };
    let dimensions = vec![SparseDimension::Dense { size: 2 }, compressed];
    let sparsity = Sparsity { traversal_order: vec![0, 1], block_map: vec![], dimensions };
    let open =
        Tensor { shape: Some(vec![1, 4]), shape_signature: vec![-1, 4], ..Tensor::default() };
    let tensors = vec![
        Tensor { name: "x".into(), ..open },
        Tensor { quantization: Some(quantization), ..weights("a", b"abc", 1) },
        Tensor { sparsity: Some(sparsity), ..weights("b", b"other", 2) },
        weights("a again", b"abc", 1),
        Tensor { shape: Some(vec![]), is_variable: true, ..Tensor::default() },
        Tensor { element: 14, variant_subtypes: vec![(2, None)], ..Tensor::default() },
    ];
    let operator = Operator {
        code: OperatorCode { builtin: 150, custom: String::new(), version: 2 },
        inputs: vec![0, OMITTED, 1],
        outputs: vec![4],
        options: Some(options(2, "name")),
        custom_options: Bytes::from_static(b"custom"),
        ..Operator::default()
    };
    let (inputs, outputs, operators) = (vec![0], vec![4], vec![operator]);
    let (key, named) = ("serve".into(), vec![("x".into(), 0)]);
    Model {
        description: "test".into(),
        subgraphs: vec![Subgraph {
            name: "main".into(),
            tensors,
            inputs,
            outputs,
            operators,
            debug_index: Some(0),
        }],
        signatures: vec![Signature { key, subgraph: 0, inputs: named, outputs: vec![] }],
        metadata: vec![("note".into(), Bytes::from_static(b"abc"))],
        buffer_per_tensor: false,
    }
}

fn read_back(bytes: Vec<u8>) -> Result<Model> {
    read(bytes.into(), &|_| Some(options(0, "")))
}

#[test]
fn a_model_survives_both_placements_with_equal_weights_shared() {
    for placement in [Placement::Vectors, Placement::Offsets] {
        let layout = Layout::new(model(), placement);
        let bytes = layout.to_bytes().unwrap();
        assert_eq!(bytes.len() as u64, layout.size());
        assert_eq!(bytes.windows(5).position(|it| it == b"other").unwrap() % 16, 0);
        assert_eq!(read_back(bytes), Ok(model()));
    }
}

#[test]
fn a_model_past_two_gibibytes_gets_offsets() {
    struct Head(std::sync::Mutex<Vec<u8>>);
    impl tfmill_tensor::Sink for Head {
        fn write_at(&self, offset: u64, bytes: &[u8]) -> std::io::Result<()> {
            match offset {
                0 => self.0.write_at(offset, bytes).and(Err(std::io::ErrorKind::Other.into())),
                _ => Ok(()),
            }
        }
    }
    let mut model = model();
    let huge = Buffer::splat(DType::F32, &[1 << 29], Scalar::Float(1.0)).unwrap();
    model.subgraphs[0].tensors[2].data = Some(huge);
    let head = Head(Default::default());
    Layout::new(model, Placement::Vectors).write_to(&head).unwrap_err();
    let flatbuffer = head.0.into_inner().unwrap();
    assert!(flatbuffer.windows(15).any(|it| it == b"buffer_location"));
    assert!(flatbuffer.windows(8).any(|it| it == (1u64 << 31).to_le_bytes()));
}

#[test]
fn damage_is_an_error_or_harmless() {
    let bytes = Layout::new(model(), Placement::Vectors).to_bytes().unwrap();
    assert_eq!(read_back(b"GIF89a, no model".to_vec()), Err(Error::NotTflite));
    for end in 8..bytes.len() - 16 {
        assert_eq!(read_back(bytes[..end].to_vec()), Err(Error::Truncated), "cut at {end}");
    }
    let refused = (0..bytes.len()).filter(|&at| {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0xff;
        read_back(damaged).is_err()
    });
    assert!(refused.count() > bytes.len() / 4);
}
