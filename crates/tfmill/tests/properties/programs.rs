//! Random `tf` programs with arithmetic, variables, lists, calls and control flow.

const MATRIX: &str = "tensor<2x2xf32>";
const HANDLE: &str = "tensor<!tf_type.resource<tensor<2x2xf32>>>";
const LIST: &str = "tensor<!tf_type.variant<tensor<2xf32>>>";

pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) | 1)
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 11) as usize % bound
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

pub fn program(seed: u64) -> String {
    let mut writer = Writer { random: Random::new(seed), functions: Vec::new(), names: 0 };
    let mut scope = Scope::new("%x", "%handle");
    let open = format!(r#"%handle = "tf.VarHandleOp"() {{shared_name = "v"}} : () -> {HANDLE}"#);
    let result = writer.fill(&mut scope, 10, 2);
    format!(
        "func.func @main(%x: {MATRIX}) -> {MATRIX} {{\n{open}\n{}return {result} : {MATRIX}\n}}\n{}",
        scope.text,
        writer.functions.concat()
    )
}

/// A block that is being written, and what it can use.
struct Scope {
    text: String,
    matrices: Vec<String>,
    handle: String,
}

impl Scope {
    fn new(matrix: &str, handle: &str) -> Scope {
        Scope { text: String::new(), matrices: vec![matrix.into()], handle: handle.into() }
    }
}

struct Writer {
    random: Random,
    functions: Vec<String>,
    names: usize,
}

impl Writer {
    fn name(&mut self, sigil: char) -> String {
        self.names += 1;
        format!("{sigil}n{}", self.names)
    }

    fn emit(&mut self, scope: &mut Scope, op: &str) -> String {
        let name = self.name('%');
        scope.text += &format!("{name} = {op}\n");
        name
    }

    fn constant(&mut self, scope: &mut Scope, value: &str, ty: &str) -> String {
        self.emit(scope, &format!(r#""tf.Const"() {{value = dense<{value}> : {ty}}} : () -> {ty}"#))
    }

    /// Adds statements, and returns the last matrix.
    fn fill(&mut self, scope: &mut Scope, count: usize, depth: usize) -> String {
        for _ in 0..count {
            let nests = depth > 0 && self.random.below(3) == 0;
            let op = if nests { self.nesting_op(scope, depth - 1) } else { self.plain_op(scope) };
            let matrix = self.emit(scope, &op);
            scope.matrices.push(matrix);
        }
        scope.matrices.last().unwrap().clone()
    }

    fn plain_op(&mut self, scope: &mut Scope) -> String {
        let [x, y] = [(); 2].map(|()| self.random.pick(&scope.matrices));
        let handle = scope.handle.clone();
        match self.random.below(7) {
            0 => {
                let op =
                    self.random.pick(&["Neg", "Relu", "Identity", "Tanh", "Square", "Softmax"]);
                format!(r#""tf.{op}"({x}) : ({MATRIX}) -> {MATRIX}"#)
            }
            1 | 2 => {
                let op = self.random.pick(&[
                    "AddV2",
                    "Sub",
                    "Mul",
                    "RealDiv",
                    "MatMul",
                    "BatchMatMulV2",
                ]);
                format!(r#""tf.{op}"({x}, {y}) : ({MATRIX}, {MATRIX}) -> {MATRIX}"#)
            }
            3 => {
                let value =
                    self.random.pick(&["0.0", "1.0", "[[0.1, -2.5], [3.0e-9, 0x7F800000]]"]);
                format!(r#""tf.Const"() {{value = dense<{value}> : {MATRIX}}} : () -> {MATRIX}"#)
            }
            4 => {
                let (op, ints) =
                    self.random.pick(&[("Transpose", "[1, 0]"), ("Reshape", "[-1, 2]")]);
                let ints = self.constant(scope, ints, "tensor<2xi32>");
                format!(r#""tf.{op}"({x}, {ints}) : ({MATRIX}, tensor<2xi32>) -> {MATRIX}"#)
            }
            5 => {
                let op = self.random.pick(&["AssignVariableOp", "AssignAddVariableOp"]);
                scope.text += &format!("\"tf.{op}\"({handle}, {x}) : ({HANDLE}, {MATRIX}) -> ()\n");
                format!(r#""tf.ReadVariableOp"({handle}) : ({HANDLE}) -> {MATRIX}"#)
            }
            _ => {
                let shape = self.constant(scope, "2", "tensor<1xi32>");
                let make = format!(r#""tf.TensorListFromTensor"({x}, {shape})"#);
                let list =
                    self.emit(scope, &format!("{make} : ({MATRIX}, tensor<1xi32>) -> {LIST}"));
                format!(
                    r#""tf.TensorListStack"({list}, {shape}) : ({LIST}, tensor<1xi32>) -> {MATRIX}"#
                )
            }
        }
    }

    fn predicate(&mut self, scope: &mut Scope) -> String {
        let x = self.random.pick(&scope.matrices);
        let norm = self.emit(scope, &format!(r#""tf.L2Loss"({x}) : ({MATRIX}) -> tensor<f32>"#));
        self.emit(scope, &format!(r#""tf.IsFinite"({norm}) : (tensor<f32>) -> tensor<i1>"#))
    }

    /// A function of a matrix and a handle. `end` gives what it returns, and the types of that.
    fn function(
        &mut self,
        depth: usize,
        end: fn(&mut Writer, &mut Scope) -> [String; 2],
    ) -> String {
        let (name, mut scope) = (self.name('@'), Scope::new("%x", "%handle"));
        self.fill(&mut scope, 2, depth);
        let [values, types] = end(self, &mut scope);
        self.functions.push(format!(
            "func.func private {name}(%x: {MATRIX}, %handle: {HANDLE}) -> ({types}) {{\n{}return {values} : {types}\n}}\n",
            scope.text
        ));
        name
    }

    fn callee(&mut self, depth: usize) -> String {
        self.function(depth, |_, scope| [scope.matrices.pop().unwrap(), MATRIX.into()])
    }

    fn region(&mut self, outer: &Scope, depth: usize, terminator: &str) -> String {
        let mut scope = Scope::new(&self.random.pick(&outer.matrices), &outer.handle);
        let result = self.fill(&mut scope, 2, depth);
        format!("{{\n{}\"{terminator}\"({result}) : ({MATRIX}) -> ()\n}}", scope.text)
    }

    fn nesting_op(&mut self, scope: &mut Scope, depth: usize) -> String {
        let inputs = format!("{}, {}", self.random.pick(&scope.matrices), scope.handle);
        let types = format!("{MATRIX}, {HANDLE}");
        match self.random.below(5) {
            0 => format!("func.call {}({inputs}) : ({types}) -> {MATRIX}", self.callee(depth)),
            1 => {
                let (predicate, then) = (self.predicate(scope), self.callee(depth));
                let otherwise =
                    if self.random.below(3) == 0 { then.clone() } else { self.callee(depth) };
                let attrs = format!(
                    "then_branch = {then}, else_branch = {otherwise}, is_stateless = false"
                );
                format!(
                    r#""tf.If"({predicate}, {inputs}) {{{attrs}}} : (tensor<i1>, {types}) -> {MATRIX}"#
                )
            }
            2 => {
                let predicate = self.predicate(scope);
                let regions = [(); 2].map(|()| self.region(scope, depth, "tf.Yield")).join(", ");
                format!(
                    r#""tf.IfRegion"({predicate}) ({regions}) {{is_stateless = false}} : (tensor<i1>) -> {MATRIX}"#
                )
            }
            3 => {
                let region = self.region(scope, depth, "tf_device.return");
                format!(r#""tf_device.cluster"() ({region}) : () -> {MATRIX}"#)
            }
            _ => {
                let cond = self
                    .function(0, |writer, scope| [writer.predicate(scope), "tensor<i1>".into()]);
                let body = self.function(depth, |_, scope| {
                    [
                        format!("{}, %handle", scope.matrices.pop().unwrap()),
                        format!("{MATRIX}, {HANDLE}"),
                    ]
                });
                let (name, attrs) =
                    (self.name('%'), format!("cond = {cond}, body = {body}, is_stateless = false"));
                scope.text += &format!(
                    "{name}:2 = \"tf.While\"({inputs}) {{{attrs}}} : ({types}) -> ({types})\n"
                );
                format!(r#""tf.Identity"({name}#0) : ({MATRIX}) -> {MATRIX}"#)
            }
        }
    }
}
