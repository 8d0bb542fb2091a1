//! Reads MLIR text. There is no separate lexer: each method skips blanks and reads what it expects.

mod attrs;
mod dense;
mod locations;
mod ops;
mod recovery;
mod scan;
mod types;
mod values;

pub use ops::Argument;
pub use values::ValueRef;

use rustc_hash::FxHashMap;
use tfmill_ir::{Attr, Diagnostic, Dialect, Ir, Loc, Name, Op, Position, Result, Type, intern};

#[derive(Clone, Copy, Default)]
pub struct ParseOptions<'a> {
    /// The name in locations.
    pub file: &'a str,
    /// How many lines of the file come before this text.
    pub lines_before: u32,
    /// Accept ops, types and attributes of dialects that the module does not have.
    pub allow_unregistered: bool,
}

pub struct Parser<'a> {
    pub ir: &'a mut Ir,
    text: &'a [u8],
    at: usize,
    file: Name,
    line_starts: Vec<usize>,
    options: ParseOptions<'a>,
    depth: usize,
    errors: Vec<Diagnostic>,
    names: values::Names<'a>,
    type_aliases: FxHashMap<&'a str, Type>,
    attr_aliases: FxHashMap<&'a str, Attr>,
    loc_aliases: FxHashMap<&'a str, Loc>,
    /// Ops whose location is an alias that is defined further down.
    late_locs: Vec<(Op, &'a str, usize)>,
    /// The location of the op being read.
    op_loc: Loc,
}

/// Reads a module, without verifying it. Ops at the top level get an implicit module around them.
pub fn parse(
    text: &[u8],
    dialects: &'static [&'static Dialect],
    options: ParseOptions,
) -> Result<Ir, Vec<Diagnostic>> {
    let mut ir = Ir::new(dialects);
    let mut parser = Parser::new(&mut ir, text, options);
    if let Err(error) = parser.top_level() {
        parser.errors.push(error);
    }
    let errors = parser.errors;
    if !errors.is_empty() {
        return Err(errors);
    }
    let top: Vec<Op> = ir.children(ir.module()).collect();
    if let [module] = top[..]
        && ir.is(module, "builtin.module")
    {
        ir.set_module(module);
    }
    Ok(ir)
}

/// Reads text that is one type.
pub fn parse_type(text: &str) -> Result<Type> {
    parse_fragment(text, |parser| parser.ty())
}

/// Reads text that is one attribute.
pub fn parse_attr(text: &str) -> Result<Attr> {
    parse_fragment(text, |parser| parser.attr())
}

fn parse_fragment<T>(text: &str, read: fn(&mut Parser) -> Result<T>) -> Result<T> {
    let mut ir = Ir::new(&[]);
    let options = ParseOptions { file: "-", lines_before: 0, allow_unregistered: true };
    let mut parser = Parser::new(&mut ir, text.as_bytes(), options);
    let value = read(&mut parser)?;
    if parser.peek().is_some() { Err(parser.expected("the end")) } else { Ok(value) }
}

impl<'a> Parser<'a> {
    fn new(ir: &'a mut Ir, text: &'a [u8], options: ParseOptions<'a>) -> Parser<'a> {
        let breaks = text.iter().enumerate().filter(|(_, byte)| **byte == b'\n');
        Parser {
            names: values::Names::new(ir),
            ir,
            text,
            at: if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 },
            file: intern(options.file),
            line_starts: [0].into_iter().chain(breaks.map(|(index, _)| index + 1)).collect(),
            options,
            depth: 0,
            errors: Vec::new(),
            type_aliases: FxHashMap::default(),
            attr_aliases: FxHashMap::default(),
            loc_aliases: FxHashMap::default(),
            late_locs: Vec::new(),
            op_loc: Loc::Unknown,
        }
    }

    fn top_level(&mut self) -> Result {
        let module = self.ir.module();
        self.ir.set_loc(module, Loc::File { file: self.file, line: 0, column: 0 });
        let body = self.ir.body(module).ok_or("the module has no body")?;
        while let Some(next) = self.peek() {
            match next {
                b'#' | b'!' => self.alias_definition()?,
                b'{' if self.eat("{-#") => self.skip_past("#-}")?,
                b'}' | b'^' if !self.errors.is_empty() => break,
                b'}' | b'^' => return Err(self.expected("an op")),
                _ => self.statement(Position::End(body)),
            }
        }
        self.check_all_defined(0)?;
        self.resolve_late_locs()
    }

    fn alias_definition(&mut self) -> Result {
        let is_type = self.eat("!");
        self.eat("#");
        let name = self.suffix_id()?;
        self.expect("=")?;
        if is_type {
            let ty = self.ty()?;
            self.type_aliases.insert(name, ty);
        } else if let Some(loc) = self.optional_loc()? {
            self.loc_aliases.insert(name, loc);
        } else {
            let attr = self.attr()?;
            self.attr_aliases.insert(name, attr);
        }
        Ok(())
    }
}
