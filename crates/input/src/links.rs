//! Which files a model may reach through symbolic links.
//!
//! A stranger's model can link to any of the user's own files, whose bytes would then be carried
//! into the result. Yet caches, such as Hugging Face's, are made of links: there all of a model's
//! files lead into one folder, the main one included.

use std::path::{Path, PathBuf};

use crate::{IN_MEMORY, Result};

/// The folder in which `file` is named.
pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
}

/// Refuses a `file` that really lies neither under the folder of the model's `main` file, nor under
/// the one in which `main` really lies.
pub fn check(main: &Path, file: &Path) -> Result<()> {
    if main == Path::new(IN_MEMORY) {
        return Err(format!(
            "it needs the file {}, so give the model's path and not its bytes",
            file.display()
        ));
    }
    let resolve = |path: &Path| -> Result<PathBuf> {
        path.canonicalize().map_err(|cause| format!("cannot read {}: {cause}", path.display()))
    };
    let target = resolve(file)?;
    let is_cached = || resolve(main).is_ok_and(|main| target.starts_with(folder_of(&main)));
    if !target.starts_with(resolve(folder_of(main))?) && !is_cached() {
        return Err(format!(
            "{} leads through a link to {}, outside the model's folder; if that file belongs to \
             the model, put a copy in place of the link",
            file.display(),
            target.display()
        ));
    }
    Ok(())
}
