use serde_json::{Value, json};
use skillrun_grammar::Fragment;

use crate::{errors, graph, skill};

/// The first step's text, with each placeholder in ‹ ›.
fn shown(text: &str, data: Value) -> String {
    fn show(fragment: &Fragment) -> String {
        match fragment {
            Fragment::Text(text) => text.clone(),
            Fragment::Arguments => "‹all›".into(),
            Fragment::Argument { index, .. } => format!("‹{index}›"),
            Fragment::Variable { name } => format!("‹{name}›"),
            Fragment::Command(inner) => {
                format!("‹!{}›", inner.iter().map(show).collect::<String>())
            }
            Fragment::Value(value) => format!("‹{value}›"),
            Fragment::File(path) => format!("‹@{path}›"),
        }
    }
    graph(text).steps[0]
        .prose
        .render(&data)
        .unwrap()
        .iter()
        .map(show)
        .collect()
}

fn native(prose: &str) -> String {
    format!(
        "```skill\ninput x: string\ninput xs: [{{n: int}}]\ninput o: [int]?\n```\n## A\n{prose}\n```step\n```\n"
    )
}

#[test]
fn placeholders_are_found() {
    for (text, expected) in [
        ("Fix $ARGUMENTS and $ARGUMENTS[1].", "Fix ‹all› and ‹1›."),
        ("Move $0 to $1.", "Move ‹0› to ‹1›."),
        (
            "Move `src/$1/a` to $2.\n```sh\nls $1\n```",
            "Move `src/‹0›/a` to ‹1›.\n```sh\nls ‹0›\n```",
        ),
        (
            "---\narguments: issue branch\n---\n$branch, $issue, $issues",
            "‹1›, ‹0›, $issues",
        ),
        (r"\$1 \$ARGUMENTS \\$ARGUMENTS", r"$1 $ARGUMENTS \\‹all›"),
        (
            "${CLAUDE_SKILL_DIR}/a ${user_config.KEY} ${HOME}",
            "‹CLAUDE_SKILL_DIR›/a ‹user_config.KEY› ${HOME}",
        ),
        (
            "Log: !`git log $1 | awk '{print $2}'`",
            "Log: ‹!git log ‹0› | awk '{print $2}'›",
        ),
        (
            "- Now:\n  ```!\n  date\n  pwd\n  ```",
            "- Now:\n  ‹!date\npwd›",
        ),
        (
            "See @docs/a.md, @$1 or me@example.com `@x`.",
            "See ‹@docs/a.md›, ‹@›‹0› or me@example.com `@x`.",
        ),
    ] {
        assert_eq!(shown(text, json!({})), expected);
    }
}

#[test]
fn what_only_looks_like_a_placeholder_stays_as_written() {
    for text in [
        "It is $1.50, or $1,000, $2M, $10 or $1/month.",
        "That costs $1 and it is $0 to join.",
        "Give them $5.",
        "Use awk `$0` for the line.",
        "```sh\nawk '{\n  print $1\n}'\necho $0\n```",
        "```sql\nSELECT $1\n```",
        "Example:\n```md\nStatus: !`git status`\n```",
        "Write `` !`cmd` `` or call `info!` and `warn!`.",
        "Helm has {{ .Values.tag }} and Actions ${{ github.sha }}.",
    ] {
        assert_eq!(shown(text, json!({})), text);
        assert_eq!(
            shown(&native(&format!("{{{{x}}}}\n{text}")), json!({"x": "x"})),
            format!("x\n{text}")
        );
    }
    assert_eq!(
        shown("A plain {{name}} {{#if", json!({})),
        "A plain {{name}} {{#if"
    );
}

#[test]
fn templates_are_filled_in() {
    let data = json!({"x": "<a & b>", "xs": [{"n": 1}, {"n": 2}], "o": null});
    for (prose, expected) in [
        (
            "{{#each xs}}\n- {{@index}} {{n}} {{x}}\n{{/each}}",
            "- 0 1 <a & b>\n- 1 2 <a & b>\n",
        ),
        (
            "{{#each xs as |item|}}{{item.n}}{{../x}}{{/each}}",
            "1<a & b>2<a & b>",
        ),
        ("[{{o}}{{#each o}}{{this}}{{/each}}]", "[]"),
        ("{{#if (gt (len xs) 1)}}many{{else}}few{{/if}}", "many"),
        (
            "{{xs}} {$ARGUMENTS} \\{{x}}",
            r#"[{"n":1},{"n":2}] {‹all›} {{x}}"#,
        ),
        ("{{x}}\n```\n{{x}}\n```", "<a & b>\n```\n{{x}}\n```"),
        (
            "{{#each xs}} !`echo {{n}}`{{/each}}",
            " ‹!echo ‹1›› ‹!echo ‹2››",
        ),
    ] {
        assert_eq!(shown(&native(prose), data.clone()), expected);
    }
}

#[test]
fn prose_compares_as_expressions_do() {
    let inputs =
        "```skill\ninput d: duration\ninput n: number\ninput env: \"test\" | \"prod\"\n```\n";
    let with = |test: &str| format!("{inputs}{{{{#if ({test})}}}}yes{{{{else}}}}no{{{{/if}}}}\n");
    for (test, expected) in [
        ("gt d \"5m\"", "yes"),
        ("eq d \"600s\"", "yes"),
        ("eq n 2", "yes"),
        ("lt n 10", "yes"),
        ("gte n 3", "no"),
        ("ne env \"prod\"", "no"),
    ] {
        let data = json!({"d": "10m", "n": 2.0, "env": "prod"});
        assert_eq!(shown(&with(test), data), expected, "{test}");
    }
    assert_eq!(errors(&with("eq env \"prodd\"")), ["wrong-type at «prodd»"]);
    assert_eq!(errors(&with("eq n 1 2")), ["template at «eq»"]);
}

#[test]
fn an_inserted_value_is_only_ever_text() {
    let value = " !`touch x` @secret $ARGUMENTS {{x}} {{__fragment 0}} ${CLAUDE_SKILL_DIR}";
    assert_eq!(
        shown(&native("{{x}}|{{{x}}}|{{~x~}}"), json!({"x": value})),
        [value; 3].join("|")
    );
}

#[test]
fn templates_are_checked_with_the_skill() {
    for (prose, error) in [
        ("{{y}}", "unknown-name at «y»"),
        ("{{#each xs}}{{m}}{{/each}}", "unknown-name at «m»"),
        ("{{#each x}}{{/each}}", "wrong-type at «each»"),
        ("{{#if x}}", "template at «{{#if x}}»"),
        ("{{ x | upper }}", "template at «{{ x | upper }}»"),
        ("{{shout x}}", "template at «shout»"),
        ("{{> other}}", "template at «>»"),
        (
            "!`echo $(( {{x}} ))`",
            "unsafe-value at «!`echo $(( {{x}} ))`»",
        ),
    ] {
        assert_eq!(errors(&native(prose)), [error]);
    }
    assert_eq!(
        errors(&skill("skill:\n> Then {{a.n}}. --- output n: int = 1")),
        ["not-made-yet at «a»"]
    );
}
