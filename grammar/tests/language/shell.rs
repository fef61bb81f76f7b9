use proptest::prelude::*;
use serde_json::{Value, json};
use skillrun_grammar::{Script, ShellPiece, UnsafeSlot, bind_shell};

use crate::robustness::seeded;

/// Binds the value at each `%%`.
fn bind(shell: &str, value: Value) -> Result<Script, UnsafeSlot> {
    let pieces = shell.split("%%").flat_map(|text| {
        [
            ShellPiece::Value(value.clone()),
            ShellPiece::Shell(text.into()),
        ]
    });
    bind_shell(&pieces.skip(1).collect::<Vec<_>>())
}

fn bash(script: &str) -> (Option<i32>, String) {
    let output = std::process::Command::new("bash")
        .env_clear()
        .args(["-euo", "pipefail", "-c", script])
        .output()
        .unwrap();
    (
        output.status.code(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn any_value_arrives_byte_for_byte_however_it_is_quoted(value in r#"([ -~\n\té中]|\$\(exit 9\)|'|"|\\|\*){0,12}"#) {
        let shell = r#"printf '<%s>' %% "%%" '%%' "a%%b" 'a%%b' "$(printf '%s.' %%)" # it's"#;
        let script = bind(shell, value.as_str().into()).unwrap();
        let expected = (Some(0), format!("<{value}><{value}><{value}><a{value}b><a{value}b><{value}.>"));
        prop_assert_eq!(&bash(&script.text), &expected);
        prop_assert_eq!(&bash(&script.shown), &expected);
    }
}

#[test]
fn a_list_is_one_argument_an_item_unless_it_is_part_of_a_string() {
    let printed = |shell, list| bash(&bind(shell, list).unwrap().text).1;
    assert_eq!(
        printed(r#"printf '<%s>' %% "%%" "in %%""#, json!(["a b", 2])),
        "<a b><2><a b><2><in a b, 2>"
    );
    assert_eq!(printed("set -- %%; echo $#", json!([])), "0\n");
}

#[test]
fn a_list_is_split_only_among_arguments() {
    let shown = |shell: &str| bind(shell, json!(["a", "b"])).unwrap().shown;
    for (shell, expected) in [
        (r#"X="%%" Y=%% c"#, "X='a, b' Y='a, b' c"),
        (r#"X=$(c d)"e f"%% c"#, r#"X=$(c d)"e f"'a, b' c"#),
        ("c >%% 2> '%%' >| d/%%", "c >'a, b' 2> 'a, b' >| d/'a, b'"),
        ("c <<< %% %%", "c <<< 'a, b' a b"),
        (r#"c d/"%%" '%%'.e"#, "c d/'a, b' 'a, b'.e"),
        ("[[ -n %% ]] && c %%", "[[ -n 'a, b' ]] && c a b"),
        (r#"X=1 c "%%">f ./%%"#, "X=1 c a b>f ./a b"),
        (r#"X=("%%") Y=$(c "%%")"#, "X=(a b) Y=$(c a b)"),
        ("c <(d %%) \\\n'%%'", "c <(d a b) \\\na b"),
    ] {
        assert_eq!(shown(shell), expected);
    }
}

#[test]
fn places_where_bash_would_interpret_a_value_are_refused() {
    for shell in [
        "cat <<E\n%%\nE",
        "cat <<-'E'\n%%\nE",
        "echo $((%%))",
        "((a + (%%)))",
        "echo ${a:%%}",
        "echo $'%%'",
        "echo \\%%",
        "[[ %% -gt 1 ]]",
        "[[ %% -gt\t1 ]]",
        "a[%%]=1",
        "if let \"n = %% + 1\"; then :; fi",
        "f() { local -r -i n=%%; }",
        "a # %%",
    ] {
        assert!(bind(shell, "x".into()).is_err(), "{shell}");
    }
    for shell in [
        "cat <<E\nit's\nE\necho %%",
        "cat <<< %%",
        "echo $((1 << 2)) %%",
        "[[ %% == a ]]",
        "echo $# a#b %%",
        "(cd a && echo %%)",
        "let n++; echo let %% a[%%]=1",
        "(let n++) && declare -r n=%% a[1]=%%",
        "a[1]=%%",
        "declare -i n=$(grep -c %% a)",
        "echo $(echo a) let %%",
        "declare -A a; a[%%]=1",
        "echo \"$(case a in a) echo %%;; (b) :;; esac)\" %%",
    ] {
        assert_eq!(
            bind(shell, "x y".into()).unwrap().shown,
            shell.replace("%%", "'x y'")
        );
    }
}

#[test]
fn a_nul_byte_is_an_error_and_is_not_dropped() {
    assert_eq!(
        bash(&bind("echo %%", "a\0b".into()).unwrap().text),
        (Some(126), String::new())
    );
}
