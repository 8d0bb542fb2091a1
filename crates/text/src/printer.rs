//! Writes MLIR text.

mod names;

use names::ValueName;
use std::fmt::{Arguments, Write};
use tfmill_ir::display::{List, Quoted};
use tfmill_ir::{Attr, Attrs, Block, Ir, Op, Region, Traits, Type, Value};

#[derive(Clone, Copy, Default)]
pub struct PrintOptions {
    /// Use no custom forms.
    pub generic: bool,
    pub locations: bool,
    /// Leave out the contents of constants with more elements than this.
    pub elide_above: Option<u16>,
}

/// The text of `op` and all it holds.
pub fn print(ir: &Ir, op: Op, options: PrintOptions) -> String {
    Printer::finished(ir, op, options, None).text
}

/// As [`print`], but the text of a large constant goes to `out` without ever being held whole.
pub fn stream(
    ir: &Ir,
    op: Op,
    options: PrintOptions,
    out: &mut dyn std::io::Write,
) -> std::io::Result<()> {
    let Printer { text, deferred, .. } = Printer::finished(ir, op, options, Some(Vec::new()));
    let mut done = 0;
    for (offset, constant) in deferred.into_iter().flatten() {
        write!(out, "{}{constant}", &text[done..offset])?;
        constant.as_tensor().into_iter().for_each(|tensor| tensor.release());
        done = offset;
    }
    out.write_all(&text.as_bytes()[done..])
}

/// Methods return the printer so that calls chain; `write!` works on it too.
pub struct Printer<'a> {
    pub ir: &'a Ir,
    pub options: PrintOptions,
    names: Vec<Option<ValueName>>,
    text: String,
    indent: usize,
    /// When streaming, the constants that are left out of `text`, and where each belongs.
    deferred: Option<Vec<(usize, Attr)>>,
}

impl<'a> Printer<'a> {
    fn finished(
        ir: &'a Ir,
        op: Op,
        options: PrintOptions,
        deferred: Option<Vec<(usize, Attr)>>,
    ) -> Printer<'a> {
        let names = names::assign(ir, op);
        let mut printer = Printer { ir, options, names, text: String::new(), indent: 0, deferred };
        printer.statement(op);
        printer.text("\n");
        printer
    }
}

impl Printer<'_> {
    pub fn write_fmt(&mut self, text: Arguments) -> &mut Self {
        // Writing to a string cannot fail.
        let _ = self.text.write_fmt(text);
        self
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.text.push_str(text);
        self
    }

    pub fn newline(&mut self) -> &mut Self {
        self.text.push('\n');
        self.text.extend(std::iter::repeat_n(' ', self.indent));
        self
    }

    /// Items with commas between them.
    pub fn separated<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        for (index, item) in items.into_iter().enumerate() {
            print(self.text(if index == 0 { "" } else { ", " }), item);
        }
        self
    }

    pub fn value(&mut self, value: Value) -> &mut Self {
        match self.names[value.index()].clone() {
            Some(ValueName { group, count: 1, .. }) => write!(self, "%{group}"),
            Some(ValueName { group, index, .. }) => write!(self, "%{group}#{index}"),
            None => self.text("<<undefined value>>"),
        }
    }

    pub fn values(&mut self, values: &[Value]) -> &mut Self {
        self.separated(values, |printer, &value| _ = printer.value(value))
    }

    /// ` %a, %b : type, type`, or nothing.
    pub fn typed_values(&mut self, values: &[Value]) -> &mut Self {
        let types = self.ir.types(values);
        if values.is_empty() {
            self
        } else {
            write!(self.text(" ").values(values), " : {}", List(&types))
        }
    }

    /// `%name: type`
    pub fn argument(&mut self, value: Value) -> &mut Self {
        let ty = self.ir.ty(value);
        write!(self.value(value), ": {ty}")
    }

    pub fn successor(&mut self, block: Block) -> &mut Self {
        let blocks = self.ir.block_region(block).map_or(&[][..], |region| self.ir.blocks(region));
        write!(self, "^bb{}", blocks.iter().take_while(|&&other| other != block).count())
    }

    /// ` : (types) -> types`
    pub fn operand_and_result_types(&mut self, op: Op) -> &mut Self {
        let ty = Type::function(&self.ir.operand_types(op), &self.ir.result_types(op));
        write!(self, " : {ty}")
    }

    pub fn attr(&mut self, attr: &Attr) -> &mut Self {
        match self.options.elide_above.map(usize::from) {
            Some(most) => write!(self, "{attr:.most$}"),
            None if let (Some(deferred), Attr::Dense(..)) = (&mut self.deferred, attr) => {
                deferred.push((self.text.len(), attr.clone()));
                self
            }
            None => write!(self, "{attr}"),
        }
    }

    /// The dictionary between `open` and `close`, or nothing if it is empty.
    pub fn enclosed_attrs(&mut self, open: &str, attrs: Attrs, close: &str) -> &mut Self {
        if attrs.is_empty() { self } else { self.text(open).attr(&attrs.into()).text(close) }
    }

    /// ` {...}` with the attributes of `op` other than `elided`, if there are any.
    pub fn attr_dict(&mut self, op: Op, elided: &[&str]) -> &mut Self {
        self.enclosed_attrs(" ", self.ir.attrs(op).filtered(|name| !elided.contains(&name)), "")
    }

    /// As [`Printer::attr_dict`], after the word `attributes`.
    pub fn keyword_attr_dict(&mut self, op: Op, elided: &[&str]) -> &mut Self {
        self.enclosed_attrs(
            " attributes ",
            self.ir.attrs(op).filtered(|name| !elided.contains(&name)),
            "",
        )
    }

    /// ` <{...}>` with the inherent attributes.
    pub fn properties(&mut self, op: Op) -> &mut Self {
        let (def, attrs) = (self.ir.def(op), self.ir.attrs(op));
        let kept = attrs.get(crate::UNKNOWN_PROPERTIES).and_then(Attr::get);
        self.enclosed_attrs(
            " <",
            kept.unwrap_or_else(|| attrs.filtered(|name| def.is_inherent(name))),
            ">",
        )
    }

    /// ` {...}` with the attributes that are not inherent.
    pub fn discardable_attrs(&mut self, op: Op) -> &mut Self {
        let def = self.ir.def(op);
        let discardable = |name| !def.is_inherent(name) && name != crate::UNKNOWN_PROPERTIES;
        self.enclosed_attrs(" ", self.ir.attrs(op).filtered(discardable), "")
    }

    /// `{ ... }`. The op's own syntax may stand in for the entry block's arguments, or imply the
    /// terminators.
    pub fn region(&mut self, region: Region, entry_args: bool, terminators: bool) -> &mut Self {
        let ir = self.ir;
        self.text("{");
        for (position, &block) in ir.blocks(region).iter().enumerate() {
            let args = ir.args(block);
            if position > 0 || (entry_args && (!args.is_empty() || ir.first(block).is_none())) {
                self.newline().successor(block);
                if !args.is_empty() {
                    self.text("(")
                        .separated(args, |printer, &arg| _ = printer.argument(arg))
                        .text(")");
                }
                self.text(":").predecessors(region, block);
            }
            self.indent += 2;
            for op in ir.ops(block).filter(|&op| terminators || !ir.has(op, Traits::TERMINATOR)) {
                self.newline().statement(op);
            }
            self.indent -= 2;
        }
        self.newline().text("}")
    }

    fn predecessors(&mut self, region: Region, block: Block) {
        let ir = self.ir;
        let leads_here =
            |from: &Block| ir.last(*from).is_some_and(|last| ir.successors(last).contains(&block));
        let from: Vec<Block> = ir.blocks(region).iter().copied().filter(leads_here).collect();
        match from.len() {
            0 => return,
            1 => self.text("  // pred: "),
            count => write!(self, "  // {count} preds: "),
        };
        self.separated(from, |printer, block| _ = printer.successor(block));
    }

    fn statement(&mut self, op: Op) {
        let ir = self.ir;
        let names = ir.results(op).iter().filter_map(|result| self.names[result.index()].clone());
        let groups: Vec<ValueName> = names.filter(|name| name.index == 0).collect();
        self.separated(&groups, |printer, ValueName { group, count, .. }| {
            if *count == 1 {
                write!(printer, "%{group}")
            } else {
                write!(printer, "%{group}:{count}")
            };
        });
        self.text(if groups.is_empty() { "" } else { " = " });
        let start = self.text.len();
        if self.options.generic || self.custom_op(op).is_none() {
            self.text.truncate(start);
            self.deferred
                .iter_mut()
                .for_each(|it| it.truncate(it.partition_point(|it| it.0 < start)));
            self.generic_op(op);
        }
        if self.options.locations {
            write!(self, " loc({})", ir.loc(op));
        }
    }

    fn custom_op(&mut self, op: Op) -> Option<()> {
        let syntax = crate::builtin::syntax_of(self.ir.def(op))?;
        let default_prefix = match self.ir.parent(op).map(|parent| self.ir.name(parent)) {
            None | Some("builtin.module") => "builtin.",
            Some("func.func") => "func.",
            Some(_) => "",
        };
        let name = self.ir.name(op);
        self.text(name.strip_prefix(default_prefix).unwrap_or(name));
        (syntax.print)(self, op)
    }

    /// The generic form, without result names and location.
    pub fn generic_op(&mut self, op: Op) -> &mut Self {
        let ir = self.ir;
        write!(self, "{}(", Quoted(ir.name(op).as_bytes())).values(ir.operands(op)).text(")");
        if !ir.successors(op).is_empty() {
            self.text("[")
                .separated(ir.successors(op), |printer, &block| _ = printer.successor(block))
                .text("]");
        }
        self.properties(op);
        if !ir.regions(op).is_empty() {
            self.text(" (")
                .separated(ir.regions(op), |printer, &region| {
                    _ = printer.region(region, true, true)
                })
                .text(")");
        }
        self.discardable_attrs(op).operand_and_result_types(op)
    }
}
