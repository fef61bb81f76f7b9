//! The types of inputs, outputs and expressions.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    String,
    Int,
    Number,
    Bool,
    /// Relative, and inside the workspace.
    Path,
    /// A string such as `90s`.
    Duration,
    List(Box<Type>),
    Record(Vec<(String, Type)>),
    OneOf(Vec<String>),
    Optional(Box<Type>),
    /// Shell text, or the result of running it.
    Command,
    /// Any JSON; its shape is checked when the value is used.
    Json,
    /// No value: the items of `[]`, and anything that already has an error. It fits everywhere.
    Never,
}

impl Type {
    pub fn is_optional(&self) -> bool {
        matches!(self, Type::Optional(_))
    }

    pub fn list(self) -> Type {
        Type::List(Box::new(self))
    }

    pub fn optional(self) -> Type {
        if self.is_optional() {
            self
        } else {
            Type::Optional(Box::new(self))
        }
    }

    /// This type without its `?`.
    pub fn required(&self) -> &Type {
        match self {
            Type::Optional(inner) => inner,
            other => other,
        }
    }

    pub fn json_schema(&self) -> Value {
        match self {
            Type::String | Type::Command => json!({"type": "string"}),
            Type::Int => json!({"type": "integer"}),
            Type::Number => json!({"type": "number"}),
            Type::Bool => json!({"type": "boolean"}),
            Type::Path => {
                json!({"type": "string", "description": "A path relative to the workspace root"})
            }
            Type::Duration => {
                json!({"type": "string", "description": "A duration such as 90s, 10m or 2h"})
            }
            Type::List(item) => json!({"type": "array", "items": item.json_schema()}),
            Type::Record(fields) => {
                let properties: Map<_, _> = fields
                    .iter()
                    .map(|(name, ty)| (name.clone(), ty.json_schema()))
                    .collect();
                let required: Vec<_> = fields
                    .iter()
                    .filter(|(_, ty)| !ty.is_optional())
                    .map(|(name, _)| name)
                    .collect();
                json!({"type": "object", "properties": properties, "required": required})
            }
            Type::OneOf(choices) => json!({"type": "string", "enum": choices}),
            Type::Optional(inner) => json!({"anyOf": [inner.json_schema(), {"type": "null"}]}),
            Type::Json | Type::Never => json!({}),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::String => f.write_str("string"),
            Type::Int => f.write_str("int"),
            Type::Number => f.write_str("number"),
            Type::Bool => f.write_str("bool"),
            Type::Path => f.write_str("path"),
            Type::Duration => f.write_str("duration"),
            Type::Command => f.write_str("command"),
            Type::Json => f.write_str("json"),
            Type::Never => Ok(()),
            Type::List(item) => write!(f, "[{item}]"),
            Type::Record(fields) => {
                let fields: Vec<_> = fields
                    .iter()
                    .map(|(name, ty)| format!("{name}: {ty}"))
                    .collect();
                write!(f, "{{{}}}", fields.join(", "))
            }
            Type::OneOf(choices) => {
                let choices: Vec<_> = choices
                    .iter()
                    .map(|choice| json!(choice).to_string())
                    .collect();
                f.write_str(&choices.join(" | "))
            }
            Type::Optional(inner) => match **inner {
                Type::Never => f.write_str("null"),
                Type::OneOf(_) => write!(f, "({inner})?"),
                _ => write!(f, "{inner}?"),
            },
        }
    }
}
