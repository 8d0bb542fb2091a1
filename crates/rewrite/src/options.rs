//! The options of passes. Code sets them as fields; only `opt` has them parsed from text.

use std::path::PathBuf;

/// The options of one pass. [`crate::options`] makes those that have a text.
pub trait Options: Clone + Default + Send + Sync + 'static {
    fn describe() -> Vec<PassOption> {
        Vec::new()
    }

    /// `None` if there is no such option.
    fn set(&mut self, _name: &str, _text: &str) -> Option<Result<(), String>> {
        None
    }
}

impl Options for () {}

/// An option as `--help` and the manual show it.
pub struct PassOption {
    pub name: String,
    pub default: String,
    pub help: &'static str,
}

/// A type that an option can have. The error of `parse` says what it takes.
pub trait OptionValue: Sized {
    fn parse(text: &str) -> Result<Self, String>;
    fn show(&self) -> String;
}

/// Declares the options of a pass. A field's comment is its help, and its name with hyphens is its
/// flag, unless another follows `as`.
///
/// ```text
/// options! {
///     pub struct InlineOptions {
///         /// Inline even what a dialect would keep apart
///         force: bool = false,
///         /// Simplify the callers afterwards
///         tidy as "default-pipeline": Tidy = Tidy::Canonicalize,
///     }
/// }
/// ```
#[macro_export]
macro_rules! options {
    (@flag $field:ident) => { stringify!($field).replace('_', "-") };
    (@flag $field:ident $flag:literal) => { String::from($flag) };
    ($(#[$meta:meta])* $vis:vis struct $name:ident {
        $($(#[doc = $help:literal])+ $field:ident $(as $flag:literal)?: $ty:ty = $default:expr,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone)]
        $vis struct $name {
            $($(#[doc = $help])+ pub $field: $ty,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl $crate::Options for $name {
            fn describe() -> Vec<$crate::PassOption> {
                let defaults = Self::default();
                vec![$($crate::PassOption {
                    name: $crate::options!(@flag $field $($flag)?),
                    default: $crate::OptionValue::show(&defaults.$field),
                    help: concat!($($help),+).trim(),
                }),*]
            }

            fn set(&mut self, name: &str, text: &str) -> Option<Result<(), String>> {
                $(if name == $crate::options!(@flag $field $($flag)?) {
                    return Some($crate::OptionValue::parse(text).map(|it| self.$field = it));
                })*
                None
            }
        }
    };
}

/// Makes an enum the type of an option: `choices!(Direction { "begin" => Begin, "end" => End });`.
#[macro_export]
macro_rules! choices {
    ($name:ident { $($text:literal => $variant:ident),* $(,)? }) => {
        impl $crate::OptionValue for $name {
            fn parse(text: &str) -> Result<Self, String> {
                match text {
                    $($text => Ok(Self::$variant),)*
                    _ => Err(format!("it takes one of {:?}", [$($text),*])),
                }
            }

            fn show(&self) -> String {
                match self {
                    $(Self::$variant => $text.into(),)*
                }
            }
        }
    };
}

impl OptionValue for bool {
    fn parse(text: &str) -> Result<bool, String> {
        match text {
            "1" | "True" | "true" => Ok(true),
            "0" | "False" | "false" => Ok(false),
            _ => Err("it takes true or false".into()),
        }
    }

    fn show(&self) -> String {
        self.to_string()
    }
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl OptionValue for $ty {
            fn parse(text: &str) -> Result<$ty, String> {
                text.parse().map_err(|error| format!("{error}"))
            }

            fn show(&self) -> String {
                format!("{self:?}")
            }
        }
    )*};
}

numbers!(u32, u64, usize, i64, f64);

impl OptionValue for String {
    fn parse(text: &str) -> Result<String, String> {
        Ok(text.into())
    }

    fn show(&self) -> String {
        self.clone()
    }
}

impl OptionValue for PathBuf {
    fn parse(text: &str) -> Result<PathBuf, String> {
        Ok(text.into())
    }

    fn show(&self) -> String {
        self.display().to_string()
    }
}

/// The empty text is `None`.
impl<T: OptionValue> OptionValue for Option<T> {
    fn parse(text: &str) -> Result<Option<T>, String> {
        if text.is_empty() { Ok(None) } else { T::parse(text).map(Some) }
    }

    fn show(&self) -> String {
        self.as_ref().map(T::show).unwrap_or_default()
    }
}

/// Entries between commas.
impl<T: OptionValue> OptionValue for Vec<T> {
    fn parse(text: &str) -> Result<Vec<T>, String> {
        text.split(',').filter(|entry| !entry.is_empty()).map(T::parse).collect()
    }

    fn show(&self) -> String {
        self.iter().map(T::show).collect::<Vec<_>>().join(",")
    }
}
