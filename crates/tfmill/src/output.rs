//! Writing a file whole or not at all.

use crate::{Error, job};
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
    let failure = |error| Error::new(format!("cannot write {}: {error}", path.display()));
    job::contain("writing", || replace(path, &fill).map_err(failure))
}

/// Refuses an output that would take the place of one of these files, or of one in these folders.
pub(crate) fn spare<'a>(
    inputs: impl IntoIterator<Item = &'a Path>,
    output: &Path,
) -> Result<(), Error> {
    let Some(target) = output.canonicalize().ok().filter(|it| it.is_file()) else { return Ok(()) };
    let holds = |input: &Path| input.canonicalize().is_ok_and(|input| target.starts_with(input));
    match inputs.into_iter().any(holds) {
        true => Err(Error::new(format!(
            "{} is read as input, and would be lost: write to another file",
            output.display()
        ))),
        false => Ok(()),
    }
}

fn replace(path: &Path, fill: &dyn Fn(&File) -> io::Result<()>) -> io::Result<()> {
    // A device or a pipe cannot be replaced, and a link should keep pointing at its target.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        let (mut target, mut staged) = (File::create(path)?, tempfile::tempfile()?);
        fill(&staged)?;
        staged.rewind()?;
        return io::copy(&mut staged, &mut target).map(drop);
    }
    let link_to_nothing = || Some(path.parent()?.join(path.read_link().ok()?));
    let path = path.canonicalize().ok().or_else(link_to_nothing).unwrap_or_else(|| path.into());
    let folder = path.parent().unwrap_or(Path::new(""));
    let file = job::with_partial_file(|partial| {
        let create = |path: &Path| File::create_new(path);
        let file = tempfile::Builder::new().prefix(".tfmill-").make_in(folder, create)?;
        *partial = Some(file.path().into());
        Ok(file)
    })?;
    if let Ok(old) = path.metadata() {
        // Some file systems have no permissions to keep.
        let _ = file.as_file().set_permissions(old.permissions());
    }
    fill(file.as_file())?;
    job::with_partial_file(|partial| {
        *partial = None;
        file.persist(&path).map(drop).map_err(|failure| failure.error)
    })
}
