//! What outlives a call of the model: lookup tables, and the states of stateful recurrent layers.

use std::cell::RefCell;
use std::collections::BTreeMap;

use tfmill_ir::{Attr, Loc, Tensor, Type};
use tfmill_tf::data_type::handle;
use tfmill_tf::expr::{Expr, Graph};
use tfmill_tf::saved_model::INITIALIZER_TYPE;

use crate::{Result, signature};

enum Content {
    Table { keys: Tensor, values: Tensor },
    Zeros(Type),
}

/// What each resource starts with, by its name.
#[derive(Default)]
pub struct State(RefCell<BTreeMap<String, Content>>);

impl State {
    pub fn table<'g>(
        &self,
        graph: Graph<'g>,
        name: &str,
        keys: Tensor,
        values: Tensor,
    ) -> Expr<'g> {
        self.open(graph, name, Content::Table { keys, values })
    }

    /// A variable of a static type, which starts at zero.
    pub fn variable<'g>(&self, graph: Graph<'g>, name: &str, ty: Type) -> Expr<'g> {
        self.open(graph, name, Content::Zeros(ty))
    }

    fn open<'g>(&self, graph: Graph<'g>, name: &str, content: Content) -> Expr<'g> {
        open(graph, name, self.0.borrow_mut().entry(name.into()).or_insert(content))
    }

    pub fn write_initializer(&self, graph: Graph) -> Result<()> {
        // Under any other name it would count as a signature.
        const NAME: &str = "__tf_saved_model_init_op";
        let resources = self.0.take();
        if resources.is_empty() {
            return Ok(());
        }
        let function = graph.function(NAME, &[], |_| -> Result<_> {
            for (name, content) in &resources {
                graph.locate(Loc::named(&**name));
                let handle = open(graph, name, content);
                let fill = match content {
                    Content::Table { keys, values } => {
                        let entries = [keys, values].map(|it| graph.constant(it.clone()));
                        handle.op("tf.LookupTableImportV2", &entries)
                    }
                    Content::Zeros(ty) => {
                        let shape = graph.ints(ty.shape().unwrap_or_default());
                        let zeros = shape.apply("tf.Fill", &[graph.scalar(ty.element(), 0.0)]);
                        handle.op("tf.AssignVariableOp", &[zeros])
                    }
                };
                fill.emit_all(&[]);
            }
            Ok(Vec::new())
        })?;
        graph.edit(|ir| {
            signature::publish(ir, function, NAME);
            ir.set_attr(function, INITIALIZER_TYPE, "init_op");
        });
        let list = graph.op("tf_saved_model.session_initializer", &[]);
        list.attr("initializers", vec![Attr::Symbol(NAME)]).emit_all(&[]);
        Ok(())
    }
}

fn open<'g>(graph: Graph<'g>, name: &str, content: &Content) -> Expr<'g> {
    match content {
        Content::Table { keys, values } => (graph.op("tf.HashTableV2", &[]))
            .attr("shared_name", name)
            .attr("key_dtype", Type::from_dtype(keys.dtype()))
            .attr("value_dtype", Type::from_dtype(values.dtype()))
            .emit_as(Type::tensor(&[], Type::dialect("tf_type.resource", &[]))),
        Content::Zeros(ty) => {
            graph.op("tf.VarHandleOp", &[]).attr("shared_name", name).emit_as(handle(*ty))
        }
    }
}
