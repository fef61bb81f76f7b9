//! No input panics, and input past a limit is refused.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use skillrun_grammar::{Code, analyze, complete, limits};

use crate::{Fixtures, compiled, errors, graph, skill, source};

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[rustfmt::skip]
const MARKDOWN: &[&str] = &[
    "\n", "\n\n", "---\n", "   ", "\t", "## ", "1. ", "2) ", "> ", "```", "```step\n", "```exit\n", "```skill\n", "```!\n", "`",
    "Step 1", "Step 2", "Steps", "第二步", "**", "<a>", "<!--", "-->", "{{", "}}", "{{#each x}}", "{{/each}}", "\\", "$1",
    "$ARGUMENTS[", "${CLAUDE_X", "!`", "@", "é", "：", "hooks:", "allowed-tools: ", "[", "verify ", "input x: [int]\n", "\0",
];

#[rustfmt::skip]
const EXPRESSION: &[&str] = &[
    " ", "(", ")", "[", "]", "{", "}", ",", ":", ".", "\"", "`", "``", "/", "\\", "#", "\n", "{{", "}}", "x", "a", "n", "1", "1.5",
    "null", " not ", " and ", " or ", " in ", " matches ", " ?? ", " == ", " else ", "len(", "passed(", "git.log(", "`c`", ".json",
    "\"s\"", "中", "$((", "<<", "'",
];

fn text_of(parts: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(parts), 0..most).prop_map(|parts| parts.concat())
}

/// Either a graph or an error, and every span inside its file.
fn survives(text: &str) {
    let compiled = compiled(text);
    assert_eq!(
        compiled.graph.is_none(),
        compiled.diagnostics.iter().any(|found| found.is_error())
    );
    for found in &compiled.diagnostics {
        assert!(
            found
                .source_file
                .text()
                .get(found.span.start..found.span.end)
                .is_some(),
            "{found:?}"
        );
    }
    let source = source(text);
    let middle = source
        .text()
        .floor_char_boundary(source.text().len() * 3 / 4);
    analyze("example", &source, &Fixtures).mention_at(middle);
    complete("example", &source, &Fixtures, middle);
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn no_markdown_panics(text in text_of(MARKDOWN, 40)) {
        survives(&text);
    }

    #[test]
    fn no_statement_panics(start in select(&["verify ", "run ", "for i in ", "output o: ", "hook Stop ", "tools ", "use deploy"][..]), rest in text_of(EXPRESSION, 10)) {
        survives(&skill(&format!("skill: input x: json --- output n: int? = 1 --- {start}{rest}")));
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let many = |line: fn(usize) -> String, count| (0..count).map(line).collect::<String>();
    for text in [
        "x".repeat(limits::FILE_BYTES + 1),
        skill(&format!(
            "skill: {}def f30() = true",
            many(
                |n| format!("def f{n}() = {}f{}()\n", "not ".repeat(100), n + 1),
                30
            )
        )),
        many(
            |n| format!("## S{n}\n```step\nuse deploy(\"prod\")\n```\n"),
            limits::STEPS / 2 + 1,
        ),
        format!("---\na: {}\n---\nGo.", "[".repeat(10_000)),
        format!(
            "---\na: &a [{}]\nb: [{}]\n---\nGo.",
            "x,".repeat(10_000),
            "*a,".repeat(10_000)
        ),
        skill(&format!(
            "skill: input a: string --- > {}",
            "{{a}}".repeat(limits::TEMPLATE_TAGS + 1)
        )),
        "## A\n```step\n```\n".repeat(limits::STEPS + 1),
        skill(&format!("verify {}", "(".repeat(10_000))),
        skill(&format!(
            "verify \"{{{{{}}}}}\" == \"\"",
            "(".repeat(10_000)
        )),
        skill(&format!("verify {}true", "not ".repeat(10_000))),
        skill(&format!("verify true{}", " or true".repeat(10_000))),
        skill(&format!("> {}", "{{#if a}}".repeat(10_000))),
        skill(&format!(
            "> {{{{#if a}}}}{}{{{{/if}}}}",
            "{{else if a}}".repeat(10_000)
        )),
        skill(&format!(
            "skill: {}def f200() = true",
            many(|n| format!("def f{n}() = f{}()\n", n + 1), 200)
        )),
        skill(&format!(
            "skill: def f0() = true\n{}",
            many(|n| format!("def f{}() = f{n}() or f{n}()\n", n + 1), 30)
        )),
    ] {
        assert!(
            errors(&text)
                .iter()
                .any(|error| error.starts_with(Code::TooLarge.as_str())),
            "{}",
            &text[..60]
        );
    }
}

#[test]
fn input_at_the_limits_is_checked() {
    graph(&skill(&format!(
        "verify true{}",
        " or true".repeat(limits::OPERATORS)
    )));
    graph(&skill(&format!(
        "verify {}true{}",
        "(".repeat(limits::NESTING),
        ")".repeat(limits::NESTING)
    )));
    let steps = (0..limits::STEPS).map(|n| format!("## S{n}\n```step\nrun `a`\n```\n"));
    assert_eq!(graph(&steps.collect::<String>()).steps.len(), limits::STEPS);
}

#[test]
fn warnings_never_crowd_out_an_error() {
    let steps: String = (0..2 * limits::DIAGNOSTICS)
        .map(|n| format!("## S{n}\n```step\nmodel opus\n```\n"))
        .collect();
    assert_eq!(
        errors(&format!("{steps}```exit\nverify nope\n```\n")),
        ["unknown-name at «nope»"]
    );
}
