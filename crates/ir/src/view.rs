//! Typed views of ops, and the macro that declares an op together with its view.

use crate::{Arity, Attr, Builder, FromAttr, Ir, Name, Op, OpState, Port, Type, Value};
use std::ops::Range;

/// An op's operands and attributes as a plain struct.
pub trait View: Sized {
    const NAME: Name;

    /// `None` if `op` is of another kind, or is malformed.
    fn view(ir: &Ir, op: Op) -> Option<Self>;
}

/// Splits `count` values among `ports`. Several variadic ports take their sizes from the
/// `segments` attribute, or else share equally.
pub fn port_ranges(
    ports: &[Port],
    count: usize,
    segments: Option<&Attr>,
) -> Option<Vec<Range<usize>>> {
    let with = |arity| ports.iter().filter(|port| port.arity == arity).count();
    let sizes: Vec<usize> = match segments {
        Some(sizes) => sizes.get().filter(|sizes: &Vec<usize>| sizes.len() == ports.len())?,
        None => {
            let spare = count.checked_sub(with(Arity::One))?;
            let mut optional = spare.min(with(Arity::Optional));
            let share = (spare - optional).checked_div(with(Arity::Variadic)).unwrap_or(0);
            let size = |port: &Port| match port.arity {
                Arity::One => 1,
                Arity::Variadic => share,
                Arity::Optional if optional == 0 => 0,
                Arity::Optional => {
                    optional -= 1;
                    1
                }
            };
            ports.iter().map(size).collect()
        }
    };
    let mut end = 0usize;
    let mut ranges = Vec::with_capacity(ports.len());
    for (port, size) in ports.iter().zip(sizes) {
        crate::require!(port.arity != Arity::One || size == 1);
        ranges.push(end..end.checked_add(size)?);
        end += size;
    }
    (end == count).then_some(ranges)
}

impl Ir {
    /// Which operands belong to each declared port.
    pub fn operand_ranges(&self, op: Op) -> Option<Vec<Range<usize>>> {
        let def = self.def(op);
        let segments = self.attrs(op).get("operandSegmentSizes");
        port_ranges(
            def.operands,
            self.operands(op).len(),
            segments.filter(|_| def.operands.len() > 1),
        )
    }

    /// Which results belong to each declared port.
    pub fn result_ranges(&self, op: Op) -> Option<Vec<Range<usize>>> {
        let def = self.def(op);
        let segments = self.attrs(op).get("resultSegmentSizes");
        port_ranges(def.results, self.results(op).len(), segments.filter(|_| def.results.len() > 1))
    }

    pub fn view<V: View>(&self, op: Op) -> Option<V> {
        V::view(self, op)
    }

    /// The op that defines `value`, if it is a `V`.
    pub fn def_as<V: View>(&self, value: Value) -> Option<V> {
        V::view(self, self.defining_op(value)?)
    }

    /// As [`Ir::def_as`], but only if nothing else needs `value`, so that fusing it saves work.
    pub fn single_use_def<V: View>(&self, value: Value) -> Option<V> {
        self.def_as(value).filter(|_| self.has_one_use(value))
    }
}

/// The type of a view's field for an operand.
pub trait OperandField: Sized {
    const ARITY: Arity;
    fn read(ir: &Ir, values: &[Value]) -> Option<Self>;
    fn write(self, builder: &mut Builder, state: &mut OpState);
}

impl OperandField for Value {
    const ARITY: Arity = Arity::One;

    fn read(_: &Ir, values: &[Value]) -> Option<Value> {
        values.first().copied()
    }

    fn write(self, _: &mut Builder, state: &mut OpState) {
        state.operands.push(self);
    }
}

impl OperandField for Option<Value> {
    const ARITY: Arity = Arity::Optional;

    fn read(ir: &Ir, values: &[Value]) -> Option<Option<Value>> {
        Some(values.first().copied().filter(|&value| ir.ty(value) != Type::NONE))
    }

    fn write(self, builder: &mut Builder, state: &mut OpState) {
        let value = self.or_else(|| {
            let absent = (builder.lookup_def(state.name).dialect.constant)(Attr::Unit, Type::NONE)?;
            Some(builder.emit(absent))
        });
        state.operands.extend(value);
    }
}

impl OperandField for Vec<Value> {
    const ARITY: Arity = Arity::Variadic;

    fn read(_: &Ir, values: &[Value]) -> Option<Vec<Value>> {
        Some(values.to_vec())
    }

    fn write(self, _: &mut Builder, state: &mut OpState) {
        state.operands.extend(self);
    }
}

/// The type of a view's field for an attribute. An `Option` may be absent.
pub trait AttrField: Sized {
    fn read(attr: Option<&Attr>) -> Option<Self>;
    fn write(self) -> Option<Attr>;
}

impl<T: FromAttr + Into<Attr>> AttrField for T {
    fn read(attr: Option<&Attr>) -> Option<T> {
        attr?.get()
    }

    fn write(self) -> Option<Attr> {
        Some(self.into())
    }
}

impl<T: FromAttr + Into<Attr>> AttrField for Option<T> {
    fn read(attr: Option<&Attr>) -> Option<Option<T>> {
        attr.map_or(Some(None), |attr| attr.get().map(Some))
    }

    fn write(self) -> Option<Attr> {
        self.map(Into::into)
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! port_type {
    () => {
        $crate::Value
    };
    ($ty:ty) => {
        $ty
    };
}

/// Declares ops: for each a static [`crate::OpDef`], and a struct that reads and builds it.
///
/// ```text
/// op! {
///     OPS in DIALECT; // Defines `OPS`, the list to name in `DIALECT.ops`.
///
///     "tfl.conv_2d" Conv2d(input, filter, bias: Option<Value>) -> (output) {
///         padding: Padding,
///         dilation_h_factor: i32 = 1,
///     }
///     traits: Traits::PURE,
///     infer: |q| ...;
/// }
/// ```
///
/// What follows the attributes calls the setters of `OpDef`. An attribute whose name is no Rust
/// identifier is written `kind as "type": T`.
#[macro_export]
macro_rules! op {
    (@name $attr:ident) => { stringify!($attr) };
    (@name $attr:ident $spelled:literal) => { $spelled };
    (@read $value:expr, $ty:ty) => { <$ty as $crate::view::AttrField>::read($value) };
    (@read $value:expr, $ty:ty, $default:expr) => {
        match $value {
            None => Some::<$ty>($default),
            given => <$ty as $crate::view::AttrField>::read(given),
        }
    };
    (@ports $($port:ident $(: $ty:ty)?),*) => {
        &[$($crate::Port {
            name: stringify!($port),
            arity: <$crate::port_type!($($ty)?) as $crate::view::OperandField>::ARITY,
        }),*]
    };
    (
        $list:ident in $dialect:path;
        $(
            $(#[$doc:meta])*
            $name:literal $view:ident($($operand:ident $(: $operand_ty:ty)?),* $(,)?)
                -> ($($result:ident $(: $result_ty:ty)?),* $(,)?)
            { $($attr:ident $(as $spelled:literal)?: $attr_ty:ty $(= $default:expr)?),* $(,)? }
            $($hook:ident: $value:expr),*;
        )*
    ) => {
        pub static $list: &[&$crate::OpDef] = &[$(
            &$crate::OpDef {
                operands: $crate::op!(@ports $($operand $(: $operand_ty)?),*),
                results: $crate::op!(@ports $($result $(: $result_ty)?),*),
                attrs: &[$($crate::AttrDef {
                    name: $crate::op!(@name $attr $($spelled)?),
                    accepts: |attr| $crate::op!(@read attr, $attr_ty $(, $default)?).is_some(),
                }),*],
                regions: Some(0),
                ..$crate::OpDef::new($name, &$dialect)
            } $(.$hook($value))*
        ),*];
        $(
            $(#[$doc])*
            #[derive(Clone)]
            pub struct $view {
                $(pub $operand: $crate::port_type!($($operand_ty)?),)*
                $(pub $attr: $attr_ty,)*
            }

            impl $crate::View for $view {
                const NAME: $crate::Name = $name;

                #[inline]
                fn view(ir: &$crate::Ir, op: $crate::Op) -> Option<Self> {
                    $crate::require!(ir.is(op, $name));
                    let mut _ports = ir.operand_ranges(op)?.into_iter();
                    Some(Self {
                        $($operand: $crate::view::OperandField::read(ir, &ir.operands(op)[_ports.next()?])?,)*
                        $($attr: $crate::op!(
                            @read ir.attrs(op).get($crate::op!(@name $attr $($spelled)?)),
                            $attr_ty $(, $default)?
                        )?,)*
                    })
                }
            }

            impl $crate::Build for $view {
                #[inline]
                fn state(self, _builder: &mut $crate::Builder) -> $crate::OpState {
                    let mut _state = $crate::OpState::new($name);
                    $($crate::view::OperandField::write(self.$operand, _builder, &mut _state);)*
                    $(_state.attrs.extend(
                        $crate::view::AttrField::write(self.$attr)
                            .map(|value| ($crate::op!(@name $attr $($spelled)?), value)),
                    );)*
                    _state
                }
            }
        )*
    };
}
