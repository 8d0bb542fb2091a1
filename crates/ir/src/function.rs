//! Ops with the [`Traits::FUNCTION`] trait: their signatures and argument attributes.

use crate::edit::retained;
use crate::{Attr, Attrs, Ir, Loc, Op, OpState, Traits, Type, Value};

static NO_ATTRS: Attrs = Attrs::new();

impl Ir {
    /// The functions directly inside `module`.
    pub fn functions(&self, module: Op) -> Vec<Op> {
        self.children(module).filter(|&op| self.has(op, Traits::FUNCTION)).collect()
    }

    /// The function that is `op` or holds it.
    pub fn enclosing_function(&self, op: Op) -> Option<Op> {
        self.ancestors(op).find(|&op| self.has(op, Traits::FUNCTION))
    }

    /// The function that `call` calls with all of its operands.
    pub fn callee(&self, call: Op) -> Option<Op> {
        let name = self.def(call).callee?(self, call)?;
        self.lookup(call, name).filter(|&op| self.has(op, Traits::FUNCTION))
    }

    /// A private `func.func` with an empty entry block. Place it with [`Ir::add_symbol`].
    pub fn new_function(&mut self, name: &str, inputs: &[Type], results: &[Type], loc: Loc) -> Op {
        let (region, _) = self.new_body(inputs);
        let state = OpState::new("func.func")
            .attr("sym_name", name)
            .attr("sym_visibility", "private")
            .attr("function_type", Type::function(inputs, results));
        self.create(state.region(region), loc)
    }

    /// The declared input and result types.
    pub fn signature(&self, function: Op) -> (&'static [Type], &'static [Type]) {
        self.get::<Type>(function, "function_type").and_then(Type::as_function).unwrap_or_default()
    }

    /// The arguments of the entry block.
    pub fn function_args(&self, function: Op) -> &[Value] {
        self.body(function).map_or(&[], |body| self.args(body))
    }

    /// The op that returns from a function: the last one without successors to end a block.
    pub fn function_return(&self, function: Op) -> Option<Op> {
        let blocks = self.blocks(*self.regions(function).first()?).iter().rev();
        blocks.filter_map(|&block| self.last(block)).find(|&op| self.successors(op).is_empty())
    }

    pub fn returned(&self, function: Op) -> &[Value] {
        self.function_return(function).map_or(&[], |op| self.operands(op))
    }

    /// Makes the declared type match the entry block's arguments and the returned values.
    pub fn sync_signature(&mut self, function: Op) {
        if self.body(function).is_none() {
            return;
        }
        let inputs = self.types(self.function_args(function));
        let results = self.types(self.returned(function));
        self.set_attr(function, "function_type", Type::function(&inputs, &results));
        for (list, count) in [("arg_attrs", inputs.len()), ("res_attrs", results.len())] {
            self.store_port_attrs(function, list, self.all_port_attrs(function, list, count));
        }
    }

    /// Keeps the arguments, with their attributes, whose position `keep` accepts.
    pub fn retain_function_args(&mut self, function: Op, keep: impl Fn(usize) -> bool) {
        let Some(body) = self.body(function) else { return };
        let attrs = self.all_port_attrs(function, "arg_attrs", self.args(body).len());
        self.store_port_attrs(function, "arg_attrs", retained(&attrs, &keep));
        self.retain_args(body, keep);
        self.sync_signature(function);
    }

    /// Keeps the results, with their attributes, whose position `keep` accepts.
    pub fn retain_function_results(&mut self, function: Op, keep: impl Fn(usize) -> bool) {
        let Some(terminator) = self.function_return(function) else { return };
        let attrs = self.all_port_attrs(function, "res_attrs", self.operands(terminator).len());
        self.store_port_attrs(function, "res_attrs", retained(&attrs, &keep));
        self.retain_operands(terminator, keep);
        self.sync_signature(function);
    }

    pub fn arg_attrs(&self, function: Op, index: usize) -> &Attrs {
        self.port_attrs(function, "arg_attrs", index)
    }

    pub fn result_attrs(&self, function: Op, index: usize) -> &Attrs {
        self.port_attrs(function, "res_attrs", index)
    }

    pub fn set_arg_attrs(&mut self, function: Op, index: usize, attrs: Attrs) {
        self.set_port_attrs(function, "arg_attrs", self.signature(function).0.len(), index, attrs);
    }

    pub fn set_result_attrs(&mut self, function: Op, index: usize, attrs: Attrs) {
        self.set_port_attrs(function, "res_attrs", self.signature(function).1.len(), index, attrs);
    }

    fn port_attrs(&self, function: Op, list: &str, index: usize) -> &Attrs {
        let entry = self.attrs(function).get(list).and_then(|list| list.as_array()?.get(index));
        entry.and_then(Attr::as_dict).unwrap_or(&NO_ATTRS)
    }

    fn all_port_attrs(&self, function: Op, list: &str, count: usize) -> Vec<Attr> {
        let stored = self.attrs(function).get(list).and_then(Attr::as_array);
        let mut all = stored.unwrap_or_default().to_vec();
        all.resize(count, Attrs::new().into());
        all
    }

    fn set_port_attrs(
        &mut self,
        function: Op,
        list: &'static str,
        count: usize,
        index: usize,
        attrs: Attrs,
    ) {
        let mut all = self.all_port_attrs(function, list, count.max(index + 1));
        all[index] = attrs.into();
        self.store_port_attrs(function, list, all);
    }

    fn store_port_attrs(&mut self, function: Op, list: &'static str, all: Vec<Attr>) {
        if all.iter().filter_map(Attr::as_dict).all(Attrs::is_empty) {
            self.remove_attr(function, list);
        } else {
            self.set_attr(function, list, all);
        }
    }
}
