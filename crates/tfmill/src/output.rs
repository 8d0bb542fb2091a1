//! Writing a file whole or not at all.

use crate::Error;
use std::io::Write;
use std::path::Path;

/// Writes `contents` to `path`. If that fails, whatever was there is unharmed.
pub fn write_file(path: impl AsRef<Path>, contents: &[u8]) -> Result<(), Error> {
    let path = path.as_ref();
    replace(path, contents)
        .map_err(|error| Error::new(format!("cannot write {}: {error}", path.display())))
}

fn replace(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    // A device or a pipe cannot be replaced, and a link should keep pointing at its target.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return std::fs::write(path, contents);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut file =
        tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(contents)?;
    file.persist(&path)?;
    Ok(())
}
