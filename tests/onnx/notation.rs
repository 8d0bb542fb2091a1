//! ONNX models as text, for the tests and for the fuzzer's seeds. A line is one of these:
//!
//! ```text
//! opset 11                          the default is 21
//! in x f[?,2] f[1,2]{1,2}           an input, its type if that differs, and what it is fed
//! y,z = Op x _ f[2]{1,2} axis=1     a node; `_` is left out, and a literal is an initializer
//! out y f[1,2]{2,4}                 an output, and what is expected of it
//! graph body a b                    up to `end`, a subgraph for `attribute=@body`
//! function Twice a b                up to `end`, a function, in which `attribute=$name` refers
//! ```
//!
//! The types are `f`, `d`, `i`, `l`, `b`, `s` and `u`: float32, float64, int32, int64, bool, int8 and
//! uint8. A literal without sizes is a scalar, one without numbers counts up from 1, and `[1,2]` is
//! short for `l[2]{1,2}`.

use std::collections::BTreeMap;
use tfmill_onnx_files::proto::{self, Bytes, Message};

pub struct Literal {
    pub kind: char,
    pub sizes: Vec<i64>,
    pub numbers: Vec<f64>,
}

pub struct Case {
    pub file: Vec<u8>,
    pub feeds: Vec<(String, Literal)>,
    pub expected: Vec<(String, Literal)>,
}

/// The models of a file, each of which follows a line `== its name`.
pub fn cases(text: &str) -> Vec<(&str, Case)> {
    let named = text.split("\n== ").skip(1).filter_map(|part| part.split_once('\n'));
    named.map(|(name, text)| (name, parse(text))).collect()
}

fn list<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> Vec<T> {
    text.split_terminator(',').map(|it| it.replace('?', "-1").parse().unwrap()).collect()
}

fn between(text: &str, open: char, close: char) -> Option<&str> {
    Some(text.split_once(open)?.1.split_once(close)?.0)
}

impl Literal {
    fn parse(text: &str) -> Literal {
        let sizes: Vec<i64> = list(between(text, '[', ']').unwrap_or_default());
        if text.starts_with('[') {
            let numbers = sizes.iter().map(|&it| it as f64).collect();
            return Literal { kind: 'l', sizes: vec![sizes.len() as i64], numbers };
        }
        let counted = || (1..=sizes.iter().product()).map(|it: i64| it as f64).collect();
        let numbers = between(text, '{', '}').map_or_else(counted, list);
        Literal { kind: text.chars().next().unwrap(), sizes, numbers }
    }

    fn element(&self) -> i32 {
        " fus  il b d".find(self.kind).unwrap() as i32
    }

    fn encode(&self, name: &str) -> Bytes {
        let bytes = |&number: &f64| match self.kind {
            'f' => (number as f32).to_le_bytes().to_vec(),
            'd' => number.to_le_bytes().to_vec(),
            'i' => (number as i32).to_le_bytes().to_vec(),
            'l' => (number as i64).to_le_bytes().to_vec(),
            _ => vec![number as i64 as u8],
        };
        let raw = Some(self.numbers.iter().flat_map(bytes).collect());
        let (name, dims, element) = (name.into(), self.sizes.clone(), self.element());
        encoded(proto::Tensor { name, dims, element, raw, ..Default::default() })
    }
}

fn encoded(message: impl Message) -> Bytes {
    message.encode_to_vec().into()
}

fn port(name: &str, like: Option<Literal>) -> Bytes {
    let tensor = like.map(|like| {
        let dims = like.sizes.iter().map(|&it| proto::Dimension { size: Some(it) }).collect();
        proto::TensorType { element: like.element(), shape: Some(proto::Shape { dims }) }
    });
    encoded(proto::ValueInfo { name: name.into(), ty: Some(proto::Type { tensor }) })
}

#[derive(Default)]
struct Parser {
    graphs: BTreeMap<String, Bytes>,
    /// The model's graph, and then those that have not ended.
    open: Vec<proto::Graph>,
    literals: usize,
}

impl Parser {
    fn attribute(&self, name: &str, text: &str) -> Bytes {
        let mut it = proto::Attribute { name: name.into(), ..Default::default() };
        match text.as_bytes()[0] {
            b'@' => it.graph = Some(self.graphs[&text[1..]].clone()),
            b'$' => it.reference = text[1..].into(),
            b'[' if text.contains('.') => it.floats = list(between(text, '[', ']').unwrap()),
            b'[' => it.ints = list(between(text, '[', ']').unwrap()),
            _ if text.ends_with(['}', ']']) => it.tensor = Some(Literal::parse(text).encode("")),
            _ if let Ok(number) = text.parse() => it.int = Some(number),
            _ if let Ok(number) = text.parse() => it.float = Some(number),
            _ => it.string = Some(text.to_string().into()),
        }
        encoded(it)
    }

    fn node(&mut self, outputs: &str, op: &str, words: &[&str]) {
        let (domain, op_type) = op.rsplit_once('.').unwrap_or(("", op));
        let outputs = outputs.split(',').map(|it| it.trim_matches('_').into()).collect();
        let (domain, op_type) = (domain.into(), op_type.into());
        let mut node = proto::Node { outputs, domain, op_type, ..Default::default() };
        for &word in words {
            if let Some((name, text)) = word.split_once('=').filter(|it| !it.0.is_empty()) {
                node.attributes.push(self.attribute(name, text));
            } else if word.ends_with(['}', ']']) {
                self.literals += 1;
                let name = format!("literal{}", self.literals);
                self.graph().initializers.push(Literal::parse(word).encode(&name));
                node.inputs.push(name);
            } else {
                node.inputs.push(word.trim_matches('_').into());
            }
        }
        self.graph().nodes.push(encoded(node));
    }

    fn graph(&mut self) -> &mut proto::Graph {
        self.open.last_mut().unwrap()
    }
}

fn as_function(graph: proto::Graph, opsets: Vec<proto::Opset>) -> Bytes {
    let name = |port: Bytes| proto::ValueInfo::decode(port).unwrap().name;
    let [inputs, outputs] =
        [graph.inputs, graph.outputs].map(|it| it.into_iter().map(name).collect());
    let (name, nodes, domain) = (graph.name, graph.nodes, "own".into());
    encoded(proto::Function { name, inputs, outputs, nodes, opsets, domain, ..Default::default() })
}

pub fn parse(text: &str) -> Case {
    let mut parser = Parser { open: vec![Default::default()], ..Default::default() };
    let opsets = vec![proto::Opset { domain: String::new(), version: 21 }];
    let mut model = proto::Model { ir_version: 10, opsets, ..Default::default() };
    let (mut feeds, mut expected, mut kinds) = (Vec::new(), Vec::new(), Vec::new());
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            [outputs, "=", op, ref words @ ..] => parser.node(outputs, op, words),
            ["opset", version] => model.opsets[0].version = version.parse().unwrap(),
            ["in", name, ref literals @ ..] => {
                parser.graph().inputs.push(port(name, Some(Literal::parse(literals[0]))));
                feeds.push((name.into(), Literal::parse(literals[literals.len() - 1])));
            }
            ["out", name, ref literals @ ..] => {
                parser.graph().outputs.push(port(name, None));
                expected.extend(literals.iter().map(|it| (name.into(), Literal::parse(it))));
            }
            [kind @ ("graph" | "function"), name, ref inputs @ ..] => {
                let inputs = inputs.iter().map(|name| port(name, None)).collect();
                parser.open.push(proto::Graph { name: name.into(), inputs, ..Default::default() });
                kinds.push(kind);
            }
            ["end"] => match (kinds.pop(), parser.open.pop().unwrap()) {
                (Some("graph"), graph) => {
                    _ = parser.graphs.insert(graph.name.clone(), encoded(graph))
                }
                (_, graph) => model.functions.push(as_function(graph, model.opsets.clone())),
            },
            _ => panic!("the notation has no such line: {line}"),
        }
    }
    model.graph = parser.open.pop().map(encoded);
    Case { file: model.encode_to_vec(), feeds, expected }
}
