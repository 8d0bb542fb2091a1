//! The names of a model's classes.

use std::io::Read;
use std::path::Path;

/// Far above the 22,000 classes of all of ImageNet.
const MOST_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug)]
pub struct Labels {
    /// What messages call them.
    pub origin: String,
    /// The name under which they are packed.
    pub packed_as: String,
    pub names: Vec<String>,
}

impl Labels {
    pub fn read(path: &Path) -> Result<Labels, String> {
        let origin = path.display().to_string();
        let file =
            std::fs::File::open(path).map_err(|cause| format!("cannot read {origin}: {cause}"))?;
        Labels::from_reader(origin, "labels.txt".into(), file)
    }

    /// One name on each line. An empty line between names is a class without one.
    pub fn from_reader(
        origin: String,
        packed_as: String,
        file: impl Read,
    ) -> Result<Labels, String> {
        let mut content = Vec::new();
        let outcome = file.take(MOST_BYTES + 1).read_to_end(&mut content);
        outcome.map_err(|cause| format!("cannot read {origin}: {cause}"))?;
        if content.len() as u64 > MOST_BYTES {
            return Err(format!("{origin} is larger than the 16 MiB that labels may take"));
        }
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&content);
        if is_damaged || text.contains('\0') {
            return Err(format!("{origin} is not UTF-8 text with a label on each line"));
        }
        let text = text.trim().replace("\r\n", "\n");
        if text.is_empty() {
            return Err(format!("{origin} holds no labels"));
        }
        let names = text.split(['\n', '\r']).map(|line| line.trim().into()).collect();
        Ok(Labels { origin, packed_as, names })
    }

    /// The packed file's content.
    pub fn text(&self) -> String {
        self.names.join("\n") + "\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(content: &[u8]) -> Result<String, String> {
        Labels::from_reader("l.txt".into(), String::new(), content).map(|it| it.text())
    }

    #[test]
    fn labels_read_alike_however_they_were_saved() {
        let wide: Vec<u8> =
            "\u{feff}oak\r\nélm\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for content in ["oak\nélm", "\u{feff}oak\r\nélm\r\n\r\n", "oak \rélm\t\r"] {
            assert_eq!(text(content.as_bytes()).unwrap(), "oak\nélm\n");
        }
        assert_eq!(text(&wide).unwrap(), "oak\nélm\n");
        assert!(text(b"oak\n\xe9lm").unwrap_err().contains("l.txt is not UTF-8"));
        assert!(text(b" \n").unwrap_err().contains("no labels"));
    }
}
