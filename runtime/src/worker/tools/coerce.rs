//! Giving an input's values the types that its schema asks for. Many models write `"5000"` for `5000`.

use serde_json::Value as Json;

/// Converts only where nothing is lost and one reading is possible. The tool reports whatever is still wrong.
pub fn coerce(value: &mut Json, schema: &Json) {
    if !allows(schema, value)
        && let Some(converted) = other_reading(value).filter(|other| allows(schema, other))
    {
        *value = converted;
    }
    match value {
        Json::Object(fields) => {
            for (name, field) in fields {
                coerce(field, &schema["properties"][name]);
            }
        }
        Json::Array(items) => {
            for item in items {
                coerce(item, &schema["items"]);
            }
        }
        _ => {}
    }
}

/// Whether the value has one of the schema's types. A schema that names none allows any.
fn allows(schema: &Json, value: &Json) -> bool {
    let is = |name: &Json| match (name.as_str(), value) {
        (Some("integer"), Json::Number(number)) => !number.is_f64(),
        (Some("number"), Json::Number(_))
        | (Some("string"), Json::String(_))
        | (Some("boolean"), Json::Bool(_))
        | (Some("array"), Json::Array(_))
        | (Some("object"), Json::Object(_))
        | (Some("null"), Json::Null) => true,
        _ => false,
    };
    match (&schema["type"], schema.get("anyOf").or(schema.get("oneOf"))) {
        (Json::Array(names), _) => names.iter().any(is),
        (Json::Null, Some(Json::Array(variants))) => {
            variants.iter().any(|variant| allows(variant, value))
        }
        (Json::Null, _) => true,
        (name, _) => is(name),
    }
}

fn other_reading(value: &Json) -> Option<Json> {
    match value {
        // As Python writes them.
        Json::String(text) if text == "True" || text == "False" => Some((text == "True").into()),
        Json::String(text) => serde_json::from_str(text).ok(),
        // `1.10` has already lost its last digit, so a fraction never becomes text.
        Json::Number(number) if number.is_f64() => number.as_f64()?.to_string().parse().ok(),
        Json::Number(_) | Json::Bool(_) => Some(value.to_string().into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn coerced(mut value: Json, schema: Json) -> Json {
        coerce(&mut value, &schema);
        value
    }

    #[test]
    fn a_value_takes_the_one_type_that_fits() {
        for (given, kind, expected) in [
            (json!(" 50"), "integer", json!(50)),
            (json!(50.0), "integer", json!(50)),
            (json!("1.5"), "number", json!(1.5)),
            (json!("False"), "boolean", json!(false)),
            (json!("[1]"), "array", json!([1])),
            (json!(7), "string", json!("7")),
        ] {
            assert_eq!(coerced(given, json!({"type": kind})), expected);
        }
        let optional = json!({"anyOf": [{"type": "integer"}, {"type": "null"}]});
        let nested = json!({"type": "array", "items": {"properties": {"n": optional}}});
        assert_eq!(coerced(json!(r#"[{"n": "2"}]"#), nested), json!([{"n": 2}]));
    }

    #[test]
    fn anything_else_stays_as_it_came() {
        for (given, schema) in [
            (json!("007"), json!({"type": "integer"})),
            (json!("1.5"), json!({"type": "integer"})),
            (json!("yes"), json!({"type": "boolean"})),
            (json!(1.1), json!({"type": "string"})),
            (json!("5"), json!({"type": ["string", "integer"]})),
            (json!("5"), json!({})),
        ] {
            assert_eq!(coerced(given.clone(), schema), given);
        }
    }
}
