//! Groups, and the ways from one to its members.

use std::collections::BTreeMap;
use std::rc::Rc;

use tfmill_tensor::{Scalar, Tensor};

use crate::cursor::{Cursor, UNDEFINED, until_nul};
use crate::object::{LINK, LINK_INFO, Object, SYMBOL_TABLE};
use crate::{File, Result, damaged, unread};

pub const ELSEWHERE: &str = "a part of it is a link to another file, which tfmill does not follow";

#[derive(Clone, Copy)]
pub enum Link {
    Hard(u64),
    Soft,
    External,
}

pub type Members = BTreeMap<String, Link>;

#[derive(Clone)]
pub struct Group {
    file: Rc<File>,
    object: Rc<Object>,
    members: Rc<Members>,
}

impl Group {
    pub(crate) fn at(file: &Rc<File>, address: u64) -> Result<Group> {
        let object = Object::at(file, address)?;
        let known = file.members.borrow().get(&address).cloned();
        let members = match (known, object.all(SYMBOL_TABLE).next()) {
            (Some(members), _) => members,
            (None, Some(table)) => symbols(file, table)?.into(),
            (None, None) => links(&object)?.into(),
        };
        file.members.borrow_mut().insert(address, members.clone());
        Ok(Group { file: file.clone(), object: object.into(), members })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.members.keys().map(String::as_str)
    }

    /// The group that `path` leads to, if there is such a member.
    pub fn group(&self, path: &str) -> Result<Option<Group>> {
        let mut group = self.clone();
        for name in path.split('/').filter(|name| !name.is_empty()) {
            let Some(address) = group.address_of(name)? else { return Ok(None) };
            group = Group::at(&self.file, address)?;
        }
        Ok(Some(group))
    }

    /// The dataset that `path` leads to. Its numbers are not read.
    pub fn array(&self, path: &str) -> Result<Tensor> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let address = self.group(folder)?.map(|group| group.address_of(name)).transpose()?;
        let missing = || damaged(&format!("the array '{path}' is missing"));
        Object::at(&self.file, address.flatten().ok_or_else(missing)?)?.data(&self.file)
    }

    /// The strings of an attribute. An empty list is stored as one of numbers.
    pub fn strings(&self, attribute: &str) -> Result<Option<Vec<String>>> {
        let text = |element| match element {
            Scalar::String(text) => Ok(String::from_utf8_lossy(&text).into_owned()),
            _ => Err(damaged(&format!("'{attribute}' is not text"))),
        };
        let value = self.object.attribute(&self.file, attribute)?;
        value.map(|value| value.iter().map(text).collect()).transpose()
    }

    fn address_of(&self, name: &str) -> Result<Option<u64>> {
        match self.members.get(name) {
            None => Ok(None),
            Some(Link::Hard(address)) => Ok(Some(*address)),
            Some(Link::Soft) => Err(unread("soft links")),
            Some(Link::External) => Err(ELSEWHERE.into()),
        }
    }
}

/// The members of a group that keeps them in a B-tree, with their names in a local heap.
fn symbols(file: &File, mut table: Cursor) -> Result<Members> {
    const SOFT: u64 = 2;
    let (root, mut heap) = (table.u64()?, file.at(table.u64()?)?);
    let size = heap.expect(b"HEAP")?.skip(4)?.u64()?;
    let names = file.at(heap.skip(8)?.u64()?)?.take(size)?;
    let (mut nodes, mut members) = (vec![root], Members::new());
    while let Some(address) = nodes.pop() {
        let mut node = file.at(address)?;
        let is_leaf = node.rest.starts_with(b"SNOD");
        let count = node.expect(if is_leaf { b"SNOD" } else { b"TREE" })?.skip(2)?.u16()?;
        file.spend(8 + 16 * count)?;
        node.skip(if is_leaf { 0 } else { 16 })?;
        for _ in 0..count {
            let (name, address) = (node.u64()?, node.u64()?);
            if !is_leaf {
                nodes.push(address);
                continue;
            }
            let link = if node.u32()? == SOFT { Link::Soft } else { Link::Hard(address) };
            node.skip(20)?;
            let name = until_nul(Cursor::new(names).skip(name)?.rest);
            file.spend(name.len() as u64)?;
            members.insert(String::from_utf8_lossy(name).into(), link);
        }
    }
    Ok(members)
}

/// The members of a group that keeps them in its header, as one with a link to another file does.
fn links(object: &Object) -> Result<Members> {
    let mut info = object.all(LINK_INFO).next().ok_or_else(|| damaged("a group is none"))?;
    let has_order = info.skip(1)?.u8()? & 1;
    if info.skip(8 * has_order)?.u64()? != UNDEFINED {
        return Err(unread("a large group with names beyond ASCII or links to other files"));
    }
    let member = |mut message: Cursor| {
        let flags = message.skip(1)?.u8()?;
        let has = |bit: u32| flags >> bit & 1;
        let kind = message.number(has(3))?;
        let length = message.skip(8 * has(2) + has(4))?.number(1 << (flags & 3))?;
        let name = String::from_utf8_lossy(message.take(length)?).into();
        let link = match kind {
            0 => Link::Hard(message.u64()?),
            1 => Link::Soft,
            _ => Link::External,
        };
        Ok((name, link))
    };
    object.all(LINK).map(member).collect()
}
