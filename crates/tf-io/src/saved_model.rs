//! Imports a SavedModel: a function for each signature, and initializers.
//!
//! Variables stay `VarHandleOp`s, and get their checkpoint values from constants in the
//! `restore_op` initializer. Assets are bound inputs.

mod checkpoint;
mod duplicates;
mod objects;
mod restore;
mod signatures;

use std::path::{Component, Path};

use rustc_hash::FxHashMap;

use tfmill_ir::{Attr, Attrs, Ir, Loc, Name, Op, OpState, Type};
use tfmill_tf::data_type::{is_ref, is_resource};
use tfmill_tf::saved_model::{BOUND_INPUT, EXPORTED_NAMES, INITIALIZER_TYPE, SEMANTICS};
use tfmill_tf_files::proto::{AssetFile, Collection, GraphDef, MetaGraph, SavedModel, Value};
use tfmill_tf_files::{Message, bail};

use checkpoint::Checkpoint;

use crate::frozen::unfed_placeholders;
use crate::import::{Body, Endpoint, Graph, Importer, Style};
use crate::names::{list, split_tensor};
use crate::{Imported, Result};
use tfmill_input::{Selection, links};

const INIT_OP_SIGNATURE: &str = "__saved_model_init_op";

/// What a SavedModel is taken to export.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View {
    Signatures,
    /// The functions and variables of TensorFlow 2's object graph.
    Objects,
}

struct Loader<'a> {
    importer: Importer<'a>,
    graph: &'a Graph<'a>,
    /// The file that holds the graph.
    main: &'a Path,
    checkpoint: Checkpoint,
    assets: Vec<Asset>,
    /// One op for each node that has been imported and gives a handle or a reference.
    sources: FxHashMap<usize, Op>,
    initializers: Vec<Attr>,
}

struct Asset {
    /// The tensor that is fed the file's path.
    tensor: Endpoint,
    filename: String,
    /// Set once a function uses it.
    symbol: Option<Name>,
}

pub(crate) fn import(
    ir: &mut Ir,
    model: &SavedModel,
    main: &Path,
    selection: &Selection,
    view: View,
    style: Style,
) -> Result<Imported> {
    let meta = meta_graph(model, selection.tags)?;
    let mut proto = GraphDef::decode(meta.graph.clone())?;
    if !meta.object_graph.is_empty() {
        name_variables_after_nodes(&mut proto);
    }
    let graph = Graph::new(&proto.nodes)?;
    ir.set_attr(ir.module(), SEMANTICS, Attr::Unit);
    let mut importer = Importer::new(ir, &proto, style);
    importer.names_resources = true;
    importer.trusts_noted_shapes = true;
    importer.op_list = meta.info.ops.clone();
    let mut assets = Vec::new();
    for file in asset_files(meta)? {
        let tensor = importer.endpoint(&graph, &file.tensor.name)?;
        assets.push(Asset { tensor, filename: file.filename, symbol: None });
    }
    let (sources, initializers) = Default::default();
    let checkpoint = Checkpoint::new(main);
    let mut loader =
        Loader { importer, graph: &graph, main, checkpoint, assets, sources, initializers };

    if view == View::Objects {
        loader.import_objects(meta, selection.signatures)?;
        return Ok(Imported { notes: Vec::new(), checksums: loader.checkpoint.into_checksums() });
    }
    let entries = loader.import_signatures(meta, selection)?;
    loader.import_init_op(meta)?;
    loader.importer.import_callees()?;
    loader.import_restore_op(meta)?;
    let checksums = loader.checkpoint.into_checksums();
    if !loader.initializers.is_empty() {
        let state = OpState::new("tf_saved_model.session_initializer");
        let op = loader
            .importer
            .ir
            .create(state.attr("initializers", loader.initializers), Loc::Unknown);
        loader.importer.append(op);
    }
    if selection.signatures.is_empty() && style == Style::Lean {
        duplicates::drop_copies_of_default(ir, &entries);
    }
    Ok(Imported { notes: Vec::new(), checksums })
}

/// The graph with exactly these tags. With none, the one for serving, or else the only one.
fn meta_graph<'a>(model: &'a SavedModel, tags: &[String]) -> Result<&'a MetaGraph> {
    let serve = ["serve".to_string()];
    let wanted = if tags.is_empty() { &serve } else { tags };
    let includes = |all: &[String], some: &[String]| some.iter().all(|tag| all.contains(tag));
    let matches =
        |meta: &&MetaGraph| includes(&meta.info.tags, wanted) && includes(wanted, &meta.info.tags);
    match (model.meta_graphs.iter().find(matches), &model.meta_graphs[..]) {
        (Some(meta), _) => Ok(meta),
        (None, [only]) if tags.is_empty() => Ok(only),
        (None, []) => bail!("it holds no graph"),
        (None, all) => {
            let sets: Vec<_> = all.iter().map(|meta| meta.info.tags.join(",")).collect();
            let sets = list(sets.iter().map(|tags| &**tags));
            bail!("no graph has the tags '{}': give --tags one of {sets}", wanted.join(","))
        }
    }
}

/// In TensorFlow 2 each handle node is a variable of its own, whatever its name.
fn name_variables_after_nodes(proto: &mut GraphDef) {
    for node in proto.nodes.iter_mut().filter(|node| node.op == "VarHandleOp") {
        for attr in node.attrs.iter_mut().filter(|attr| attr.key == "shared_name") {
            attr.value.value = Some(Value::String(node.name.clone().into()));
        }
    }
}

fn collection(meta: &MetaGraph, key: &str) -> Result<Collection> {
    let entry = meta.collections.iter().find(|entry| entry.key == key);
    Ok(Collection::decode(entry.map(|entry| entry.value.clone()).unwrap_or_default())?)
}

fn asset_files(meta: &MetaGraph) -> Result<Vec<AssetFile>> {
    if !meta.assets.is_empty() {
        return Ok(meta.assets.clone());
    }
    let items = collection(meta, "saved_model_assets")?.messages.items;
    items.into_iter().map(|item| Ok(AssetFile::decode(item.encoded)?)).collect()
}

fn init_op(meta: &MetaGraph) -> Result<Option<String>> {
    let signature = meta.signatures.iter().find(|signature| signature.key == INIT_OP_SIGNATURE);
    if let Some(output) = signature.and_then(|signature| signature.value.outputs.first()) {
        return Ok(Some(output.value.name.clone()));
    }
    let main_op = collection(meta, "saved_model_main_op")?.nodes.names.pop();
    Ok(main_op.or(collection(meta, "legacy_init_op")?.nodes.names.pop()))
}

impl Loader<'_> {
    fn import_init_op(&mut self, meta: &MetaGraph) -> Result<()> {
        let Some(name) = init_op(meta)? else { return Ok(()) };
        let node = self.graph.require(split_tensor(&name).0)?;
        if self.graph.nodes[node].op == "NoOp" && self.graph.nodes[node].inputs.is_empty() {
            return Ok(());
        }
        let function = self.add_initializer("init_op");
        self.import_exported(function, Body { targets: vec![node], ..Body::default() })
            .map_err(|error| error.within("the initializer"))
    }

    /// An empty initializer, to run before those that exist.
    fn add_initializer(&mut self, kind: &str) -> Op {
        let symbol = self.importer.fresh_symbol(&format!("__tf_saved_model_{kind}"));
        let function = self.importer.add_function(symbol, true);
        self.importer.ir.set_attr(function, EXPORTED_NAMES, vec![symbol]);
        self.importer.ir.set_attr(function, INITIALIZER_TYPE, kind);
        self.initializers.insert(0, Attr::Symbol(symbol));
        function
    }

    /// Fills `function`, and binds the assets that it needs to further arguments.
    fn import_exported(&mut self, function: Op, mut body: Body) -> Result<()> {
        let first_asset = self.importer.ir.function_args(function).len();
        for asset in &self.assets {
            let path = self.importer.add_argument(function, Type::tensor(&[], Type::string()))?;
            body.feeds.entry(asset.tensor).or_insert(path);
        }
        body.prunes = true;
        let built = self.importer.import_body(function, self.graph, &body)?;
        if let Some(unfed) = unfed_placeholders(self.graph, &built) {
            bail!("it needs placeholders that it does not feed: {unfed}");
        }
        for (node, op) in built.into_iter().enumerate() {
            let is_state = |ty| is_resource(ty) || is_ref(ty);
            if let Some(op) =
                op.filter(|&op| self.importer.ir.result_type(op).is_some_and(is_state))
            {
                self.sources.entry(node).or_insert(op);
            }
        }

        let args = self.importer.ir.function_args(function);
        let is_used: Vec<_> = args.iter().map(|&arg| self.importer.ir.is_used(arg)).collect();
        for index in (first_asset..is_used.len()).filter(|&index| is_used[index]) {
            let symbol = Attr::Symbol(self.declare_asset(index - first_asset)?);
            self.importer.ir.set_arg_attrs(function, index, Attrs::new().with(BOUND_INPUT, symbol));
        }
        self.importer
            .ir
            .retain_function_args(function, |index| index < first_asset || is_used[index]);
        Ok(())
    }

    fn declare_asset(&mut self, index: usize) -> Result<Name> {
        let Asset { filename, symbol, .. } = &mut self.assets[index];
        if let Some(symbol) = symbol {
            return Ok(symbol);
        }
        // The file may be embedded in the output, so it must not be just any on this machine.
        if !Path::new(filename).components().all(|part| matches!(part, Component::Normal(_))) {
            bail!("the asset '{filename}' lies outside the model's folder");
        }
        let relative = format!("assets/{filename}");
        let path = links::folder_of(self.main).join(&relative);
        if !path.exists() {
            bail!("the asset {} is missing", path.display());
        }
        links::check(self.main, &path)?;
        let name = self.importer.fresh_symbol(&format!("__tf_saved_model_asset{index}"));
        let state =
            OpState::new("tf_saved_model.asset").attr("sym_name", name).attr("filename", relative);
        let op = self.importer.ir.create(state, Loc::Unknown);
        self.importer.append(op);
        Ok(symbol.insert(name))
    }
}
