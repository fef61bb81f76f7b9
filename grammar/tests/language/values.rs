use serde_json::json;
use skillrun_grammar::Type;

use crate::{graph, skill};

fn ty(written: &str) -> Type {
    graph(&skill(&format!(
        "skill: input x: {written} --- verify true"
    )))
    .inputs
    .remove(0)
    .ty
}

#[test]
fn a_type_is_shown_as_written() {
    for written in [
        "[{file: path, n: int?}]",
        r#""a" | "b""#,
        r#"("a" | "b")?"#,
        "json",
    ] {
        assert_eq!(ty(written).to_string(), written);
    }
}

#[test]
fn a_mismatch_names_the_field() {
    let error = ty("[{file: path}]")
        .admit(json!([{"file": "a"}, {"file": 3}]))
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "at `[1].file`: expected a relative path inside the workspace, but got 3"
    );
}

#[test]
fn a_record_has_exactly_its_declared_fields() {
    assert_eq!(
        ty("{a: int, b: bool?}").admit(json!({"a": 2.0, "c": 1})),
        Ok(json!({"a": 2, "b": null}))
    );
}

#[test]
fn a_path_stays_inside_the_workspace() {
    for path in ["/etc/passwd", "..", "a/../../b", ""] {
        assert!(Type::Path.admit(path.into()).is_err(), "{path}");
    }
    assert!(Type::Path.admit("./a/../b..c".into()).is_ok());
}

#[test]
fn typed_text_becomes_a_value() {
    for (written, text, value) in [
        ("string", "12", json!("12")),
        ("bool", "Yes", json!(true)),
        ("int?", "", json!(null)),
        ("[int]", "1, 2", json!([1, 2])),
        ("[string]", r#"["a,b"]"#, json!(["a,b"])),
    ] {
        assert_eq!(ty(written).parse_value(text), Ok(value));
    }
    assert!(Type::Int.parse_value("1.5").is_err());
}
