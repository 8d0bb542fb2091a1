//! Types that flow through the computations which an XLA program hands to its host.

use tfmill_ir::{Builder, Op, Type};
use tfmill_text::{ParseOptions, parse};

use super::{Inference, infer_shapes, refined};

impl Inference<'_> {
    /// The computation is a module of its own, kept as text.
    pub(super) fn visit_host_module(&mut self, op: Op) {
        for (result, ty) in
            self.ir.results(op).to_vec().into_iter().zip(self.host_results(op).unwrap_or_default())
        {
            self.refine(result, ty);
        }
    }

    fn host_results(&self, op: Op) -> Option<Vec<Type>> {
        let options =
            ParseOptions { file: "host_mlir_module", lines_before: 0, allow_unregistered: true };
        let mut host = parse(
            self.ir.str_attr(op, "host_mlir_module")?.as_bytes(),
            self.ir.dialects(),
            options,
        )
        .ok()?;
        let module = host.module();
        let function = host.lookup(module, "host_func")?;
        for (arg, ty) in
            host.function_args(function).to_vec().into_iter().zip(self.ir.operand_types(op))
        {
            host.set_type(arg, refined(host.ty(arg), ty));
        }
        infer_shapes(&mut host, module);
        Some(host.types(host.returned(function)))
    }

    /// The computation is a function that receives the operands and returns the results.
    pub(super) fn visit_host_function(&mut self, op: Op) {
        let function = self.ir.resolve(op, "shape_inference_graph");
        let Some(function) = function.filter(|&function| self.all_callers(function) == [op]) else {
            return;
        };
        let receivers = self.ir.find_all(function, "tf._XlaRecvAtHost");
        let receiver = receivers
            .into_iter()
            .find(|&receiver| self.ir.attr(receiver, "key") == self.ir.attr(op, "send_key"));
        let received =
            receiver.map(|receiver| self.ir.results(receiver).to_vec()).unwrap_or_default();
        let transfers: Vec<_> = self.ir.operands(op).iter().copied().zip(received).collect();
        // XLA infers the shapes of this function again, and then needs to see the constants.
        if let Some(body) = self.ir.body(function) {
            let mut builder = Builder::at_start(self.ir, body);
            for &(sent, received) in &transfers {
                if let Some(value) =
                    builder.constant_attr(sent).filter(|_| builder.is_used(received)).cloned()
                {
                    let constant = builder.constant_in("tf", value);
                    builder.replace_uses(received, constant);
                }
            }
        }
        self.enter(function, |this, _| {
            transfers.into_iter().for_each(|(sent, received)| this.forward(sent, received))
        });
        self.merge_results(op, &[self.returned(function)]);
    }
}
