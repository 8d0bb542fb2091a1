//! Releases of StableHLO.

use std::fmt;
use tfmill_ir::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version([u32; 3]);

impl Version {
    pub const OLDEST: Version = Version([0, 9, 0]);
    pub const NEWEST: Version = Version([1, 20, 0]);
    /// The oldest release that has a version of every op that can be written.
    pub const DEFAULT: Version = Version([1, 4, 0]);

    /// Reads `1.2.3`, and refuses a release whose ops are not known.
    pub fn parse(text: &str) -> Result<Version> {
        let parts: Option<Vec<u32>> = text.split('.').map(|part| part.parse().ok()).collect();
        let parts = parts.and_then(|parts| parts.try_into().ok());
        let version = Version(parts.ok_or(format!("'{text}' is not a StableHLO version"))?);
        let (oldest, newest) = (Version::OLDEST, Version::NEWEST);
        ensure!(
            version >= oldest && version.0[..2] <= newest.0[..2],
            "StableHLO {version} is not supported: tfmill knows {oldest} to {newest}"
        );
        Ok(version)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}
