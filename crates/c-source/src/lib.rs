//! Internal to tfmill: a model as an array in C, and a header that registers its ops with TFLite Micro.

mod resolver;

use std::collections::BTreeSet;
use std::io::{self, Write};
use tfmill_ir::Ir;
use tfmill_targets::is_operator;
use tfmill_tfl::field;

const SIGNATURE: &str = "// Written by tfmill.";

pub struct CSource {
    /// The array's name, and the start of every other.
    name: String,
    methods: BTreeSet<String>,
    custom_ops: BTreeSet<String>,
    /// The builtin ops for which TFLite Micro has no kernel to register.
    pub lacking: BTreeSet<&'static str>,
}

impl CSource {
    /// `stem` is the name of the file without its extension.
    pub fn new(ir: &Ir, stem: &str) -> CSource {
        let mut name = stem.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        if !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
            name.insert_str(0, "model_");
        }
        let (methods, custom_ops, lacking) = Default::default();
        let mut source = CSource { name, methods, custom_ops, lacking };
        for op in ir.descendants(ir.module()).into_iter().filter(|&op| is_operator(ir, op)) {
            match (resolver::method(ir, op), ir.str_attr(op, field!(Custom.custom_code))) {
                (Some(method), _) => source.methods.insert(method),
                (None, Some(code)) => source.custom_ops.insert(code.escape_default().to_string()),
                (None, None) => source.lacking.insert(ir.name(op)),
            };
        }
        source
    }

    /// Whether nothing of anyone's is lost if a header takes the place of this content.
    pub fn is_replaceable(content: &[u8]) -> bool {
        content.is_empty() || String::from_utf8_lossy(content).contains(SIGNATURE)
    }

    pub fn header(&self, size: usize) -> String {
        let (name, upper) = (&self.name, self.name.to_uppercase());
        let count = self.methods.len() + self.custom_ops.len();
        let builtins = self.methods.iter().map(|it| format!("  failed |= resolver.{it}();\n"));
        let custom =
            self.custom_ops.iter().map(|it| format!("  // Add the custom op \"{it}\" too.\n"));
        let lacking = self.lacking.iter().map(|it| format!("  // TFLite Micro lacks {it}.\n"));
        let lines: String = builtins.chain(custom).chain(lacking).collect();
        format!(
            "{SIGNATURE}
#ifndef TFMILL_{upper}_H_
#define TFMILL_{upper}_H_

#define {upper}_TFLITE_SIZE {size}
#define {upper}_OP_COUNT {count}

#ifdef __cplusplus
extern \"C\" {{
#endif

extern const unsigned char {name}_tflite[{upper}_TFLITE_SIZE];

#ifdef __cplusplus
}}

// Registers the model's ops with a tflite::MicroMutableOpResolver<{upper}_OP_COUNT>.
// Returns whether all of them were added.
template <typename Resolver>
bool {name}_register_ops(Resolver& resolver) {{
  int failed = 0;
{lines}  return failed == 0;
}}
#endif

#endif
"
        )
    }

    pub fn write_array(&self, header: &str, bytes: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let (name, upper) = (&self.name, self.name.to_uppercase());
        write!(
            out,
            "// Written by tfmill.
#include \"{header}\"

#if defined(__GNUC__)
__attribute__((aligned(16)))
#elif defined(__cplusplus)
alignas(16)
#else
_Alignas(16)
#endif
const unsigned char {name}_tflite[{upper}_TFLITE_SIZE] = {{
"
        )?;
        let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
        let mut line = Vec::new();
        for row in bytes.chunks(16) {
            line.clear();
            line.push(b' ');
            line.extend(
                row.iter().flat_map(|it| [b' ', b'0', b'x', digit(it >> 4), digit(it & 15), b',']),
            );
            line.push(b'\n');
            out.write_all(&line)?;
        }
        out.write_all(b"};\n")
    }
}
