use skillrun_grammar::{Addition, AdditionError, Fragment, add_blocks};

use crate::graph;

fn add(text: &str, additions: &[(&str, &str)]) -> Result<String, AdditionError> {
    let addition = |(target, statement): &(&str, &str)| Addition {
        target: (*target).into(),
        statements: vec![(*statement).into()],
    };
    add_blocks(
        &graph(text),
        &additions.iter().map(addition).collect::<Vec<_>>(),
    )
}

#[test]
fn blocks_go_under_their_steps_and_join_those_that_are_there() {
    let once = add(
        "## Steps\n1. Pack\n2. Ship\n",
        &[("exit", "verify `c`"), ("ship", "run `b`")],
    )
    .unwrap();
    assert_eq!(
        once,
        "## Steps\n1. Pack\n2. Ship\n   ```step\n   id ship\n   run `b`\n   ```\n\n```exit\nverify `c`\n```\n"
    );
    assert_eq!(
        add(&once, &[("ship", "idempotent")]).unwrap(),
        once.replace("`b`\n", "`b`\n   idempotent\n")
    );
}

#[test]
fn the_model_reads_the_same_prose_afterwards() {
    let prose = "Keep {{name}}, \\{{this}}, ${{ sha }} and {{{raw}}}.\n```\n{{code}}\n```";
    let hardened = add(
        &format!("## Step 1\n{prose}\n## Step 2\nShip.\n"),
        &[("step_1", "verify `a`")],
    )
    .unwrap();
    assert_eq!(
        graph(&hardened).steps[0]
            .prose
            .render(&serde_json::json!({}))
            .unwrap(),
        [Fragment::Text(prose.into())]
    );
}

#[test]
fn a_statement_cannot_leave_its_block() {
    assert_eq!(
        add("Fix it.", &[("exit", "```\nNew prose")]),
        Err(AdditionError::Fence("exit".into()))
    );
    assert_eq!(
        add("Fix it.", &[("example", "retry 1")]),
        Err(AdditionError::WholeFile)
    );
}
