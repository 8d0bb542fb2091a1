//! Punctuation, words, numbers and strings.

use super::Parser;
use tfmill_ir::{Diagnostic, Loc, Name, Result, intern};

/// Bounds the recursion of this parser and of everything that later walks what it built.
const DEEPEST_NESTING: usize = 200;

/// A number as written; what it means depends on the type that follows.
#[derive(Clone, Copy)]
pub(super) enum Number {
    Int(i128),
    Hex(i128),
    Float(f64),
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$.".contains(&byte)
}

/// The bytes that pairs of hex digits spell.
pub(super) fn decode_hex(digits: &[u8]) -> Option<Vec<u8>> {
    let nibble = |digit: &u8| char::from(*digit).to_digit(16);
    let byte = |pair: &[u8]| Some((nibble(pair.first()?)? << 4 | nibble(pair.get(1)?)?) as u8);
    digits.chunks(2).map(byte).collect()
}

impl<'a> Parser<'a> {
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    /// The next byte that is not blank or in a comment.
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.rest() {
                [b' ' | b'\t' | b'\n' | b'\r', ..] => self.at += 1,
                [b'/', b'/', ..] => self.skip_while(|byte| byte != b'\n'),
                rest => return rest.first().copied(),
            }
        }
    }

    /// Where the next token starts.
    pub fn offset(&mut self) -> usize {
        self.peek();
        self.at
    }

    pub(super) fn skip_while(&mut self, accept: impl Fn(u8) -> bool) {
        self.at += self.rest().iter().take_while(|&&byte| accept(byte)).count();
    }

    pub(super) fn since(&self, start: usize) -> &'a str {
        std::str::from_utf8(&self.text[start..self.at]).unwrap_or_default()
    }

    pub(super) fn skip_past(&mut self, end: &str) -> Result {
        let found = self.rest().windows(end.len()).position(|window| window == end.as_bytes());
        self.at += found.ok_or_else(|| self.error(format!("'{end}' is missing")))? + end.len();
        Ok(())
    }

    pub(super) fn loc_at(&self, offset: usize) -> Loc {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let column = offset - self.line_starts[line - 1] + 1;
        Loc::File {
            file: self.file,
            line: line as u32 + self.options.lines_before,
            column: column as u32,
        }
    }

    pub fn error_at(&self, offset: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.loc_at(offset), message)
    }

    /// An error at the next token.
    pub fn error(&mut self, message: impl Into<String>) -> Diagnostic {
        let offset = self.offset();
        self.error_at(offset, message)
    }

    /// Says what is missing, just after the last thing that was read.
    pub fn expected(&mut self, what: &str) -> Diagnostic {
        let next = self.offset();
        let token = self.rest().iter().take(24).take_while(|byte| !byte.is_ascii_whitespace());
        let found = match String::from_utf8_lossy(&self.rest()[..token.count()]) {
            text if text.is_empty() => "the end of the input".to_string(),
            text => format!("'{}'", text.escape_debug()),
        };
        let mut before = self.text[..next].trim_ascii_end();
        loop {
            let line = before.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
            match before[line..].windows(2).position(|pair| pair == b"//") {
                Some(comment) if self.text[before.len()..next].contains(&b'\n') => {
                    before = before[..line + comment].trim_ascii_end();
                }
                _ => break,
            }
        }
        self.error_at(before.len(), format!("expected {what}, found {found}"))
    }

    /// Whether `token`, a word or punctuation, comes next.
    pub fn sees(&mut self, token: &str) -> bool {
        self.peek();
        let is_word = token.bytes().last().is_some_and(is_word_byte);
        let after = self.rest().strip_prefix(token.as_bytes());
        after.is_some_and(|after| !is_word || !after.first().copied().is_some_and(is_word_byte))
    }

    /// Reads `token` if it comes next.
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.sees(token);
        if found {
            self.at += token.len();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("'{token}'"))) }
    }

    /// One or more items with commas between them.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items between `open` and `close`.
    pub fn delimited<T>(
        &mut self,
        open: &str,
        close: &str,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(open)?;
        let items = if self.sees(close) { Vec::new() } else { self.separated(item)? };
        self.expect(close)?;
        Ok(items)
    }

    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == DEEPEST_NESTING {
            return Err(self.error(format!("nested more than {DEEPEST_NESTING} levels deep")));
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }

    /// A bare identifier, if one comes next.
    pub fn optional_word(&mut self) -> Option<&'a str> {
        self.peek().filter(|&byte| byte.is_ascii_alphabetic() || byte == b'_')?;
        let start = self.at;
        self.skip_while(is_word_byte);
        Some(self.since(start))
    }

    pub fn word(&mut self) -> Result<&'a str> {
        self.optional_word().ok_or_else(|| self.expected("a name"))
    }

    /// The name that follows `%`, `^`, `#` or `!`.
    pub(super) fn suffix_id(&mut self) -> Result<&'a str> {
        let start = self.at;
        self.skip_while(|byte| is_word_byte(byte) || byte == b'-');
        if self.text[start..self.at].ends_with(b"-") && self.rest().starts_with(b">") {
            self.at -= 1;
        }
        if self.at == start { Err(self.expected("a name")) } else { Ok(self.since(start)) }
    }

    /// A bare or quoted name.
    pub(super) fn name(&mut self) -> Result<Name> {
        if self.peek() == Some(b'"') {
            Ok(intern(&String::from_utf8_lossy(&self.string()?)))
        } else {
            self.word().map(intern)
        }
    }

    /// `@name`
    pub fn symbol(&mut self) -> Result<Name> {
        self.expect("@")?;
        self.name()
    }

    pub fn string(&mut self) -> Result<Vec<u8>> {
        self.expect("\"")?;
        let mut bytes = Vec::new();
        loop {
            let start = self.at;
            self.skip_while(|byte| !b"\"\\\n".contains(&byte));
            bytes.extend(&self.text[start..self.at]);
            let (byte, length) = match self.rest() {
                [b'"', ..] => break,
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', byte @ (b'"' | b'\\'), ..] => (*byte, 2),
                [b'\\', escape @ ..] => match escape.get(..2).and_then(decode_hex).as_deref() {
                    Some(&[byte]) => (byte, 3),
                    _ => return Err(self.error_at(self.at, "unknown escape in a string")),
                },
                _ => return Err(self.error_at(self.at, "the string is not closed")),
            };
            bytes.push(byte);
            self.at += length;
        }
        self.at += 1;
        Ok(bytes)
    }

    pub(super) fn number(&mut self) -> Result<Number> {
        let sign = if self.eat("-") { -1 } else { 1 };
        let start = self.offset();
        let digit = |byte: u8| byte.is_ascii_digit();
        let number = if matches!(self.rest(), [b'0', b'x', next, ..] if next.is_ascii_hexdigit()) {
            self.at += 2;
            self.skip_while(|byte| byte.is_ascii_hexdigit());
            i128::from_str_radix(self.since(start + 2), 16)
                .ok()
                .map(|bits| Number::Hex(sign * bits))
        } else if self.rest().first().copied().is_some_and(digit) {
            self.skip_while(digit);
            if self.rest().starts_with(b".") {
                self.at += 1;
                self.skip_while(digit);
                self.at += match self.rest() {
                    [b'e' | b'E', b'+' | b'-', next, ..] if digit(*next) => 2,
                    [b'e' | b'E', next, ..] if digit(*next) => 1,
                    _ => 0,
                };
                self.skip_while(digit);
                self.since(start).parse().ok().map(|value: f64| Number::Float(value * sign as f64))
            } else {
                self.since(start).parse().ok().map(|value: i128| Number::Int(sign * value))
            }
        } else {
            return Err(self.expected("a number"));
        };
        number.ok_or_else(|| self.error_at(start, "the number is too large"))
    }

    pub fn integer<T: TryFrom<i128>>(&mut self) -> Result<T> {
        let start = self.offset();
        match self.number()? {
            Number::Int(value) | Number::Hex(value) => T::try_from(value)
                .map_err(|_| self.error_at(start, format!("{value} is out of range"))),
            Number::Float(_) => Err(self.error_at(start, "expected an integer")),
        }
    }

    /// Skips a `<...>` that follows at once, whatever it holds.
    pub(super) fn skip_angle_body(&mut self) -> Result {
        let (start, mut depth) = (self.at, 0usize);
        while depth > 0 || self.at == start {
            match self.rest() {
                [b'<', ..] => depth += 1,
                _ if depth == 0 => break,
                [b'-', b'>', ..] | [b'>', b'=', ..] => self.at += 1,
                [b'>', ..] => depth -= 1,
                [b'"', ..] => {
                    self.string()?;
                    continue;
                }
                [] => return Err(self.error_at(start, "this '<' is never closed")),
                _ => {}
            }
            self.at += 1;
        }
        Ok(())
    }
}
