//! Types.

use super::Parser;
use super::scan::Number;
use tfmill_ir::{
    DYNAMIC, QuantParams, QuantType, Real, Result, Signedness, Type, TypeKind, intern,
};

/// Builtin types that are carried along without being understood.
const OPAQUE_PREFIXES: [&str; 7] = ["memref", "vector", "f8E", "f6E", "f4E", "tf32", "f80"];

fn scalar_type(word: &str) -> Option<Type> {
    let integer = |prefix, sign| {
        let bits =
            word.strip_prefix(prefix)?.parse().ok().filter(|bits| (1..=128).contains(bits))?;
        Some(Type::new(TypeKind::Int(bits, sign)))
    };
    match word {
        "f16" => Some(Type::F16),
        "bf16" => Some(Type::BF16),
        "f32" => Some(Type::F32),
        "f64" => Some(Type::F64),
        "index" => Some(Type::INDEX),
        "none" => Some(Type::NONE),
        _ => integer("i", Signedness::Signless)
            .or_else(|| integer("ui", Signedness::Unsigned))
            .or_else(|| integer("si", Signedness::Signed)),
    }
}

impl Parser<'_> {
    pub fn ty(&mut self) -> Result<Type> {
        self.nested(|parser| match parser.peek() {
            Some(b'(') => {
                let (inputs, results) = parser.function_type()?;
                Ok(Type::function(&inputs, &results))
            }
            Some(b'!') => parser.dialect_type(),
            _ => parser.builtin_type(),
        })
    }

    /// One or more types with commas between them.
    pub fn types(&mut self) -> Result<Vec<Type>> {
        self.separated(Self::ty)
    }

    /// `: type`
    pub fn colon_type(&mut self) -> Result<Type> {
        self.expect(":")?;
        self.ty()
    }

    /// `(inputs) -> results`
    pub fn function_type(&mut self) -> Result<(Vec<Type>, Vec<Type>)> {
        let inputs = self.delimited("(", ")", Self::ty)?;
        self.expect("->")?;
        let results =
            if self.sees("(") { self.delimited("(", ")", Self::ty)? } else { vec![self.ty()?] };
        Ok((inputs, results))
    }

    fn builtin_type(&mut self) -> Result<Type> {
        let start = self.offset();
        let Some(word) = self.optional_word() else { return Err(self.expected("a type")) };
        match word {
            "tensor" => self.tensor_type(),
            "tuple" => Ok(Type::new(TypeKind::Tuple(self.delimited("<", ">", Self::ty)?.into()))),
            "complex" => match self.delimited("<", ">", Self::ty)?[..] {
                [part] => Ok(Type::new(TypeKind::Complex(part))),
                _ => Err(self.error_at(start, "a complex type has one part type")),
            },
            _ if OPAQUE_PREFIXES.iter().any(|prefix| word.starts_with(prefix)) => {
                self.opaque_type(start)
            }
            _ => scalar_type(word)
                .ok_or_else(|| self.error_at(start, format!("'{word}' is not a type"))),
        }
    }

    fn opaque_type(&mut self, start: usize) -> Result<Type> {
        self.skip_angle_body()?;
        Ok(Type::new(TypeKind::Opaque(intern(self.since(start)))))
    }

    /// `2x?x3` or `*`, and the `x` after it if there is one.
    pub(super) fn shape(&mut self) -> Result<Option<Vec<i64>>> {
        let unranked = self.eat("*");
        let mut sizes = Vec::new();
        loop {
            let start = self.offset();
            if unranked {
            } else if self.eat("?") {
                sizes.push(DYNAMIC);
            } else {
                self.skip_while(|byte| byte.is_ascii_digit());
                if self.at == start {
                    return Ok(Some(sizes));
                }
                let size = self.since(start).parse();
                sizes.push(size.map_err(|_| self.error_at(start, "the size is too large"))?);
            }
            match self.peek() {
                Some(b'x') => self.at += 1,
                Some(b'>') => {}
                _ => return Err(self.expected("'x'")),
            }
            if unranked {
                return Ok(None);
            }
        }
    }

    fn tensor_type(&mut self) -> Result<Type> {
        self.expect("<")?;
        let shape = self.shape()?.map(Into::into);
        let start = self.offset();
        let element = self.ty()?;
        if element.is_tensor() || element.as_function().is_some() || element == Type::NONE {
            return Err(self.error_at(start, format!("a tensor cannot hold {element}")));
        }
        let encoding = if self.eat(",") { Some(intern(&self.attr()?.to_string())) } else { None };
        self.expect(">")?;
        Ok(Type::new(TypeKind::Tensor { shape, element, encoding }))
    }

    fn dialect_type(&mut self) -> Result<Type> {
        let start = self.at;
        self.at += 1;
        let name = self.suffix_id()?;
        let has_body = self.rest().starts_with(b"<");
        if !has_body && !name.contains('.') {
            let alias = self.type_aliases.get(name).copied();
            return alias.ok_or_else(|| self.error_at(start, format!("'!{name}' is not defined")));
        }
        if let "quant.uniform" | "quant.any" = name {
            return self.quant_type(name == "quant.any", start);
        }
        let (prefix, own_name) = name.split_once('.').unwrap_or((name, ""));
        self.check_dialect(prefix, start)?;
        let known = self.ir.dialect(prefix).and_then(|dialect| dialect.types);
        if known.is_some_and(|accepts| !accepts(own_name)) {
            return Err(
                self.error_at(start, format!("the dialect '{prefix}' has no type '{own_name}'"))
            );
        }
        let body = self.at;
        match if has_body { self.delimited("<", ">", Self::ty) } else { Ok(Vec::new()) } {
            Ok(params) if known.is_some() && !params.iter().all(|param| is_subtype(*param)) => {
                Err(self.error_at(
                    body,
                    format!("the subtypes of '!{name}' must be tensors of plain elements"),
                ))
            }
            Ok(params) if params.is_empty() != has_body => Ok(Type::dialect(intern(name), &params)),
            _ if known.is_some() => {
                Err(self.error_at(body, format!("'!{name}' takes a list of types")))
            }
            _ => {
                self.at = body;
                self.opaque_type(start)
            }
        }
    }

    pub(super) fn check_dialect(&mut self, name: &str, offset: usize) -> Result {
        if self.options.allow_unregistered || self.ir.dialect(name).is_some() {
            return Ok(());
        }
        Err(self.error_at(
            offset,
            format!("the dialect '{name}' is unknown; -allow-unregistered-dialect accepts it"),
        ))
    }

    fn quant_type(&mut self, is_any: bool, start: usize) -> Result<Type> {
        self.expect("<")?;
        let storage = self.word()?;
        let signed = !storage.starts_with('u');
        let bits = storage.trim_start_matches(['s', 'u', 'i']).parse().ok();
        let bits = bits.filter(|bits| (1..=64).contains(bits));
        let bits =
            bits.ok_or_else(|| self.error_at(start, format!("cannot store in '{storage}'")))?;
        let full = QuantType::full_range(signed, bits);
        let mut range = full;
        if self.eat("<") {
            range.0 = self.integer()?;
            self.expect(":")?;
            range.1 = self.integer()?;
            self.expect(">")?;
        }
        if range.0 < full.0 || range.1 > full.1 || range.0 >= range.1 {
            return Err(self.error_at(start, format!("the range does not fit in {storage}")));
        }
        let expressed = if is_any && self.sees(">") { None } else { Some(self.colon_type()?) };
        let params = if is_any { QuantParams::Any } else { self.quant_params()? };
        self.expect(">")?;
        Ok(Type::new(TypeKind::Quant(QuantType { signed, bits, range, expressed, params })))
    }

    fn quant_params(&mut self) -> Result<QuantParams> {
        let axis = if self.eat(":") { Some(self.integer()?) } else { None };
        self.expect(",")?;
        let pair = |parser: &mut Self| {
            let scale = match parser.number()? {
                Number::Float(scale) => scale,
                Number::Int(scale) => scale as f64,
                Number::Hex(bits) => f64::from_bits(bits as u64),
            };
            Ok((Real(scale), if parser.eat(":") { parser.integer()? } else { 0i64 }))
        };
        let Some(axis) = axis else {
            return pair(self)
                .map(|(scale, zero_point)| QuantParams::PerTensor { scale, zero_point });
        };
        let (scales, zero_points) = self.delimited("{", "}", pair)?.into_iter().unzip();
        Ok(QuantParams::PerAxis { axis, scales, zero_points })
    }
}

fn is_subtype(ty: Type) -> bool {
    ty.is_tensor() && !matches!(ty.element().kind(), TypeKind::Tuple(_) | TypeKind::Index)
}
