//! The signature and the operators that an ONNX model converts to.

use super::{convert, source};
use tfmill::{ConvertOptions, ModelSource, Module, Port, Rnn, Target};

/// The operators of a file, sorted and without repeats: `add conv_2d*2`.
fn operators(model: ModelSource) -> String {
    let spell = |it: &tfmill::OpCount| match it.count {
        1 => it.name.to_lowercase(),
        count => format!("{}*{count}", it.name.to_lowercase()),
    };
    let mut names: Vec<_> =
        tfmill::inspect(model, &Default::default()).unwrap().ops.iter().map(spell).collect();
    names.sort();
    names.join(" ").replace("tfl.", "")
}

fn operators_of(text: &str, choose: fn(&mut ConvertOptions)) -> String {
    operators(convert(text, choose).unwrap().0)
}

fn as_text(text: &str) -> String {
    let (file, _) = tfmill::convert_to_bytes(source(text), &Default::default()).unwrap();
    Module::from_tflite(file, &Default::default()).unwrap().print(&Default::default())
}

fn ends(ports: &[Port]) -> String {
    let spell = |it: &Port| format!("{}{:?}", it.name, it.shape.clone().unwrap());
    ports.iter().map(spell).collect::<Vec<_>>().join(" ")
}

const NAMED: &str = "in z:0 f[?,2]\n in a,b f[2]\n sum = Add z:0 a,b\n twice = Add sum sum
    b/c.d = Neg a,b\n out twice\n out b/c.d";

#[test]
fn the_signature_has_the_names_and_the_order_of_the_graph() {
    let signature = |choose| {
        let it = convert(NAMED, choose)?.1.signatures.remove(0);
        Ok::<_, String>(format!("{} -> {}", ends(&it.inputs), ends(&it.outputs)))
    };
    assert_eq!(signature(|_| {}).unwrap(), "z:0[-1, 2] a,b[2] -> twice[-1, 2] b/c.d[2]");
    let pinned = signature(|it| it.input_shapes = vec![("z:0".into(), vec![5, 2])]);
    assert_eq!(pinned.unwrap(), "z:0[5, 2] a,b[2] -> twice[5, 2] b/c.d[2]");
    assert_eq!(signature(|it| it.outputs = vec!["b/c.d".into()]).unwrap(), "a,b[2] -> b/c.d[2]");
    let cut = signature(|it| (it.inputs, it.outputs) = (vec!["sum".into()], vec!["twice".into()]));
    assert_eq!(cut.unwrap(), "sum[-1, 2] -> twice[-1, 2]");
    assert!(
        signature(|it| it.inputs = vec!["sum".into()])
            .unwrap_err()
            .contains("need the input 'a,b'")
    );
    assert!(signature(|it| it.outputs = vec!["sun".into()]).unwrap_err().contains("'sun'"));
}

const IMAGES: &str = "in image f[?,2,?,?]\n in table f[1,2,3,4]
    a = Conv image f[2,2,3,3] pads=[1,1,1,1]\n b = Relu a\n c = MaxPool b kernel_shape=[1,1]
    d = Add c image\n mask = Conv d f[3,2,1,1]\n copy = Neg table\n out mask\n out copy";

#[test]
fn transposes_stay_only_at_the_ends_and_channels_last_removes_those() {
    let layers = "add conv_2d*2 max_pool_2d neg";
    assert_eq!(operators_of(IMAGES, |_| {}), format!("{layers} transpose*2"));
    assert_eq!(operators_of(IMAGES, |it| it.channels_last = Some(vec![])), layers);

    let (file, summary) =
        convert(IMAGES, |it| it.channels_last = Some(vec!["image".into(), "mask".into()])).unwrap();
    assert_eq!(ends(&summary.signatures[0].inputs), "image[-1, -1, -1, 2] table[1, 2, 3, 4]");
    assert_eq!(ends(&summary.signatures[0].outputs), "mask[-1, -1, -1, 3] copy[1, 2, 3, 4]");
    assert!(tfmill::verify(source(IMAGES), file, &Default::default()).unwrap().passed);

    let refusal = convert(NAMED, |it| it.channels_last = Some(vec![])).unwrap_err();
    assert!(refusal.contains("four axes"), "{refusal}");
}

#[test]
fn the_example_fits_a_microcontroller() {
    let mut options = ConvertOptions::default();
    options.input_shapes = vec![("image".into(), vec![1, 16, 16, 3])];
    (options.target, options.channels_last) = (Some(Target::Micro), Some(vec![]));
    let model = crate::repository().join("examples/tagger.onnx");
    let file = ModelSource::from_bytes(tfmill::convert_to_bytes(&model, &options).unwrap().0);
    assert!(tfmill::verify(&model, file.clone(), &Default::default()).unwrap().passed);
    let wanted = "add conv_2d depthwise_conv_2d fully_connected hard_swish mean pad softmax";
    assert_eq!(operators(file), wanted);
}

#[test]
fn the_spellings_of_exporters_fuse() {
    let spellings = [
        (
            "a = Div x f{1.4142135}\n b = Erf a\n c = Add b f{1}\n d = Mul x c\n y = Mul d f{0.5}",
            "gelu",
        ),
        ("y = Gelu x approximate=tanh", "gelu"),
        ("a = HardSigmoid x alpha=0.16666667\n y = Mul x a", "hard_swish"),
        ("a = Add x f{3}\n b = Clip a f{0} f{6}\n c = Mul x b\n y = Div c f{6}", "hard_swish"),
        ("a = MatMul x f[4,3]\n b = Add f[3] a\n y = Relu b", "fully_connected"),
        ("y = PRelu x f[4]", "prelu"),
    ];
    for (nodes, wanted) in spellings {
        assert_eq!(
            operators_of(&format!("in x f[?,4]\n{nodes}\n out y"), |_| {}),
            wanted,
            "{nodes}"
        );
    }
    let spelled = "in x f[?,4]\n m = ReduceMean x [-1]\n c = Sub x m\n s = Pow c f{2}
        v = ReduceMean s [-1]\n e = Add v f{0.001}\n r = Sqrt e\n n = Div c r\n y = Mul n f[4]\n out y";
    let whole = "in x f[?,4]\n y = LayerNormalization x f[4] epsilon=0.001\n out y";
    assert_eq!(operators_of(spelled, |_| {}), operators_of(whole, |_| {}));
}

#[test]
fn sizes_and_positions_need_no_int64() {
    let text = as_text(
        "in x f[?,?,4]\n sizes = Shape x\n length = Gather sizes l{1}\n more = Add length l{1}
        half = Div more l{2}\n end = Unsqueeze half [0]\n a = Slice x [0] end [1]
        steps = Range l{0} length l{1}\n early = Less steps half\n best = ArgMax x axis=2
        b = GatherElements x best axis=2\n out a\n out early\n out b",
    );
    assert!(!text.contains("xi64>") && !text.contains("<i64>"), "{text}");
}

#[test]
fn pairs_of_quantize_and_dequantize_become_integer_operators() {
    let model =
        "in x f[1,1,4,4]\n q = QuantizeLinear x f{0.1} u{3}\n a = DequantizeLinear q f{0.1} u{3}
        w = DequantizeLinear s[2,1,3,3] f[2]{0.01,0.03} axis=0\n b = Conv a w f[2] pads=[2,2,2,2]
        r = QuantizeLinear b f{0.3} s{-7}\n y = DequantizeLinear r f{0.3} s{-7}\n out y";
    assert_eq!(operators_of(model, |_| {}), "conv_2d dequantize pad quantize reshape transpose");
    let text = as_text(model);
    let layer = text.lines().find(|line| line.contains("tfl.conv_2d")).unwrap();
    for grid in ["0.10000000149011612:-125>", "0.30000001192092896:-7>", "0.029999999329447746}"] {
        assert!(layer.contains(grid), "{layer}");
    }
}

#[test]
fn dynamically_quantized_weights_stay_bytes() {
    let model = "in x f[?,100]\n q,scale,zero = DynamicQuantizeLinear x\n sums = MatMulInteger q s[100,100] zero
        real = Cast sums to=1\n y = Mul real scale\n out y";
    let (file, summary) = convert(model, |_| {}).unwrap();
    assert!(summary.bytes < 2 * 100 * 100, "{}", summary.bytes);
    assert!(tfmill::verify(source(model), file, &Default::default()).unwrap().passed);
}

#[test]
fn recurrent_layers_take_every_form() {
    let lstm = "in x f[?,3,2]\n steps = Transpose x perm=[1,0,2]\n batch = Shape x end=1
        shape = Concat [2] batch [2] axis=0\n zeros = ConstantOfShape shape
        y = LSTM steps f[2,8,2] f[2,8,2] f[2,16] _ zeros zeros direction=bidirectional\n out y";
    let gru = "in x f[3,1,2]\n y = GRU x f[1,6,2] f[1,6,2] f[1,12]\n out y";
    let forms: [(_, fn(&mut ConvertOptions), _, _); 4] = [
        (lstm, |_| {}, "while*2", "lstm"),
        (lstm, |it| it.rnn = Rnn::Fused, "unidirectional_sequence_lstm*2", "while"),
        (lstm, |it| (it.rnn, it.batch_size) = (Rnn::Unrolled, Some(1)), "logistic", "while"),
        (gru, |it| it.rnn = Rnn::Unrolled, "logistic", "while"),
    ];
    for (model, choose, wanted, unwanted) in forms {
        let (file, _) = convert(model, choose).unwrap();
        let found = operators(file.clone());
        assert!(found.contains(wanted) && !found.contains(unwanted), "{found}");
        assert!(tfmill::verify(source(model), file, &Default::default()).unwrap().passed);
    }
}
