//! Symbols: the named ops of a module.

use crate::{Block, Ir, Name, Op, Order, Position, Traits, Visit, intern};

impl Ir {
    pub fn symbol_name(&self, op: Op) -> Option<&str> {
        self.attrs(op).get("sym_name")?.as_str()
    }

    /// Whether code outside the module may refer to the symbol.
    pub fn is_public(&self, op: Op) -> bool {
        self.str_attr(op, "sym_visibility").is_none_or(|visibility| visibility != "private")
    }

    pub fn set_public(&mut self, op: Op, public: bool) {
        if public {
            self.remove_attr(op, "sym_visibility");
        } else {
            self.set_attr(op, "sym_visibility", "private");
        }
    }

    /// The nearest symbol table that is `op` or holds it.
    pub fn symbol_table(&self, op: Op) -> Op {
        self.ancestors(op).find(|&op| self.has(op, Traits::SYMBOL_TABLE)).unwrap_or(self.module)
    }

    /// The symbol that `name` means at `from`.
    pub fn lookup(&self, from: Op, name: &str) -> Option<Op> {
        self.symbols.get(&self.body(self.symbol_table(from))?)?.get(name).copied()
    }

    /// The symbol that the attribute `attr` of `op` names.
    pub fn resolve(&self, op: Op, attr: &str) -> Option<Op> {
        match self.attr(op, attr)? {
            crate::Attr::Symbol(name) | crate::Attr::Func(name, _) => self.lookup(op, name),
            crate::Attr::SymbolPath(path) => {
                path.iter().try_fold(op, |at, name| self.lookup(at, name))
            }
            _ => None,
        }
    }

    /// `base` if it is free at `from`, else a free one of `base_0`, `base_1`...
    pub fn unique_symbol_name(&self, from: Op, base: &str) -> Name {
        let mut name = base.to_string();
        let mut suffix = 0;
        while self.lookup(from, &name).is_some() {
            name = format!("{base}_{suffix}");
            // Thousands of namesakes would take quadratic time. No name is likely to count so high.
            suffix = if suffix == 100 { self.op_capacity().max(101) } else { suffix + 1 };
        }
        intern(&name)
    }

    /// Appends `symbol` to the table around `from`, renamed if need be. Returns its name.
    pub fn add_symbol(&mut self, from: Op, symbol: Op) -> Name {
        self.detach(symbol);
        let name = self.unique_symbol_name(from, self.symbol_name(symbol).unwrap_or("unnamed"));
        self.set_attr(symbol, "sym_name", name);
        if let Some(body) = self.body(self.symbol_table(from)) {
            self.place(symbol, Position::End(body));
        }
        name
    }

    /// Each mention of a symbol by `root` or inside it, except within nested symbol tables.
    pub fn symbol_uses(&self, root: Op) -> Vec<(Op, Name)> {
        let mut uses = Vec::new();
        self.walk(root, Order::Pre, &mut |op| {
            for (_, attr) in self.attrs(op).iter() {
                attr.for_each_symbol(&mut |name| uses.push((op, name)));
                let text = attr.as_str().filter(|_| self.has(op, Traits::NAMES_SYMBOLS));
                uses.extend(text.map(|text| (op, crate::intern(text))));
            }
            if op != root && self.has(op, Traits::SYMBOL_TABLE) {
                Visit::Skip
            } else {
                Visit::Advance
            }
        });
        uses
    }

    /// `roots` and all the symbols that they mention, directly or not, in breadth-first order.
    pub fn reachable_symbols(&self, roots: &[Op]) -> Vec<Op> {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut reached: Vec<Op> = roots.iter().copied().filter(|&op| seen.insert(op)).collect();
        let mut next = 0;
        while let Some(&symbol) = reached.get(next) {
            let uses = self.symbol_uses(symbol).into_iter();
            let targets = uses.filter_map(|(user, name)| self.lookup(user, name));
            reached.extend(targets.filter(|&op| seen.insert(op)));
            next += 1;
        }
        reached
    }

    /// Renames `symbol` and every mention of it.
    pub fn rename_symbol(&mut self, symbol: Op, new: Name) {
        let Some((old, parent)) = self.symbol_name(symbol).map(intern).zip(self.parent(symbol))
        else {
            return;
        };
        for (user, _) in self.symbol_uses(parent).into_iter().filter(|&(_, name)| name == old) {
            let rename = |name| if name == old { new } else { name };
            self.edit_attrs(user, |attrs| *attrs = attrs.map_symbols(&rename));
        }
        self.set_attr(symbol, "sym_name", new);
    }

    fn table_entry(&self, op: Op) -> Option<(Block, Box<str>)> {
        crate::require!(self.has(self.parent(op).unwrap_or(self.module), Traits::SYMBOL_TABLE));
        Some((self.block(op)?, self.symbol_name(op)?.into()))
    }

    pub(crate) fn index_symbol(&mut self, op: Op) {
        if let Some((block, name)) = self.table_entry(op) {
            self.symbols.entry(block).or_default().entry(name).or_insert(op);
        }
    }

    pub(crate) fn unindex_symbol(&mut self, op: Op) {
        if let Some((block, name)) = self.table_entry(op)
            && let Some(table) = self.symbols.get_mut(&block)
            && table.get(&name) == Some(&op)
        {
            table.remove(&name);
        }
    }
}
