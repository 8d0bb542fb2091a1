//! From the wire format to text, laid out as TensorFlow lays it out.

use std::fmt::Write;

use super::schema::{Field, Kind, Schema, data_type_name, full_type_ids};
use crate::wire::{self, Value};

/// Deeper messages are left empty. No reader accepts them, and the stack is finite.
const MAX_DEPTH: usize = 100;

/// One field a line.
pub fn print(message: &[u8], schema: &Schema) -> String {
    let mut printer = Printer { out: String::new(), depth: 0, indent: "  ", end: '\n' };
    printer.message(message, schema);
    printer.out
}

pub fn print_on_one_line(message: &[u8], schema: &Schema) -> String {
    let mut printer = Printer { out: String::new(), depth: 0, indent: "", end: ' ' };
    printer.message(message, schema);
    printer.out.pop();
    printer.out
}

struct Printer {
    out: String,
    depth: usize,
    indent: &'static str,
    end: char,
}

impl Printer {
    fn message(&mut self, message: &[u8], schema: &Schema) {
        for (number, value) in wire::fields(message) {
            if let Some(field) = schema.fields.iter().find(|f| u64::from(f.number) == number) {
                self.field(field, value);
            }
        }
    }

    fn field(&mut self, field: &Field, value: Value) {
        let name = field.name;
        match (field.kind, value) {
            (Kind::Skipped, _) => {}
            (Kind::Message(schema), Value::Bytes(content)) => {
                self.line(format_args!("{name} {{"));
                self.depth += 1;
                if self.depth <= MAX_DEPTH {
                    self.message(content, schema);
                }
                self.depth -= 1;
                self.line(format_args!("}}"));
            }
            (Kind::Text, Value::Bytes(text)) => {
                self.line(format_args!("{name}: \"{}\"", escaped(text)))
            }
            (kind, Value::Bytes(mut packed)) => {
                let mut next = || match kind {
                    Kind::Float => wire::fixed(&mut packed, 4),
                    Kind::Double => wire::fixed(&mut packed, 8),
                    _ => wire::varint(&mut packed),
                };
                while let Some(bits) = next() {
                    self.field(field, Value::Number(bits));
                }
            }
            (kind, Value::Number(bits)) => {
                self.line(format_args!("{name}: {}", scalar(kind, bits)))
            }
        }
    }

    fn line(&mut self, text: std::fmt::Arguments) {
        self.out.extend(std::iter::repeat_n(self.indent, self.depth));
        let _ = write!(self.out, "{text}{}", self.end);
    }
}

fn escaped(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for &byte in bytes {
        match byte {
            b' '..=b'~' | b'\n' | b'\r' | b'\t' => text.extend(byte.escape_ascii().map(char::from)),
            _ => {
                text.push('\\');
                text.extend([6, 3, 0].map(|shift| char::from(b'0' + (byte >> shift & 7))));
            }
        }
    }
    text
}

fn scalar(kind: Kind, bits: u64) -> String {
    let number = || (bits as i64).to_string();
    match kind {
        Kind::Bool => (bits != 0).to_string(),
        Kind::Uint64 => bits.to_string(),
        Kind::Float => {
            let value = f32::from_bits(bits as u32);
            let short = general(value.into(), 6);
            if short.parse() == Ok(value) { short } else { general(value.into(), 9) }
        }
        Kind::Double => {
            let value = f64::from_bits(bits);
            let short = general(value, 15);
            if short.parse() == Ok(value) { short } else { general(value, 17) }
        }
        Kind::DataType => data_type_name(bits as i32).unwrap_or_else(number),
        Kind::Enum(names) => names.get(bits as usize).map_or_else(number, ToString::to_string),
        Kind::FullTypeId => full_type_ids()
            .find(|&(id, _)| id == bits as i32)
            .map_or_else(number, |(_, name)| format!("TFT_{name}")),
        _ => number(),
    }
}

/// C's `%.{digits}g`.
fn general(value: f64, digits: i32) -> String {
    fn trimmed(decimal: &str) -> &str {
        if decimal.contains('.') {
            decimal.trim_end_matches('0').trim_end_matches('.')
        } else {
            decimal
        }
    }
    let scientific = format!("{value:.*e}", digits as usize - 1);
    let Some((mantissa, exponent)) = scientific.split_once('e') else {
        return scientific.to_lowercase();
    };
    let exponent: i32 = exponent.parse().unwrap_or_default();
    if (-4..digits).contains(&exponent) {
        trimmed(&format!("{value:.*}", (digits - 1 - exponent) as usize)).to_owned()
    } else {
        format!("{}e{exponent:+03}", trimmed(mantissa))
    }
}
