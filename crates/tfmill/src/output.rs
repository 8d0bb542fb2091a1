//! Writing a file whole or not at all.

use crate::Error;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

/// Writes `contents` to `path`. If that fails, whatever was there is unharmed.
pub fn write_file(path: impl AsRef<Path>, contents: &[u8]) -> Result<(), Error> {
    replace_file(path.as_ref(), |mut file| file.write_all(contents))
}

/// As [`write_file`], for contents that `fill` writes itself, in any order, into an empty file.
pub(crate) fn replace_file(
    path: &Path,
    fill: impl Fn(&File) -> io::Result<()>,
) -> Result<(), Error> {
    replace(path, &fill)
        .map_err(|error| Error::new(format!("cannot write {}: {error}", path.display())))
}

fn replace(path: &Path, fill: &dyn Fn(&File) -> io::Result<()>) -> io::Result<()> {
    // A device or a pipe cannot be replaced, and a link should keep pointing at its target.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        let (mut target, mut staged) = (File::create(path)?, tempfile::tempfile()?);
        fill(&staged)?;
        staged.rewind()?;
        return io::copy(&mut staged, &mut target).map(drop);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().unwrap_or(Path::new(""));
    let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    fill(file.as_file())?;
    file.persist(&path)?;
    Ok(())
}
