//! A server's input schema, in the form that every model service takes.

use serde_json::{Map, Value as Json, json};

/// Services refuse these at the top of a schema.
const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// A plain object with every field that any variant has. The server still checks the real schema.
pub(super) fn portable(original: &Map<String, Json>) -> Json {
    let original = Json::from(original.clone());
    let mut properties = Map::new();
    let mut required = Vec::new();
    let mut choices = Vec::new();
    let top = resolved(&original, &original);
    let variants = COMBINATORS.into_iter().flat_map(|keyword| {
        let listed = top[keyword].as_array().into_iter().flatten();
        listed.map(move |variant| (keyword, variant))
    });
    for (keyword, variant) in [("allOf", top)].into_iter().chain(variants) {
        let variant = resolved(variant, &original);
        for (name, field) in variant["properties"].as_object().into_iter().flatten() {
            match properties.get_mut(name) {
                Some(known) if known != field => *known = json!({"anyOf": [known, field]}),
                _ => drop(properties.insert(name.clone(), field.clone())),
            }
        }
        match variant["required"].as_array() {
            Some(names) if keyword == "allOf" => required.extend(names.clone()),
            Some(names) => choices.push(json!(names).to_string()),
            None => {}
        }
    }

    let mut schema = original.as_object().cloned().unwrap_or_default();
    for keyword in COMBINATORS
        .into_iter()
        .chain(["$schema", "$ref", "enum", "not", "required"])
    {
        schema.shift_remove(keyword);
    }
    schema.insert("type".into(), "object".into());
    schema.insert("properties".into(), properties.into());
    if !required.is_empty() {
        required.sort_by_key(Json::to_string);
        required.dedup();
        schema.insert("required".into(), required.into());
    }
    if !choices.is_empty() {
        let described = original["description"].as_str().unwrap_or_default();
        let text = format!("{described} Give {}.", choices.join(" or "));
        schema.insert("description".into(), text.trim().into());
    }
    let mut schema = schema.into();
    complete_arrays(&mut schema);
    schema
}

fn resolved<'a>(schema: &'a Json, root: &'a Json) -> &'a Json {
    let pointer = schema["$ref"]
        .as_str()
        .and_then(|target| target.strip_prefix('#'));
    pointer
        .and_then(|pointer| root.pointer(pointer))
        .unwrap_or(schema)
}

/// OpenAI refuses an array that has no `items`.
fn complete_arrays(schema: &mut Json) {
    match schema {
        Json::Object(fields) => {
            if fields.get("type").is_some_and(|kind| kind == "array") {
                fields.entry("items").or_insert(json!({}));
            }
            fields.values_mut().for_each(complete_arrays);
        }
        Json::Array(items) => items.iter_mut().for_each(complete_arrays),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variants_become_one_object() {
        let by_name = json!({"properties": {"kind": {"const": "name"}, "tags": {"type": "array"}}, "required": ["tags"]});
        let schema = json!({
            "oneOf": [{"properties": {"kind": {"const": "id"}}, "required": ["kind"]}, {"$ref": "#/$defs/named"}],
            "allOf": [{"required": ["team"]}],
            "$defs": {"named": by_name},
        });
        let flat = portable(schema.as_object().unwrap());
        let properties = json!({
            "kind": {"anyOf": [{"const": "id"}, {"const": "name"}]},
            "tags": {"type": "array", "items": {}},
        });
        assert_eq!(flat["properties"], properties);
        assert_eq!(flat["required"], json!(["team"]));
        assert_eq!(flat["description"], r#"Give ["kind"] or ["tags"]."#);
        assert!(
            COMBINATORS
                .iter()
                .all(|keyword| flat.get(keyword).is_none())
        );
    }
}
