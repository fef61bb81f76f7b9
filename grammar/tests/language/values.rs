use proptest::prelude::*;
use serde_json::json;
use skillrun_grammar::{Arithmetic, Function, Type};

use crate::{graph, robustness::seeded, skill};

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

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn arithmetic_on_whole_numbers_is_exact_or_an_error(a in any::<i64>(), b in any::<i64>(), shift in 0..64_u32) {
        let b = b >> shift;
        let (wide_a, wide_b) = (i128::from(a), i128::from(b));
        for (operator, exact) in [
            (Arithmetic::Add, Some(wide_a + wide_b)),
            (Arithmetic::Subtract, Some(wide_a - wide_b)),
            (Arithmetic::Multiply, Some(wide_a * wide_b)),
            (Arithmetic::Remainder, wide_a.checked_rem(wide_b)),
        ] {
            let expected = exact.and_then(|it| i64::try_from(it).ok()).map(|it| json!(it));
            prop_assert_eq!(Function::Arithmetic(operator).apply(&[a.into(), b.into()]).ok(), expected);
        }
    }

    #[test]
    fn a_computed_duration_reads_back(count in -99_999..99_999_i64, unit in prop::sample::select(vec![1_i64, 1_000, 60_000, 3_600_000])) {
        let text = Function::FromMillis.apply(&[(count * unit).into()]).unwrap();
        prop_assert_eq!(Function::ToMillis.apply(&[text]).unwrap(), json!(count * unit));
    }
}
