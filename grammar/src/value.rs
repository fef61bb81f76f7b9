//! Values from outside the skill: holding them to a type, and reading them as text.

use std::path::{Component, Path};

use serde_json::{Map, Value};

use crate::{Type, parse_duration};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}expected {expected}, but got {found}", if .field.is_empty() { String::new() } else { format!("at `{}`: ", .field) })]
pub struct TypeMismatch {
    /// Where in the value, such as `[0].file`. Empty for the value itself.
    pub field: String,
    pub expected: String,
    pub found: String,
}

impl TypeMismatch {
    fn new(ty: &Type, found: &Value) -> Self {
        let expected = match ty {
            Type::Path => "a relative path inside the workspace".to_owned(),
            Type::Duration => "a duration such as `90s`, `10m` or `2h`".to_owned(),
            other => other.to_string(),
        };
        let found = if found.is_null() {
            "nothing".to_owned()
        } else {
            abridged(found)
        };
        Self {
            field: String::new(),
            expected,
            found,
        }
    }

    fn inside(mut self, place: &str) -> Self {
        let dot = if self.field.is_empty() || self.field.starts_with('[') {
            ""
        } else {
            "."
        };
        self.field = format!("{place}{dot}{}", self.field);
        self
    }
}

impl Type {
    /// Holds a value to this type. A record keeps only its declared fields, with null for a missing optional one.
    pub fn admit(&self, value: Value) -> Result<Value, TypeMismatch> {
        match (self, value) {
            (Type::Json | Type::Never, value)
            | (Type::Optional(_), value @ Value::Null)
            | (Type::String | Type::Command, value @ Value::String(_))
            | (Type::Number, value @ Value::Number(_))
            | (Type::Bool, value @ Value::Bool(_)) => Ok(value),
            (Type::Optional(inner), value) => inner.admit(value),
            (Type::Int, Value::Number(number)) => match whole(&number) {
                Some(whole) => Ok(whole.into()),
                None => Err(TypeMismatch::new(self, &number.into())),
            },
            (Type::Path, Value::String(path)) if stays_inside(&path) => Ok(path.into()),
            (Type::Duration, Value::String(text)) if parse_duration(&text).is_some() => {
                Ok(text.into())
            }
            (Type::OneOf(choices), Value::String(choice)) if choices.contains(&choice) => {
                Ok(choice.into())
            }
            (Type::List(ty), Value::Array(items)) => items
                .into_iter()
                .enumerate()
                .map(|(index, item)| {
                    ty.admit(item)
                        .map_err(|error| error.inside(&format!("[{index}]")))
                })
                .collect(),
            (Type::Record(fields), Value::Object(mut given)) => fields
                .iter()
                .map(|(name, ty)| {
                    let value = given.get_mut(name).map(Value::take).unwrap_or_default();
                    Ok((
                        name.clone(),
                        ty.admit(value).map_err(|error| error.inside(name))?,
                    ))
                })
                .collect::<Result<Map<_, _>, _>>()
                .map(Value::Object),
            (_, value) => Err(TypeMismatch::new(self, &value)),
        }
    }

    /// Reads what a person typed. A list is JSON or separated by commas; a record is JSON.
    pub fn parse_value(&self, text: &str) -> Result<Value, TypeMismatch> {
        self.admit(self.read(text))
    }

    fn read(&self, text: &str) -> Value {
        let as_json = || serde_json::from_str(text).unwrap_or_else(|_| text.into());
        match self {
            Type::String | Type::Path | Type::Command => text.into(),
            Type::OneOf(choices) if choices.iter().any(|choice| choice == text) => text.into(),
            Type::OneOf(_) | Type::Duration => text.trim().into(),
            Type::Bool => parse_flag(text).map_or_else(|| text.into(), Value::Bool),
            Type::Optional(_) if text.trim().is_empty() => Value::Null,
            Type::Optional(inner) => inner.read(text),
            Type::List(item) if !text.trim_start().starts_with('[') => text
                .split(',')
                .map(str::trim)
                .filter(|part| !part.is_empty())
                .map(|part| item.read(part))
                .collect(),
            Type::Int
            | Type::Number
            | Type::List(_)
            | Type::Record(_)
            | Type::Json
            | Type::Never => as_json(),
        }
    }
}

/// How a value reads inside a string or a command: null is empty, a list of plain values has commas, the rest is JSON.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) if !items.iter().any(|item| item.is_array() || item.is_object()) => {
            items.iter().map(text_of).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

/// The start of a value's JSON, for a message.
fn abridged(value: &Value) -> String {
    let mut text = value.to_string();
    if let Some((cut, _)) = text.char_indices().nth(80) {
        text.replace_range(cut.., "…");
    }
    text
}

pub(crate) fn parse_flag(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "on" | "1" => Some(true),
        "false" | "no" | "n" | "off" | "0" => Some(false),
        _ => None,
    }
}

pub(crate) fn whole(number: &serde_json::Number) -> Option<i64> {
    const EXACT: f64 = (1_u64 << 53) as f64;
    number.as_i64().or_else(|| {
        number
            .as_f64()
            .filter(|n| n.fract() == 0.0 && n.abs() < EXACT)
            .map(|n| n as i64)
    })
}

fn stays_inside(path: &str) -> bool {
    let depth =
        Path::new(path)
            .components()
            .try_fold(0_usize, |depth, component| match component {
                Component::Normal(_) => Some(depth + 1),
                Component::CurDir => Some(depth),
                Component::ParentDir => depth.checked_sub(1),
                Component::RootDir | Component::Prefix(_) => None,
            });
    depth.is_some() && !path.is_empty() && !path.contains('\0')
}
