//! `loc(...)`

use super::Parser;
use std::sync::Arc;
use tfmill_ir::{Loc, Op, Result, intern};

impl Parser<'_> {
    /// A location, if one comes next. An alias that is defined later reads as unknown.
    pub fn optional_loc(&mut self) -> Result<Option<Loc>> {
        if !self.eat("loc") {
            return Ok(None);
        }
        self.expect("(")?;
        let loc = self.loc()?;
        self.expect(")")?;
        Ok(Some(loc))
    }

    /// Gives `op` the location that follows it, if any.
    pub(super) fn trailing_loc(&mut self, op: Op) -> Result {
        let start = self.offset();
        if self.eat("loc") && self.eat("(") && self.eat("#") {
            let alias = self.suffix_id()?;
            self.late_locs.push((op, alias, start));
        }
        self.at = start;
        if let Some(loc) = self.optional_loc()? {
            self.ir.set_loc(op, loc);
        }
        Ok(())
    }

    pub(super) fn resolve_late_locs(&mut self) -> Result {
        for &(op, alias, offset) in &self.late_locs {
            match self.loc_aliases.get(alias) {
                Some(loc) => self.ir.set_loc(op, loc.clone()),
                None => return Err(self.error_at(offset, format!("'#{alias}' is not defined"))),
            }
        }
        Ok(())
    }

    fn loc(&mut self) -> Result<Loc> {
        self.nested(|parser| {
            if parser.eat("unknown") {
                Ok(Loc::Unknown)
            } else if parser.eat("#") {
                let alias = parser.suffix_id()?;
                Ok(parser.loc_aliases.get(alias).cloned().unwrap_or_default())
            } else if parser.eat("callsite") {
                parser.expect("(")?;
                let callee = parser.loc()?;
                parser.expect("at")?;
                let caller = parser.loc()?;
                parser.expect(")")?;
                Ok(Loc::CallSite(Arc::new((callee, caller))))
            } else if parser.eat("fused") {
                let metadata = if parser.sees("<") {
                    parser.delimited("<", ">", Self::attr)?.pop()
                } else {
                    None
                };
                Ok(Loc::Fused(Arc::new((parser.delimited("[", "]", Self::loc)?, metadata))))
            } else {
                parser.file_or_name_loc()
            }
        })
    }

    fn file_or_name_loc(&mut self) -> Result<Loc> {
        let name = String::from_utf8_lossy(&self.string()?).into_owned();
        if self.eat(":") {
            let line = self.integer()?;
            let column = if self.eat(":") { self.integer()? } else { 0 };
            if self.eat("to") {
                // Only the start of a range is kept.
                self.peek();
                self.skip_while(|byte| byte.is_ascii_digit() || byte == b':');
            }
            return Ok(Loc::File { file: intern(&name), line, column });
        }
        let child = if self.sees("(") { self.delimited("(", ")", Self::loc)?.pop() } else { None };
        Ok(Loc::Named(Arc::new((name.into(), child.unwrap_or_default()))))
    }
}
