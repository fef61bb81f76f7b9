//! Operations on values. JSON from a command has no checked type, so each says what it can't do.

use std::{cmp::Ordering, mem::discriminant, path::Path};

use serde_json::Value;
use skillrun_grammar::{Comparison, Type, TypeMismatch, canonical, compare_numbers, text_of};

use crate::record::Failure;

/// The most items that a `for` takes.
const MAX_ITEMS: usize = 100_000;

pub fn compare(comparison: Comparison, left: &Value, right: &Value) -> Result<bool, Failure> {
    let mismatch = || Failure::error(format!("{left} can't be compared with {right}"));
    let order = || compare_numbers(left, right);
    let equal = || match order() {
        Some(order) => Ok(order.is_eq()),
        // "3" against 3 is a mistake in the skill, and must not pass for "different".
        None if left.is_null() || right.is_null() || discriminant(left) == discriminant(right) => {
            Ok(canonical(left) == canonical(right))
        }
        None => Err(mismatch()),
    };
    let ordered = |holds: fn(Ordering) -> bool| order().map(holds).ok_or_else(mismatch);
    match (comparison, left, right) {
        (Comparison::Equal, ..) => equal(),
        (Comparison::NotEqual, ..) => equal().map(|equal| !equal),
        (Comparison::Less, ..) => ordered(Ordering::is_lt),
        (Comparison::LessOrEqual, ..) => ordered(Ordering::is_le),
        (Comparison::Greater, ..) => ordered(Ordering::is_gt),
        (Comparison::GreaterOrEqual, ..) => ordered(Ordering::is_ge),
        (Comparison::In, Value::String(part), Value::String(text)) => Ok(text.contains(part)),
        (Comparison::In, _, Value::Array(list)) => list.iter().try_fold(false, |found, item| {
            Ok(found || compare(Comparison::Equal, left, item)?)
        }),
        (Comparison::In, ..) => Err(mismatch()),
    }
}

pub fn matches(text: &Value, pattern: &Value) -> Result<bool, Failure> {
    let text = text
        .as_str()
        .ok_or_else(|| Failure::error(format!("{text} is not text")))?;
    Ok(regex::Regex::new(&text_of(pattern))
        .map_err(Failure::error)?
        .is_match(text))
}

pub fn len(value: &Value) -> Result<usize, Failure> {
    match value {
        Value::String(text) => Ok(text.chars().count()),
        Value::Array(list) => Ok(list.len()),
        Value::Object(record) => Ok(record.len()),
        _ => Err(Failure::error(format!("{value} has no length"))),
    }
}

pub fn items(list: Value) -> Result<Vec<Value>, Failure> {
    match list {
        Value::Array(items) if items.len() <= MAX_ITEMS => Ok(items),
        Value::Array(items) => Err(Failure::error(format!(
            "`for` takes at most {MAX_ITEMS} items, not {}",
            items.len()
        ))),
        other => Err(Failure::error(format!("`for` needs a list, not {other}"))),
    }
}

/// A text, or the texts in a list at any depth.
pub fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Array(list) => list.iter().flat_map(texts).collect(),
        Value::Null => Vec::new(),
        other => vec![text_of(other)],
    }
}

/// Checks a value against its type, and that no `path` in it leaves the workspace through a link.
pub fn admit(ty: &Type, value: Value, root: &Path) -> Result<Value, String> {
    let value = ty.admit(value).map_err(|mismatch| mismatch.to_string())?;
    stays_inside(ty, &value, root)?;
    Ok(value)
}

/// Holds an argument to its parameter's shape. Any value has a text, a computed duration may be negative, and a path
/// may be absolute or lead through a link.
pub fn check_argument(ty: &Type, value: &Value, root: &Path) -> Result<(), TypeMismatch> {
    match (ty.required(), value) {
        (Type::String | Type::Json, _) | (Type::Duration, Value::String(_)) => Ok(()),
        (Type::Path, Value::String(path))
            if let Ok(inside) = Path::new(path).strip_prefix(root) =>
        {
            ty.admit(format!("./{}", inside.display()).into()).map(drop)
        }
        (Type::List(item), Value::Array(list)) => list
            .iter()
            .try_for_each(|value| check_argument(item, value, root)),
        (Type::Record(fields), Value::Object(_)) => fields
            .iter()
            .try_for_each(|(name, ty)| check_argument(ty, &value[name], root)),
        _ => ty.admit(value.clone()).map(drop),
    }
}

fn stays_inside(ty: &Type, value: &Value, root: &Path) -> Result<(), String> {
    match (ty, value) {
        (Type::Path, Value::String(path)) => inside(root, path).map(drop),
        (Type::Optional(inner), _) => stays_inside(inner, value, root),
        (Type::List(item), Value::Array(list)) => list
            .iter()
            .try_for_each(|value| stays_inside(item, value, root)),
        (Type::Record(fields), _) => fields
            .iter()
            .try_for_each(|(name, ty)| stays_inside(ty, &value[name], root)),
        _ => Ok(()),
    }
}

/// The path in the workspace, which need not exist yet.
pub fn inside(root: &Path, path: &str) -> Result<std::path::PathBuf, String> {
    let joined = root.join(path);
    if crate::base::path::resolve(&joined).starts_with(root) {
        Ok(joined)
    } else {
        Err(format!("`{path}` is outside the workspace"))
    }
}
