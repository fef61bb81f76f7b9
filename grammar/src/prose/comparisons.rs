//! Helpers that compare as expressions do. Handlebars' own put `10m` before `5m`, and tell `2.0` from `2`.

use std::cmp::Ordering;

use handlebars::{Handlebars, handlebars_helper};
use serde_json::Value;

use crate::{canonical, compare_numbers, duration::to_millis, parse_duration};

handlebars_helper!(eq: |a: Json, b: Json| are_equal(a, b));
handlebars_helper!(ne: |a: Json, b: Json| !are_equal(a, b));
handlebars_helper!(gt: |a: Json, b: Json| order(a, b).is_some_and(Ordering::is_gt));
handlebars_helper!(gte: |a: Json, b: Json| order(a, b).is_some_and(Ordering::is_ge));
handlebars_helper!(lt: |a: Json, b: Json| order(a, b).is_some_and(Ordering::is_lt));
handlebars_helper!(lte: |a: Json, b: Json| order(a, b).is_some_and(Ordering::is_le));

pub(super) fn register(registry: &mut Handlebars) {
    registry.register_helper("eq", Box::new(eq));
    registry.register_helper("ne", Box::new(ne));
    registry.register_helper("gt", Box::new(gt));
    registry.register_helper("gte", Box::new(gte));
    registry.register_helper("lt", Box::new(lt));
    registry.register_helper("lte", Box::new(lte));
}

fn are_equal(a: &Value, b: &Value) -> bool {
    let duration = |value: &Value| parse_duration(value.as_str()?);
    canonical(a) == canonical(b) || duration(a).is_some_and(|it| Some(it) == duration(b))
}

fn order(a: &Value, b: &Value) -> Option<Ordering> {
    let number = |value: &Value| match value {
        Value::String(text) => text.parse().ok().map(Value::Number),
        other => Some(other.clone()),
    };
    match (a, b) {
        (Value::String(a), Value::String(b)) => {
            let durations = to_millis(a).zip(to_millis(b));
            Some(durations.map_or_else(|| a.cmp(b), |(a, b)| a.cmp(&b)))
        }
        _ => compare_numbers(&number(a)?, &number(b)?),
    }
}
