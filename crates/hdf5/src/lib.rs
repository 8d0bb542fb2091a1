//! Internal to tfmill: the part of HDF5 that Keras writes.
//!
//! That is what h5py makes by default: groups with symbol tables, and arrays that lie in one piece.
//! An array is handed out as a range of the file's own bytes, where `hdf5-reader` would copy it.
//! Every other feature is refused by name, and no link to another file is followed.

mod array;
mod cursor;
mod group;
mod object;

pub use group::Group;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use cursor::Cursor;
use tfmill_tensor::Bytes;

/// Errors are messages for the user. The caller puts the file's name before them.
pub type Result<T> = std::result::Result<T, String>;

pub const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

/// Parts of a file can refer to each other over and over. All that is read, arrays aside, may come
/// to so many times the file's size.
const MOST_EXPANSION: u64 = 64;

/// The root group of the file with these contents.
pub fn open(content: Bytes) -> Result<Group> {
    let allowance = Cell::new(MOST_EXPANSION * content.len() as u64);
    let file = Rc::new(File { content, allowance, members: RefCell::default() });
    let mut superblock = file.at(0)?;
    superblock.expect(SIGNATURE)?;
    let version = superblock.u8()?;
    if version > 1 {
        return Err(unread("the newer file format"));
    }
    if superblock.skip(4)?.take(2)? != [8, 8] {
        return Err(unread("addresses of another width than 8 bytes"));
    }
    superblock.skip(if version == 0 { 9 } else { 13 })?;
    if superblock.u64()? != 0 {
        return Err(unread("a user block"));
    }
    let (size, held) = (superblock.skip(8)?.u64()?, file.content.len());
    if size > held as u64 {
        return Err(format!("it is cut short: it has {held} of its {size} bytes"));
    }
    if superblock.u64()? != cursor::UNDEFINED {
        return Err(unread("a driver that spreads it over several files"));
    }
    let root = superblock.skip(8)?.u64()?;
    Group::at(&file, root)
}

struct File {
    content: Bytes,
    allowance: Cell<u64>,
    /// Of the groups that have been read, by address. Every layer's path leads through the same one.
    members: RefCell<HashMap<u64, Rc<group::Members>>>,
}

impl File {
    fn at(&self, address: u64) -> Result<Cursor<'_>> {
        let mut cursor = Cursor::new(&self.content);
        cursor.skip(address)?;
        Ok(cursor)
    }

    /// Accounts for work on so many bytes. This also ends every cycle.
    fn spend(&self, bytes: u64) -> Result<()> {
        let left = self.allowance.get().checked_sub(bytes);
        self.allowance.set(left.ok_or_else(|| damaged("its parts refer to each other endlessly"))?);
        Ok(())
    }
}

fn damaged(how: &str) -> String {
    format!("it is damaged: {how}")
}

fn unread(feature: &str) -> String {
    format!(
        "it uses an HDF5 feature that tfmill does not read, {feature}: load the model in Keras and \
         save it as a .keras file"
    )
}
