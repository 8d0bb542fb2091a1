//! How a text file opens, which tells what it is.

use crate::Result;

pub const WEB_PAGE: &str = "it is an HTML or XML page, as a failed download leaves: fetch it again";

pub fn skip_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Skips white space, and lines that start with `#`.
pub fn skip_blanks(mut text: &[u8]) -> &[u8] {
    loop {
        text = text.trim_ascii_start();
        if text.first() != Some(&b'#') {
            return text;
        }
        text = &text[text.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(text.len())..];
    }
}

/// The content from its first token on, or `None` if it is not text.
pub fn opening(content: &[u8]) -> Option<&[u8]> {
    let is_printable = |byte: &u8| *byte >= b' ' || byte.is_ascii_whitespace();
    let is_text = content.iter().take(1 << 16).all(is_printable);
    is_text.then(|| skip_blanks(skip_byte_order_mark(content)))
}

/// The letters, digits and underscores at the start.
pub fn first_word(text: &[u8]) -> &[u8] {
    text.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_').next().unwrap_or_default()
}

/// Refuses what a failed download leaves in place of a file of any format.
pub fn check_download(content: &[u8]) -> Result {
    let start = skip_byte_order_mark(content).trim_ascii_start();
    let begins = |word: &str| {
        start.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word.as_bytes()))
    };
    if begins("version https://git-lfs") {
        return Err("it is a Git LFS pointer: fetch the file itself with `git lfs pull`".into());
    }
    if ["<!doctype html", "<html ", "<html><", "<html>\n<", "<?xml "].into_iter().any(begins) {
        return Err(WEB_PAGE.into());
    }
    Ok(())
}
