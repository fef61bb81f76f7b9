//! YAML that means the same to every reader. GitLab and Kubernetes read version 1.1, where `no` is false.

use serde_json::Value;

/// The writer quotes only by version 1.2, which it must for a text that starts with this. Then this is taken out.
const FORCES_QUOTES: &str = "@skillrun-quoted@";

pub fn text(document: &Value) -> serde_yaml::Result<String> {
    // GitHub's own key `on` stays as people know it.
    let fields = document.as_object().into_iter().flatten();
    let marked: Value = fields.map(|(key, value)| (key, mark(value))).collect();
    Ok(serde_yaml::to_string(&marked)?.replace(FORCES_QUOTES, ""))
}

fn mark(value: &Value) -> Value {
    match value {
        Value::String(text) => mark_text(text).into(),
        Value::Array(items) => items.iter().map(mark).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| (mark_text(key), mark(value)))
            .collect(),
        other => other.clone(),
    }
}

fn mark_text(text: &str) -> String {
    let is_boolean = ["y", "n", "yes", "no", "on", "off"].contains(&&*text.to_lowercase());
    // Such as `1_000`, `12:30` and `2027-01-31`.
    let is_number_or_time = text.bytes().any(|byte| byte.is_ascii_digit())
        && text
            .chars()
            .all(|it| it.is_ascii_digit() || "+-_,.:TZ".contains(it));
    match is_boolean || is_number_or_time {
        true => format!("{FORCES_QUOTES}{text}"),
        false => text.to_owned(),
    }
}
