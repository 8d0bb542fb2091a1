//! Carrying on after a syntax error, so that one run reports several.

use super::Parser;
use tfmill_ir::Position;

const MOST_ERRORS: usize = 20;

/// Whether a line starts an op, rather than continuing one.
fn starts_op(line: &[u8]) -> bool {
    let head = line.split(|byte| b"(\n{".contains(byte)).next().unwrap_or_default();
    let word = head.split(u8::is_ascii_whitespace).next().unwrap_or_default();
    match head.first() {
        Some(b'%') => head.contains(&b'='),
        Some(b'^') => true,
        Some(b'"' | b'a'..=b'z') => {
            (word.contains(&b'.') && !word.contains(&b'<'))
                || word == b"return"
                || word == b"module"
        }
        _ => false,
    }
}

impl Parser<'_> {
    /// Reads an op. If it is malformed, notes the error and skips it.
    pub(super) fn statement(&mut self, position: Position) {
        let start = self.offset();
        let Err(error) = self.named_op(position) else { return };
        // Regions that a first error left open all end here.
        if self.peek().is_some() || self.errors.is_empty() {
            self.errors.push(error);
        }
        if self.errors.len() >= MOST_ERRORS {
            self.at = self.text.len();
        } else {
            self.skip_op(start);
        }
    }

    /// Moves to the next op outside the braces of the one at `start`, or to the end of the region.
    fn skip_op(&mut self, start: usize) {
        let failed_at = self.at.max(start + 1);
        let mut depth = 0usize;
        self.at = start;
        loop {
            let before = self.at;
            let Some(byte) = self.peek() else { return };
            let on_new_line = self.text[before..self.at].contains(&b'\n');
            let past = depth == 0 && self.at >= failed_at;
            match byte {
                b'}' if past => return,
                _ if past && on_new_line && starts_op(self.rest()) => return,
                b'{' => depth += 1,
                b'}' => depth = depth.saturating_sub(1),
                b'"' => {
                    if self.string().is_err() {
                        self.skip_while(|byte| byte != b'\n');
                    }
                    continue;
                }
                _ => {}
            }
            self.at += 1;
        }
    }
}
