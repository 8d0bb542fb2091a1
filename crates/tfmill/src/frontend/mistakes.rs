//! The files that people give in place of a model.

use tfmill_input::text;

/// What a file is that no front end takes, and what to do about it.
pub fn identify(content: &[u8]) -> Option<&'static str> {
    Some(match content {
        [] => "the file is empty",
        _ if is_pytorch(content) => {
            "it is a PyTorch file, which needs the model's Python code. Load the model there, and \
             write ONNX with `torch.onnx.export(model.eval(), (example_input,), \"model.onnx\")`"
        }
        [b'P', b'K', 3, 4, ..] => "it is a zip archive, and no .keras file: unpack it first",
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => {
            "it is a NumPy array, which can be given to --calibration or --input"
        }
        [0x80, 2..=5, ..] => "it is a Python pickle, which tfmill does not read",
        [0x1f, 0x8b, ..] => "it is compressed with gzip: unpack it first",
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "it is UTF-16 text: save it as UTF-8",
        _ => match text::opening(content) {
            None => tfmill_tf_files::near_miss(content)?,
            Some([]) => "the file is empty but for blanks and comments",
            Some([b'<', ..]) => text::WEB_PAGE,
            Some([b'{', ..]) => "it is JSON: give the whole model that it came from",
            Some(_) => return None,
        },
    })
}

/// `torch.save` writes an archive that opens with a pickle. It once wrote a pickled magic number.
fn is_pytorch(content: &[u8]) -> bool {
    const MAGIC: &[u8] = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    let start = &content[..content.len().min(512)];
    let has = |part: &[u8]| start.windows(part.len()).any(|it| it == part);
    match content {
        [b'P', b'K', 3, 4, ..] => has(b"/data.pkl") || has(b"/data/"),
        [0x80, ..] => has(MAGIC),
        _ => false,
    }
}
