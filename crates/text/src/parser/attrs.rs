//! Attributes.

use super::Parser;
use super::scan::Number;
use tfmill_ir::{Attr, Attrs, Real, Result, Signedness, Type, TypeKind};

impl Number {
    /// The number as a value of the scalar type `ty`.
    pub(super) fn typed(self, ty: Type) -> Result<Attr, String> {
        let float = |value| Ok(Attr::Float(Real(value), ty));
        let (value, bits, sign) = match (self, ty.kind()) {
            (Number::Float(value), TypeKind::Float(kind)) => return float(kind.round(value)),
            (Number::Hex(bits @ 0..), TypeKind::Float(kind)) => {
                return float(kind.value_of(bits as u64));
            }
            (_, TypeKind::Float(_)) => return Err("a float needs a decimal point".into()),
            (Number::Int(value) | Number::Hex(value), TypeKind::Index) => {
                (value, 64, Signedness::Signed)
            }
            (Number::Int(value) | Number::Hex(value), TypeKind::Int(bits, sign)) => {
                (value, *bits.min(&64), *sign)
            }
            _ => return Err(format!("the number is not of type {ty}")),
        };
        let half = 1i128 << (bits - 1);
        let lowest = if sign == Signedness::Unsigned { 0 } else { -half };
        let limit = if sign == Signedness::Signed { half } else { 2 * half };
        match value {
            _ if !(lowest..limit).contains(&value) => Err(format!("{value} does not fit in {ty}")),
            _ if ty == Type::BOOL => Ok(Attr::Bool(value != 0)),
            _ if value >= half && sign == Signedness::Signless => {
                Ok(Attr::Int((value - 2 * half) as i64, ty))
            }
            _ => Ok(Attr::Int(value as i64, ty)),
        }
    }
}

impl Parser<'_> {
    pub fn attr(&mut self) -> Result<Attr> {
        self.nested(|parser| match parser.peek() {
            Some(b'"') => {
                let text = parser.string()?;
                parser.optional_colon_type()?;
                Ok(Attr::Str(text.into()))
            }
            Some(b'[') => Ok(parser.delimited("[", "]", Self::attr)?.into()),
            Some(b'{') => Ok(parser.attr_dict()?.into()),
            Some(b'@') => parser.symbol_attr(),
            Some(b'#') => parser.dialect_attr(),
            Some(b'-' | b'0'..=b'9') => parser.number_attr(),
            Some(b'(' | b'!') => Ok(parser.ty()?.into()),
            _ => parser.keyword_attr(),
        })
    }

    /// `{name = value, flag}`
    pub fn attr_dict(&mut self) -> Result<Attrs> {
        let mut attrs = Attrs::new();
        self.delimited("{", "}", |parser| {
            let start = parser.offset();
            let name = parser.name()?;
            let value = if parser.eat("=") { parser.attr()? } else { Attr::Unit };
            match attrs.set(name, value) {
                Some(_) => Err(parser.error_at(start, format!("'{name}' is given twice"))),
                None => Ok(()),
            }
        })?;
        Ok(attrs)
    }

    /// A dictionary, if one comes next.
    pub fn optional_attr_dict(&mut self) -> Result<Attrs> {
        if self.sees("{") && !self.sees("{-#") { self.attr_dict() } else { Ok(Attrs::new()) }
    }

    /// `attributes {...}`, if that comes next.
    pub fn keyword_attr_dict(&mut self) -> Result<Attrs> {
        if self.eat("attributes") { self.attr_dict() } else { Ok(Attrs::new()) }
    }

    /// `<{...}>` and `{...}`, each if it comes next.
    pub fn properties_and_attr_dict(&mut self) -> Result<Attrs> {
        let mut attrs = self.optional_properties()?;
        attrs.extend(self.optional_attr_dict()?);
        Ok(attrs)
    }

    pub(super) fn optional_properties(&mut self) -> Result<Attrs> {
        if !self.eat("<") {
            return Ok(Attrs::new());
        }
        let attrs = self.attr_dict()?;
        self.expect(">")?;
        Ok(attrs)
    }

    fn optional_colon_type(&mut self) -> Result<Option<Type>> {
        if self.eat(":") { self.ty().map(Some) } else { Ok(None) }
    }

    fn symbol_attr(&mut self) -> Result<Attr> {
        let mut path = vec![self.symbol()?];
        while self.eat("::") {
            path.push(self.symbol()?);
        }
        Ok(if let [name] = path[..] { Attr::Symbol(name) } else { Attr::SymbolPath(path.into()) })
    }

    fn number_attr(&mut self) -> Result<Attr> {
        let start = self.offset();
        let number = self.number()?;
        let default = if matches!(number, Number::Float(_)) { Type::F64 } else { Type::I64 };
        let ty = self.optional_colon_type()?.unwrap_or(default);
        number.typed(ty).map_err(|message| self.error_at(start, message))
    }

    fn keyword_attr(&mut self) -> Result<Attr> {
        let start = self.offset();
        match self.optional_word() {
            None => Err(self.expected("an attribute")),
            Some("true") => Ok(true.into()),
            Some("false") => Ok(false.into()),
            Some("unit") => Ok(Attr::Unit),
            Some("dense") => self.dense(),
            Some("dense_resource") => self.dense_resource(start),
            Some("array") => self.dense_array(),
            Some("sparse" | "affine_map" | "affine_set" | "strided") => self.opaque_attr(start),
            Some(_) => {
                self.at = start;
                match self.optional_loc()? {
                    Some(loc) => Ok(Attr::Opaque(format!("loc({loc})").into(), None)),
                    None => Ok(self.ty()?.into()),
                }
            }
        }
    }

    fn dense_array(&mut self) -> Result<Attr> {
        self.expect("<")?;
        let ty = self.ty()?;
        let item = |parser: &mut Self| {
            if ty == Type::BOOL && (parser.sees("true") || parser.sees("false")) {
                return parser.keyword_attr();
            }
            parser.number()?.typed(ty).map_err(|message| parser.error(message))
        };
        let items = if self.eat(":") { self.separated(item)? } else { Vec::new() };
        self.expect(">")?;
        Ok(Attr::DenseArray(ty, items.into()))
    }

    pub(super) fn opaque_attr(&mut self, start: usize) -> Result<Attr> {
        self.skip_angle_body()?;
        let text = on_one_line(self.since(start));
        Ok(Attr::Opaque(text.into(), self.optional_colon_type()?))
    }

    fn dialect_attr(&mut self) -> Result<Attr> {
        let start = self.at;
        self.at += 1;
        match self.suffix_id()? {
            "tf_type.shape" => {
                self.expect("<")?;
                let shape = self.shape()?;
                self.expect(">")?;
                Ok(Attr::shape(shape.as_deref()))
            }
            "tf_type.func" => self.func_attr(start),
            name if name.contains('.') || self.rest().starts_with(b"<") => {
                if let Some(kind) = name.strip_prefix("tf.") {
                    return Err(self.error_at(start, format!("#{name} is now #tf_type.{kind}")));
                }
                self.check_dialect(name.split('.').next().unwrap_or(name), start)?;
                self.opaque_attr(start)
            }
            name => (self.attr_aliases.get(name).cloned())
                .ok_or_else(|| self.error_at(start, format!("'#{name}' is not defined"))),
        }
    }

    fn func_attr(&mut self, start: usize) -> Result<Attr> {
        match &self.delimited("<", ">", Self::attr)?[..] {
            [Attr::Symbol(name), Attr::Dict(attrs)] => Ok(Attr::Func(name, attrs.clone())),
            [Attr::Str(name), Attr::Dict(attrs)] if name.is_empty() => {
                Ok(Attr::Func("", attrs.clone()))
            }
            _ => Err(self.error_at(start, "#tf_type.func takes a symbol and a dictionary")),
        }
    }
}

/// Joins the lines of a dialect's attribute, as its own printer would.
fn on_one_line(text: &str) -> String {
    if !text.contains('\n') || text.contains(['"', '/']) {
        return text.to_string();
    }
    let joined = text.split_whitespace().collect::<Vec<_>>().join(" ");
    joined.replace("< ", "<").replace(", >", ">").replace(" >", ">")
}
