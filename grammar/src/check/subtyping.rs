//! Which types go together.

use serde_json::Value;

use crate::Type;

impl Type {
    /// Whether a value of this type may stand where `wanted` is declared.
    /// Text and JSON pass here for narrower types, and are held to them when the skill runs.
    pub(super) fn is_assignable_to(&self, wanted: &Type) -> bool {
        use Type::*;
        match (self, wanted) {
            (Never, _) | (_, Never) | (Command, Command) => true,
            (Command, _) | (_, Command) => false,
            (Json, _) | (_, Json) => true,
            (_, Optional(wanted)) => self.required().is_assignable_to(wanted),
            (OneOf(own), OneOf(wanted)) => own.iter().all(|choice| wanted.contains(choice)),
            (String, String | Path | OneOf(_))
            | (Path | OneOf(_), String | Path)
            | (Int, Number) => true,
            (List(own), List(wanted)) => own.is_assignable_to(wanted),
            (Record(_), Record(wanted)) => wanted.iter().all(|(name, wanted)| {
                self.field(name)
                    .map_or(wanted.is_optional(), |own| own.is_assignable_to(wanted))
            }),
            _ => self == wanted,
        }
    }

    /// A type for a value that is one of these two.
    pub(super) fn unify(&self, other: &Type) -> Option<Type> {
        use Type::*;
        Some(match (self, other) {
            _ if self == other => self.clone(),
            (Never, ty) | (ty, Never) => ty.clone(),
            (Command, _) | (_, Command) => return None,
            (Json, _) | (_, Json) => Json,
            (Optional(_), _) | (_, Optional(_)) => {
                self.required().unify(other.required())?.optional()
            }
            (String | Path | OneOf(_), String | Path | OneOf(_)) => String,
            (Int | Number, Int | Number) => Number,
            (List(own), List(other)) => own.unify(other)?.list(),
            (Record(own), Record(others)) if own.len() == others.len() => Record(
                own.iter()
                    .map(|(name, ty)| Some((name.clone(), ty.unify(other.field(name)?)?)))
                    .collect::<Option<_>>()?,
            ),
            _ => return None,
        })
    }

    pub(crate) fn fields(&self) -> &[(String, Type)] {
        if let Type::Record(fields) = self {
            fields
        } else {
            &[]
        }
    }

    pub(super) fn field(&self, name: &str) -> Option<&Type> {
        self.fields()
            .iter()
            .find(|(field, _)| field == name)
            .map(|(_, ty)| ty)
    }

    /// The type of a list's items.
    pub(super) fn item(&self) -> Option<&Type> {
        match self {
            Type::List(item) => Some(item),
            Type::Json | Type::Never => Some(self),
            _ => None,
        }
    }

    pub(super) fn of_literal(value: &Value) -> Type {
        match value {
            Value::Null => Type::Never.optional(),
            Value::Bool(_) => Type::Bool,
            Value::Number(number) if number.is_f64() => Type::Number,
            Value::Number(_) => Type::Int,
            Value::String(_) => Type::String,
            Value::Array(_) | Value::Object(_) => Type::Json,
        }
    }
}
