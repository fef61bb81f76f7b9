//! The operators and functions that depend on nothing but their arguments.
//!
//! JSON from a command has no checked type, so each says what it can't do.

use std::{cmp::Ordering, collections::HashSet};

use serde_json::{Number, Value};

use crate::{
    duration::{from_millis, to_millis},
    limits, text_of,
    value::whole,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Function {
    Arithmetic(Arithmetic),
    /// An item of a list or a field of a record. A missing one is an error, unless `optional`.
    Index {
        optional: bool,
    },
    Sum,
    Min,
    Max,
    Any,
    All,
    Sorted,
    Unique,
    Join,
    Split,
    Int,
    Number,
    /// A duration, or each in a list, as milliseconds. The checker puts this around the durations that are computed with.
    /// For records, a second argument is a record of the fields that hold durations, nested as they are.
    ToMillis,
    FromMillis,
    /// The value, unless it is null. The checker puts this around JSON that is used, with its text as a second argument.
    Present {
        in_items: bool,
    },
}

impl Function {
    pub fn apply(self, arguments: &[Value]) -> Result<Value, String> {
        let first = arguments.first().unwrap_or(&Value::Null);
        let second = arguments.get(1).unwrap_or(&Value::Null);
        match self {
            Self::Arithmetic(operator) => operator.apply(first, second),
            Self::Index { optional } => index(first, second, optional),
            Self::Present { in_items } => {
                let has_null = || first.as_array().is_some_and(|it| it.contains(&Value::Null));
                let fault = match first {
                    Value::Null => "is null",
                    _ if in_items && has_null() => "has an item that is null",
                    _ => return Ok(first.clone()),
                };
                Err(format!(
                    "`{}` {fault}; give it a default with `??`",
                    text_of(second)
                ))
            }
            Self::Sum => list(first)?
                .iter()
                .try_fold(0.into(), |sum, item| Arithmetic::Add.apply(&sum, item)),
            Self::Min | Self::Max => {
                let mut items = sorted(first)?.into_iter();
                let end = if self == Self::Min {
                    items.next()
                } else {
                    items.next_back()
                };
                end.ok_or_else(|| "the list is empty".to_owned())
            }
            Self::Any => Ok(flags(first)?.contains(&true).into()),
            Self::All => Ok((!flags(first)?.contains(&false)).into()),
            Self::Sorted => sorted(first).map(Value::from),
            Self::Unique => {
                let mut seen = HashSet::new();
                let is_new = |item: &&Value| seen.insert(canonical(item));
                Ok(list(first)?.iter().filter(is_new).cloned().collect())
            }
            Self::Join => join(list(first)?, text(second)?),
            Self::Split => match (text(first)?, text(second)?) {
                (_, "") => Err("the separator is empty".to_owned()),
                ("", _) => Ok(Value::Array(Vec::new())),
                (text, separator) => Ok(text.split(separator).collect()),
            },
            Self::Int => {
                let number = parse_number(first).ok().as_ref().and_then(whole);
                number
                    .map(Value::from)
                    .ok_or_else(|| is_not(first, "a whole number"))
            }
            Self::Number => parse_number(first).map(Value::from),
            Self::ToMillis | Self::FromMillis if first.is_null() => Ok(Value::Null),
            Self::ToMillis | Self::FromMillis if let Value::Array(items) = first => items
                .iter()
                .map(|item| self.apply(&[item.clone(), second.clone()]))
                .collect(),
            Self::ToMillis | Self::FromMillis if let Value::Object(fields) = second => {
                let mut record = first.clone();
                for (name, inner) in fields {
                    if let Some(value) = record.get_mut(name) {
                        *value = self.apply(&[value.take(), inner.clone()])?;
                    }
                }
                Ok(record)
            }
            Self::ToMillis => {
                let millis = first.as_str().and_then(to_millis);
                millis
                    .map(Value::from)
                    .ok_or_else(|| is_not(first, "a duration"))
            }
            Self::FromMillis => {
                let duration = from_millis(float(first)?.round() as i64);
                to_millis(&duration).ok_or("the duration is too long")?;
                Ok(duration.into())
            }
        }
    }
}

impl Arithmetic {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }

    fn apply(self, left: &Value, right: &Value) -> Result<Value, String> {
        match (self, left, right) {
            (Self::Add, Value::String(a), Value::String(b)) => {
                within_limit(a.len() + b.len()).map(|()| format!("{a}{b}").into())
            }
            (Self::Add, Value::Array(a), Value::Array(b))
                if a.len() + b.len() > limits::LIST_ITEMS =>
            {
                Err(format!(
                    "the list would have over {} items",
                    limits::LIST_ITEMS
                ))
            }
            (Self::Add, Value::Array(a), Value::Array(b)) => {
                Ok(a.iter().chain(b).cloned().collect())
            }
            _ => self.on_numbers(left, right),
        }
    }

    fn on_numbers(self, left: &Value, right: &Value) -> Result<Value, String> {
        let a = float(left)?;
        let b = float(right)?;
        let fault = |what| format!("{left} {} {right} {what}", self.symbol());
        if b == 0.0 && matches!(self, Self::Divide | Self::Remainder) {
            return Err(fault("divides by zero"));
        }
        let result = match (self, left.as_i64().zip(right.as_i64())) {
            (Self::Add, Some((a, b))) => a.checked_add(b).map(Number::from),
            (Self::Subtract, Some((a, b))) => a.checked_sub(b).map(Number::from),
            (Self::Multiply, Some((a, b))) => a.checked_mul(b).map(Number::from),
            (Self::Remainder, Some((a, b))) => a.checked_rem(b).map(Number::from),
            (Self::Add, None) => number(a + b),
            (Self::Subtract, None) => number(a - b),
            (Self::Multiply, None) => number(a * b),
            (Self::Remainder, None) => number(a % b),
            (Self::Divide, _) => number(a / b),
        };
        result.map(Value::from).ok_or_else(|| fault("overflows"))
    }
}

/// Exact for whole numbers. None unless both are numbers.
pub fn compare_numbers(left: &Value, right: &Value) -> Option<Ordering> {
    match left.as_i64().zip(right.as_i64()) {
        Some((a, b)) => Some(a.cmp(&b)),
        None => left.as_f64()?.partial_cmp(&right.as_f64()?),
    }
}

/// The form in which equal values are the same: `1.0` is `1`, at any depth.
pub fn canonical(value: &Value) -> Value {
    match value {
        Value::Number(number) => whole(number).map_or_else(|| value.clone(), Value::from),
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(fields) => {
            let fields = fields.iter();
            fields
                .map(|(name, value)| (name.clone(), canonical(value)))
                .collect()
        }
        _ => value.clone(),
    }
}

/// A whole result has no `.0`, which a command would get as text. None if it is not finite.
fn number(value: f64) -> Option<Number> {
    let number = Number::from_f64(value)?;
    Some(whole(&number).map_or(number, Number::from))
}

fn parse_number(value: &Value) -> Result<Number, String> {
    let parsed = match value {
        Value::Number(number) => Some(number.clone()),
        Value::String(text) => match text.trim().parse::<i64>() {
            Ok(whole) => Some(whole.into()),
            Err(_) => text.trim().parse().ok().and_then(number),
        },
        _ => None,
    };
    parsed.ok_or_else(|| is_not(value, "a number"))
}

fn index(of: &Value, key: &Value, optional: bool) -> Result<Value, String> {
    let found = match (of, key) {
        (Value::Array(items), Value::Number(number)) => {
            let position = whole(number).ok_or_else(|| is_not(key, "a whole number"))?;
            let from_start = if position < 0 {
                position + items.len() as i64
            } else {
                position
            };
            let item = usize::try_from(from_start)
                .ok()
                .and_then(|at| items.get(at));
            item.ok_or_else(|| format!("there is no item {position} in a list of {}", items.len()))
        }
        (Value::Object(fields), Value::String(name)) => fields
            .get(name)
            .ok_or_else(|| format!("there is no field `{name}` in {of}")),
        (Value::Null, _) => Err(format!("there is no {key} in null")),
        (_, Value::String(_)) => return Err(is_not(of, "a record")),
        _ => return Err(is_not(of, "a list")),
    };
    match found {
        Err(_) if optional => Ok(Value::Null),
        found => found.cloned(),
    }
}

fn sorted(value: &Value) -> Result<Vec<Value>, String> {
    let mut items = list(value)?.to_vec();
    if items.iter().all(Value::is_string) {
        items.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
        return Ok(items);
    }
    items.iter().try_for_each(|item| float(item).map(drop))?;
    // Large whole numbers can be equal as floats.
    items.sort_by(|a, b| {
        let float = |value: &Value| value.as_f64().unwrap_or_default();
        float(a)
            .total_cmp(&float(b))
            .then(a.as_i64().cmp(&b.as_i64()))
    });
    Ok(items)
}

fn join(items: &[Value], separator: &str) -> Result<Value, String> {
    let parts: Vec<_> = items.iter().map(text_of).collect();
    within_limit(parts.iter().map(|part| part.len() + separator.len()).sum())?;
    Ok(parts.join(separator).into())
}

fn within_limit(bytes: usize) -> Result<(), String> {
    match bytes > limits::TEXT_BYTES {
        true => Err(format!(
            "the text would have over {} MiB",
            limits::TEXT_BYTES >> 20
        )),
        false => Ok(()),
    }
}

fn flags(value: &Value) -> Result<Vec<bool>, String> {
    let flag = |item: &Value| item.as_bool().ok_or_else(|| is_not(item, "true or false"));
    list(value)?.iter().map(flag).collect()
}

fn list(value: &Value) -> Result<&[Value], String> {
    value
        .as_array()
        .map(Vec::as_slice)
        .ok_or_else(|| is_not(value, "a list"))
}

fn text(value: &Value) -> Result<&str, String> {
    value.as_str().ok_or_else(|| is_not(value, "text"))
}

fn float(value: &Value) -> Result<f64, String> {
    value.as_f64().ok_or_else(|| is_not(value, "a number"))
}

fn is_not(value: &Value, wanted: &str) -> String {
    format!("{value} is not {wanted}")
}
