//! Protobuf's text format, transcoded from and to the wire format.

mod lex;
mod parse;
mod print;
pub mod schema;

pub use parse::parse;
pub use print::{print, print_on_one_line};

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use crate::proto::{Document, GraphDef, TensorProto, Value};
    use crate::{Encoding, Result};

    fn graph(text: &str) -> Result<GraphDef> {
        GraphDef::read(text.as_bytes().to_vec().into(), Encoding::Text)
    }

    #[test]
    fn every_spelling_reads_alike() {
        let plain = r#"node { name: "a\n" input: "x" input: "y"
            attr { key: "k" value { list { i: 16 i: -8 f: 0.5 b: true type: DT_HALF_REF } } } }"#;
        let fancy = "\u{feff}# node {\r\nnode: < name: 'a' \"\\012\"; input: ['x', \"\\x79\"],\r\n\
            attr [{ key: '\\u006b' value: { list { i: [0x10, - 010] f: .5f b: t type: 119 } } }] >";
        assert_eq!(graph(plain).unwrap(), graph(fancy).unwrap());
        let read = graph(plain).unwrap();
        let Some(Value::List(list)) = read.nodes[0].attr("k") else { panic!() };
        assert_eq!((&list.ints[..], &list.types[..]), (&[16, -8][..], &[119][..]));
    }

    #[test]
    fn errors_give_the_line() {
        let message = |text: &str| graph(text).unwrap_err().0;
        assert!(message("node {\n  inptu: 'x' }").starts_with("line 2, column 3: NodeDef has no"));
        assert!(message("node { name: 'a' name: 'b' }").contains("twice"));
        assert!(message("node { name: 'a }").contains("closing quote"));
        assert!(message("versions { producer: 3000000000 }").contains("32"));
        let deep = format!("node {{ {}", "attr { value { func { ".repeat(1000));
        assert!(message(&deep).contains("nested too deeply"));
    }

    #[test]
    fn floats_print_as_in_tensorflow() {
        let floats = vec![1.0, 0.1, 1e-5, 1e6, 123456.0, 1.0 / 3.0, f32::NEG_INFINITY];
        let text = TensorProto { floats, ..Default::default() }.to_text();
        let values: Vec<_> = text.lines().filter_map(|l| l.strip_prefix("float_val: ")).collect();
        assert_eq!(values, ["1", "0.1", "1e-05", "1e+06", "123456", "0.333333343", "-inf"]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn printing_and_parsing_is_the_identity(
            content: Vec<u8>, floats: Vec<f32>, doubles: Vec<f64>, ints: Vec<i32>, uint64s: Vec<u64>
        ) {
            let content = content.into();
            let tensor = TensorProto { content, floats, doubles, ints, uint64s, ..Default::default() };
            prop_assert_eq!(TensorProto::read(tensor.to_text().into(), Encoding::Text), Ok(tensor));
        }
    }
}
