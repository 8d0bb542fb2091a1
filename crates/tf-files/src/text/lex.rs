//! The tokens of the text format.

use crate::{Error, Result, error};

use tfmill_input::text::{skip_blanks, skip_byte_order_mark};

#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    text: &'a [u8],
    /// Starts at a token, except inside a string.
    rest: &'a [u8],
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let text = skip_byte_order_mark(text);
        Self { text, rest: skip_blanks(text) }
    }

    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        let before = &self.text[..self.text.len() - self.rest.len()];
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        let column = 1 + before.iter().rev().take_while(|&&byte| byte != b'\n').count();
        error!("line {line}, column {column}: {message}")
    }

    pub fn expected(&self, what: &str) -> Error {
        match String::from_utf8_lossy(&self.rest[..self.rest.len().min(4)]).chars().next() {
            Some(found) => self.error(format_args!("expected {what}, found {found:?}")),
            None => self.error(format_args!("expected {what}, but the text ends")),
        }
    }

    pub fn peek(&self) -> Option<u8> {
        self.rest.first().copied()
    }

    pub fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.peek() == Some(punctuation);
        if found {
            self.rest = skip_blanks(&self.rest[1..]);
        }
        found
    }

    /// A name or an unsigned number; empty if there is none.
    pub fn word(&mut self) -> &'a str {
        let is_number = matches!(self.peek(), Some(b'0'..=b'9' | b'.'));
        let mut previous = 0;
        let length = self.rest.iter().position(|&byte| {
            let is_exponent_sign = is_number && b"eE".contains(&previous) && b"+-".contains(&byte);
            previous = byte;
            !(byte.is_ascii_alphanumeric() || b"_.".contains(&byte) || is_exponent_sign)
        });
        self.token(length.unwrap_or(self.rest.len()))
    }

    /// A plain name, or that of an extension with its brackets.
    pub fn field_name(&mut self) -> &'a str {
        if self.peek() != Some(b'[') {
            return self.word();
        }
        self.token(self.rest.iter().position(|&byte| byte == b']').map_or(0, |end| end + 1))
    }

    fn token(&mut self, length: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(length);
        self.rest = skip_blanks(rest);
        str::from_utf8(token).unwrap_or_default()
    }

    pub fn at_string(&self) -> bool {
        matches!(self.peek(), Some(b'"' | b'\''))
    }

    /// Appends the content of one string, or of several in a row.
    pub fn string(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if !self.at_string() {
            return Err(self.expected("a string in quotes"));
        }
        while let [quote @ (b'"' | b'\''), rest @ ..] = self.rest {
            let opening = *self;
            self.rest = rest;
            loop {
                match self.rest.split_off_first() {
                    Some(byte) if byte == quote => break,
                    Some(b'\\') => self.escape(out).ok_or_else(|| self.error("bad escape"))?,
                    None | Some(b'\n') => return Err(opening.error("no closing quote")),
                    Some(&byte) => out.push(byte),
                }
            }
            self.rest = skip_blanks(self.rest);
        }
        Ok(())
    }

    fn escape(&mut self, out: &mut Vec<u8>) -> Option<()> {
        if let Some(b'0'..=b'7') = self.peek() {
            out.push(u8::try_from(self.digits(8, 3)?).ok()?);
            return Some(());
        }
        match *self.rest.split_off_first()? {
            b'x' | b'X' => out.push(self.digits(16, 2)? as u8),
            letter @ (b'u' | b'U') => {
                let code = self.digits(16, if letter == b'u' { 4 } else { 8 })?;
                out.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).bytes());
            }
            letter => {
                let index = b"abfnrtv\\?'\"".iter().position(|&known| known == letter)?;
                out.push(b"\x07\x08\x0c\n\r\t\x0b\\?'\""[index]);
            }
        }
        Some(())
    }

    /// From one digit up to `most`.
    fn digits(&mut self, radix: u32, most: usize) -> Option<u32> {
        let digits = self.rest.iter().take(most).map_while(|&byte| (byte as char).to_digit(radix));
        let (count, value) =
            digits.fold((0, 0), |(n, value), digit| (n + 1, value * radix + digit));
        self.rest = &self.rest[count..];
        (count > 0).then_some(value)
    }
}
