//! Builds a module from the tokens of a program.

use crate::{Module, registry};
use std::collections::BTreeMap;
use tfmill_ir::{
    Attr, Block, Builder, DType, DYNAMIC, Ir, Op, OpState, Query, Result, Scalar, Tensor, Type,
    Value, bail, ensure, intern,
};
use tfmill_text::{parse_attr, parse_type};

#[derive(Clone)]
pub struct Program {
    pub module: Module,
    pub main: Op,
    pub inputs: Vec<Input>,
}

impl Program {
    pub fn verify(&self) -> Result {
        let ir = &self.module.ir;
        let fault = tfmill_ir::verify(ir, ir.module()).into_iter().next();
        fault.map_or(Ok(()), |fault| Err(fault.to_string().into()))
    }

    pub fn without_dead_ops(mut self) -> Program {
        tfmill_rewrite::erase_dead_ops(&mut self.module.ir, self.main);
        self
    }
}

#[derive(Clone)]
pub enum Input {
    Given(Tensor),
    Seeded { ty: Type, is_positive: bool },
}

impl Input {
    /// Integers have one digit and are not zero, so that they can divide. An open size is 2.
    pub fn values(&self, seed: u64, reach: f64) -> Tensor {
        let (ty, is_positive) = match *self {
            Input::Given(ref tensor) => return tensor.clone(),
            Input::Seeded { ty, is_positive } => (ty, is_positive || ty.is_unsigned()),
        };
        let mut state = (seed + reach.to_bits() % 1009).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mut random = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let unit = (state >> 11) as f64 / (1u64 << 53) as f64;
            if is_positive { unit } else { 2.0 * unit - 1.0 }
        };
        let dtype = ty.dtype().filter(|_| ty.quant().is_none()).unwrap_or(DType::F32);
        let sizes = ty.shape().unwrap_or_default().iter();
        let shape: Vec<usize> = sizes.map(|&size| size.try_into().unwrap_or(2)).collect();
        let element = &mut |_| {
            let number = random();
            Ok(match dtype {
                DType::Bool => Scalar::Bool(number > 0.0),
                _ if dtype.is_int() => Scalar::Int((8.0 * number + number.signum()) as i64),
                _ if dtype.is_complex() => Scalar::Complex(reach * number, reach * random()),
                _ => Scalar::Float(reach * number),
            })
        };
        Tensor::from_fn(dtype, &shape, element).expect("the input is small")
    }
}

/// What a `tfl` op gets for an attribute that it needs and is not given.
const DEFAULTS: &[(&str, &str)] = &[
    ("align_corners", "false"),
    ("begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask", "0 : i32"),
    ("depth_multiplier stride_d stride_h stride_w", "1 : i32"),
    ("fused_activation_function", "\"NONE\""),
    ("keep_dims keep_num_dims", "false"),
    ("padding", "\"VALID\""),
    ("weights_format", "\"DEFAULT\""),
];

pub fn build(tokens: &[String]) -> Result<Program> {
    let mut ir = Ir::new(registry::DIALECTS);
    let (main, block) = new_function(&mut ir, "main", &[]);
    ir.set_public(main, true);
    let mut parser =
        Parser { rest: tokens, ir, main, block, names: BTreeMap::new(), inputs: Vec::new() };
    parser.body(block, "func.return")?;
    ensure!(parser.rest.is_empty(), "cannot read on from `{}`", parser.rest.join(" "));
    parser.ir.sync_signature(main);
    let program = Program { module: Module { ir: parser.ir }, main, inputs: parser.inputs };
    program.verify()?;
    Ok(program)
}

fn new_function(ir: &mut Ir, name: &str, inputs: &[Type]) -> (Op, Block) {
    let module = ir.module();
    let function = ir.new_function(name, inputs, &[], ir.loc(module).clone());
    ir.add_symbol(module, function);
    (function, ir.body(function).expect("a new function has a body"))
}

struct Parser<'a> {
    rest: &'a [String],
    ir: Ir,
    main: Op,
    block: Block,
    names: BTreeMap<&'a str, Vec<Value>>,
    inputs: Vec<Input>,
}

/// The text of a token between `quote`s.
fn quoted(token: &str, quote: char) -> Option<&str> {
    token.strip_prefix(quote)?.strip_suffix(quote)
}

fn element_type(word: &str) -> Option<Type> {
    match word {
        "f" | "p" | "w" => Some(Type::F32),
        "i" => Some(Type::I32),
        "b" => Some(Type::BOOL),
        "c" => Some(Type::C64),
        _ => parse_type(quoted(word, '`').unwrap_or(word)).ok(),
    }
}

fn scalar(token: &str) -> Option<Scalar> {
    let text = quoted(token, '"').map(|text| Scalar::String(text.to_string().into()));
    text.or(token.parse().ok().map(Scalar::Bool))
        .or(token.parse().ok().map(Scalar::Int))
        .or(token.parse().ok().map(Scalar::Float))
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> &'a str {
        self.rest.get(ahead).map_or("", String::as_str)
    }

    fn next(&mut self) -> &'a str {
        self.rest.split_off_first().map_or("", String::as_str)
    }

    fn take(&mut self, token: &str) -> bool {
        self.peek(0) == token && self.next() == token
    }

    fn expect(&mut self, token: &str) -> Result {
        ensure!(self.take(token), "lacks `{token}` before `{}`", self.rest.join(" "));
        Ok(())
    }

    /// Items with commas between them, and then `end`.
    fn list<T>(
        &mut self,
        end: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(end) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn builder(&mut self) -> Builder<'_> {
        Builder::at_end(&mut self.ir, self.block)
    }

    fn body(&mut self, block: Block, terminator: &'static str) -> Result {
        let outer = std::mem::replace(&mut self.block, block);
        let results = if self.peek(0) == "}" { Vec::new() } else { self.statements()? };
        self.builder().build(OpState::of(terminator, &results).results(&[]));
        self.block = outer;
        Ok(())
    }

    fn statements(&mut self) -> Result<Vec<Value>> {
        loop {
            let commas = (0..).take_while(|at| self.peek(2 * at + 1) == ",").count();
            let is_named = self.peek(2 * commas + 1) == "=";
            let names = if is_named { self.list("=", |it| Ok(it.next()))? } else { Vec::new() };
            let mut values = self.expression()?;
            while self.take(",") {
                values.extend(self.expression()?);
            }
            match names[..] {
                [name] => _ = self.names.insert(name, values.clone()),
                _ => self.names.extend(names.into_iter().zip(values.iter().map(|&it| vec![it]))),
            }
            if !self.take(";") {
                return Ok(values);
            }
        }
    }

    fn expression(&mut self) -> Result<Vec<Value>> {
        let value = match (self.peek(0), self.peek(1)) {
            ("(", _) => {
                self.next();
                let values = self.statements()?;
                return self.expect(")").map(|()| values);
            }
            ("none", _) => {
                self.next();
                self.builder().constant_in("tfl", Attr::Unit)
            }
            ("input", "(") => {
                self.rest = &self.rest[2..];
                let tensor = self.literal()?;
                self.expect(")")?;
                self.input(Type::of(&tensor), Input::Given(tensor))
            }
            _ if self.is_literal() => {
                let tensor = self.literal()?;
                self.builder().constant_in("tf", tensor)
            }
            ("w", "[") => {
                let seeded = Input::Seeded { ty: self.ty()?, is_positive: false };
                let weights = seeded.values(self.ir.op_capacity() as u64, 1.0);
                self.builder().constant_in("tf", weights)
            }
            (word, "[") => {
                let ty = self.ty()?;
                self.input(ty, Input::Seeded { ty, is_positive: word == "p" })
            }
            (_, "(") => return self.op(),
            _ => {
                let name = self.next();
                return Ok(self.names.get(name).ok_or(format!("`{name}` names nothing"))?.clone());
            }
        };
        Ok(vec![value])
    }

    fn input(&mut self, ty: Type, input: Input) -> Value {
        self.inputs.push(input);
        let body = self.ir.body(self.main).expect("the function has a body");
        self.ir.add_arg(body, ty)
    }

    fn is_literal(&self) -> bool {
        let first = self.peek(0);
        first == "["
            || scalar(first).is_some()
            || self.peek(1) == "(" && element_type(first).is_some()
    }

    fn literal(&mut self) -> Result<Tensor> {
        let mut stated = None;
        if self.peek(1) == "(" {
            stated = element_type(self.next()).and_then(Type::dtype);
            self.next();
        }
        let (shape, scalars) = self.nested()?;
        if stated.is_some() {
            self.expect(")")?;
        }
        let dtype = stated.unwrap_or(match scalars.first() {
            _ if scalars.iter().any(|it| matches!(it, Scalar::Float(_))) => DType::F32,
            Some(Scalar::Bool(_)) => DType::Bool,
            Some(Scalar::String(_)) => DType::String,
            _ => DType::I32,
        });
        let scalars: Vec<_> = scalars.iter().map(|it| it.cast(dtype)).collect();
        Ok(Tensor::from_scalars(dtype, &shape, &scalars).map_err(|error| error.to_string())?)
    }

    fn nested(&mut self) -> Result<(Vec<usize>, Vec<Scalar>)> {
        if !self.take("[") {
            let token = self.next();
            return Ok((Vec::new(), vec![scalar(token).ok_or(format!("`{token}` is no number"))?]));
        }
        let (shapes, rows): (Vec<_>, Vec<_>) = self.list("]", Self::nested)?.into_iter().unzip();
        let inner = shapes.into_iter().next().unwrap_or_default();
        Ok(([vec![rows.len()], inner].concat(), rows.concat()))
    }

    /// A tensor type, or what its first word says if no sizes follow.
    fn ty(&mut self) -> Result<Type> {
        let word = self.next();
        let element = element_type(word).ok_or(format!("`{word}` is no type"))?;
        if !self.take("[") {
            return Ok(element);
        }
        let sizes = self.list("]", |it| match it.next() {
            "?" => Ok(DYNAMIC),
            size => Ok(size.parse().map_err(|_| format!("`{size}` is no size"))?),
        })?;
        Ok(Type::tensor(&sizes, element))
    }

    /// What follows `{`, in the block that `make` gives for the arguments' types.
    fn braces<T>(
        &mut self,
        terminator: &'static str,
        make: impl FnOnce(&mut Ir, &[Type]) -> (T, Block),
    ) -> Result<T> {
        let arguments = self.list(":", |it| Ok((it.next(), it.ty()?)))?;
        let (names, types): (Vec<_>, Vec<_>) = arguments.into_iter().unzip();
        let ((owner, block), outer) = (make(&mut self.ir, &types), self.names.clone());
        self.names.extend(names.into_iter().zip(self.ir.args(block).iter().map(|&it| vec![it])));
        self.body(block, terminator)?;
        self.names = outer;
        self.expect("}").map(|()| owner)
    }

    fn attr(&mut self, op: &str) -> Result<Attr> {
        if self.take("{") {
            let function =
                self.braces("func.return", |ir, types| new_function(ir, "inner", types))?;
            self.ir.sync_signature(function);
            return Ok(Attr::Symbol(intern(self.ir.symbol_name(function).unwrap_or_default())));
        }
        if self.take("[") {
            let items = self.list("]", |it| it.attr("tf"))?.into();
            let is_dense = op.contains("hlo.") && op != "stablehlo.custom_call";
            return Ok(if is_dense {
                Attr::DenseArray(Type::I64, items)
            } else {
                Attr::Array(items)
            });
        }
        if self.peek(1) == "(" {
            return Ok(self.literal()?.into());
        }
        let token = self.next();
        Ok(match (scalar(token), quoted(token, '`').or(quoted(token, '"').map(|_| token))) {
            (_, Some(text)) => parse_attr(text)?,
            (Some(Scalar::Bool(flag)), _) => flag.into(),
            (Some(Scalar::Int(number)), _) if op.starts_with("tfl.") => (number as i32).into(),
            (Some(Scalar::Int(number)), _) => number.into(),
            (Some(Scalar::Float(number)), _) => (number as f32).into(),
            _ => bail!("`{token}` is no attribute"),
        })
    }

    fn op(&mut self) -> Result<Vec<Value>> {
        let word = self.next();
        let name = intern(&match word {
            _ if word.starts_with("hlo.") => format!("stable{word}"),
            _ if word.contains('.') => word.into(),
            _ if word.contains(char::is_uppercase) => format!("tf.{word}"),
            _ => format!("tfl.{word}"),
        });
        let terminator = match name.split('.').next() {
            Some("tf") => "tf.Yield",
            Some("tfl") => "tfl.yield",
            Some("tf_device") => "tf_device.return",
            Some("tf_executor") if name.ends_with("graph") => "tf_executor.fetch",
            Some("tf_executor") => "tf_executor.yield",
            _ => "stablehlo.return",
        };
        let mut state = OpState::new(name);
        self.expect("(")?;
        self.list(")", |it| {
            if it.peek(1) == "=" {
                let attr = intern(it.next());
                it.next();
                state.attrs.set(attr, it.attr(name)?);
            } else if it.take("{") {
                state.regions.push(it.braces(terminator, Ir::new_body)?);
            } else {
                state.operands.extend(it.expression()?);
            }
            Ok(())
        })?;
        for attr in self.ir.lookup_def(name).attrs.iter().filter(|_| name.starts_with("tfl.")) {
            let default = DEFAULTS.iter().find(|it| it.0.split(' ').any(|it| it == attr.name));
            if let Some((_, text)) = default.filter(|_| !state.attrs.contains(attr.name)) {
                state.attrs.set(attr.name, parse_attr(text)?);
            }
        }
        let op = self.with_results(state)?;
        if let Some(ty) = self.ir.result_type(op).filter(|_| self.ir.def(op).is_inherent("qtype")) {
            self.ir.set_attr(op, "qtype", ty);
        }
        Ok(self.ir.results(op).to_vec())
    }

    /// Where nothing is stated or inferred, an op gives what its last region does, or is like its
    /// first operand.
    fn with_results(&mut self, mut state: OpState) -> Result<Op> {
        let like = state.operands.first().map(|&first| self.ir.ty(first));
        if self.take("->") {
            let types = if self.take("(") { self.list(")", Self::ty)? } else { vec![self.ty()?] };
            return Ok(match types[..] {
                [element] if !element.is_tensor() && element.dtype().is_some() => {
                    let op = self.builder().build(state.result(Type::unranked(element)));
                    let inferred = Query::new(&self.ir, op).infer();
                    let shape =
                        inferred.and_then(|it| it.first().copied()).or(like).and_then(Type::shape);
                    self.ir.set_type(self.ir.results(op)[0], Type::shaped(shape, element));
                    op
                }
                _ => self.builder().build(state.results(&types)),
            });
        }
        let last = state.regions.last().and_then(|&region| self.ir.entry(region));
        let yielded = last.map(|block| self.ir.types(self.ir.yielded(block)));
        if !state.name.contains("hlo.") {
            state.results = yielded.clone();
        }
        let op = self.builder().build(state);
        let has_results = !self.ir.def(op).results.is_empty() || self.ir.name(op).contains("hlo.");
        if self.ir.results(op).is_empty() && has_results {
            for ty in yielded.unwrap_or(like.into_iter().collect()) {
                self.ir.add_result(op, ty);
            }
        }
        Ok(op)
    }
}
