use skillrun_grammar::{Code, Options, StepKind, compile};

use crate::{Fixtures, compiled, errors, graph, source};

fn titles(text: &str) -> Vec<String> {
    graph(text)
        .steps
        .into_iter()
        .map(|step| step.title)
        .collect()
}

const CHECK: &str = "```step\nverify `true`\n```\n";

#[test]
fn steps_are_inferred_from_the_usual_forms() {
    for (text, expected) in [
        (
            "## Step 1: Pack\nA.\n## Step 2: Ship\nB.\n",
            vec!["Step 1: Pack", "Step 2: Ship"],
        ),
        (
            "### 🔍 **Phase 0a**\nA.\n### Phase 0b\nB.\n### Phase 1\nC.\n",
            vec!["🔍 Phase 0a", "Phase 0b", "Phase 1"],
        ),
        (
            "## 第一步 打包\n甲\n## 第二步 上传\n乙\n",
            vec!["第一步 打包", "第二步 上传"],
        ),
        (
            "## Workflow\n### 1. Pack\nA.\n## Aside\nB.\n### 2. Ship\nC.\n",
            vec!["1. Pack", "2. Ship"],
        ),
        (
            "## Process\n**Step 1: Pack it**\n\nA.\n\n**Step 2: Ship it**\n\nB.\n",
            vec!["Step 1: Pack it", "Step 2: Ship it"],
        ),
        (
            "## Rules\n1. A\n2. B\n3. C\n## Instructions\n1. **Pack it**: now\n2. Ship it.\n",
            vec!["Pack it", "Ship it"],
        ),
        (
            "## 步骤\n1. 打包\n```sh\nmake\n```\n2. 上传\n",
            vec!["打包", "上传"],
        ),
        (
            "##步骤\n1、打包\n2.上传\n3.\u{a0}通知\n",
            vec!["打包", "上传", "通知"],
        ),
        (
            "##\u{a0}Step\u{a0}1\nA.\n##\u{3000}Step 2\nB.\n",
            vec!["Step\u{a0}1", "Step 2"],
        ),
        (
            "## A\n## B\nFollow these steps:\n\n1. Pack\n2. Ship\n",
            vec!["Pack", "Ship"],
        ),
        (
            "<task>\n1. Pack the code\n2. Sign the code\n3. Ship\n</task>\n",
            vec!["Pack the code", "Sign the code", "Ship"],
        ),
    ] {
        assert_eq!(titles(text), expected, "{text}");
    }
}

#[test]
fn in_doubt_a_file_is_one_step() {
    let small = format!(
        "## Steps\n1. A\n2. B\n## Background\n{}",
        "Words. ".repeat(100)
    );
    for text in [
        "## 1. Colours\nA.\n## 2. Fonts\nB.\n",
        "## Step 1\nA.\n## Step 3\nB.\n",
        "## Step 1\nA.\n## Step 2\nB.\n## Step 1\nC.\n",
        "## Examples\n### Step 1\nA.\n### Step 2\nB.\n",
        "## Add workflow\n1. A\n2. B\n## Remove workflow\n1. C\n2. D\n",
        "## Steps\n- [ ] A\n- [ ] B\n",
        "Write this:\n```md\n## Step 1\n## Step 2\n```\n",
        &small,
    ] {
        let graph = graph(text);
        assert_eq!(graph.steps.len(), 1, "{text}");
        assert_eq!(graph.steps[0].prose.text(), text.trim());
    }
}

#[test]
fn inference_can_be_turned_off() {
    let compiled = compile(
        "example",
        source("## Steps\n1. A\n2. B\n"),
        &Fixtures,
        Options { single_step: true },
    );
    assert_eq!(compiled.graph.unwrap().steps.len(), 1);
}

#[test]
fn no_text_is_lost_between_steps_and_shared_text() {
    let graph = graph(
        "# T\nIntro.\n## Steps\n1. Pack\n   - well\n\n```sh\nmake\n```\n2. Ship\n\n```sh\nscp\n```\nThen rest.\n## Notes\nCalm.\n",
    );
    assert_eq!(
        graph.steps[0].prose.text(),
        "Pack\n- well\n\n```sh\nmake\n```"
    );
    assert_eq!(graph.steps[1].prose.text(), "Ship\n\n```sh\nscp\n```");
    assert_eq!(
        graph.shared.text(),
        "# T\nIntro.\n## Steps\n\nThen rest.\n## Notes\nCalm."
    );
}

#[test]
fn a_block_adds_steps_and_removes_none() {
    let indented = CHECK.replace("\n", "\n   ");
    assert_eq!(
        titles(&format!(
            "## Step 1\nA.\n## Step 2\nB.\n{CHECK}## Step 3\nC.\n"
        ))
        .len(),
        3
    );
    assert_eq!(
        titles(&format!("## X\n## Y\n1. A\n2. B\n   {indented}\n3. C\n")),
        ["A", "B", "C"]
    );
    assert_eq!(titles(&format!("1. A\n{CHECK}2. B\n{CHECK}")), ["A", "B"]);
    assert_eq!(
        titles(&format!(
            "## Rules\nR.\n## A\n{CHECK}## B\nWork.\n## C\n{CHECK}## Notes\nN.\n"
        )),
        ["A", "B", "C"]
    );
    assert_eq!(
        titles(&format!("## A\n1. one\n2. two\n\n{CHECK}## B\n{CHECK}")),
        ["A", "B"]
    );
    assert_eq!(titles(&format!("Fix the bug.\n{CHECK}")), ["example"]);
    assert_eq!(
        titles("# Fix\nFix the bug.\n```exit\nverify `true`\n```\n"),
        ["Fix"]
    );
    assert!(titles("# Audit\n```exit\nverify `true`\n```\n").is_empty());
}

#[test]
fn headings_beside_the_steps_are_named() {
    let text = format!(
        "## Rules\nR.\n## A\n{CHECK}## Ship\nS.\n## Done when\n```exit\nverify `true`\n```\n"
    );
    let notes = compiled(&text)
        .diagnostics
        .into_iter()
        .filter(|found| found.code == Code::SharedHeading);
    assert_eq!(notes.map(|note| note.line()).collect::<Vec<_>>(), [1, 7]);
    assert_eq!(graph(&text).shared.text(), "## Rules\nR.\n\n## Ship\nS.");
}

#[test]
fn a_step_needs_a_model_only_for_prose_or_an_output() {
    let text = format!(
        "## A\n<!-- later -->\n{CHECK}\n---\n## B\nWork.\n{CHECK}## C\n```step\noutput n: int\n```\n\
         ## D\nRun `make`.\n## E\nWhy.\n```step\nrun `make`\n```\n"
    );
    let kinds: Vec<_> = graph(&text).steps.iter().map(|step| step.kind()).collect();
    assert_eq!(
        kinds,
        [
            StepKind::Check,
            StepKind::Model,
            StepKind::Model,
            StepKind::Model,
            StepKind::Run
        ]
    );
}

#[test]
fn ids_come_from_titles_and_never_clash() {
    let ids: Vec<_> = graph("## Steps\n1. Run it\n2. Run it\n3. Exit\n4. 🎉\n")
        .steps
        .into_iter()
        .map(|step| step.id)
        .collect();
    assert_eq!(ids, ["run_it", "run_it_2", "exit_step", "step_4"]);
    graph(
        "## 1. Don't build\n```step\noutput n: int = 1\n```\n## B\n```step\nverify dont_build.n > 0\n```\n",
    );
    assert_eq!(
        errors(&format!("## A\n{CHECK}## A\n{CHECK}")),
        ["duplicate at «## A»"]
    );
}

#[test]
fn a_block_that_markdown_would_lose_is_an_error() {
    for text in [
        "## A\n```Step\nverify `x`\n```\n",
        "## A\n```step build\nverify `x`\n```\n",
        "## A\n```step\nverify `x`\n",
        "## A\n\n    ```step\n    verify `x`\n    ```\n",
        "## A\n> ```step\n> verify `x`\n> ```\n",
        "## A\n```sh\nmake\n```step\nverify `x`\n```\n",
        "## A\nWork. ```step\nverify `x`\n```\n",
        "## A\n``step\nverify `x`\n``\n",
        "1. A\n   ```step\nverify `x`\n   ```\n",
    ] {
        assert!(
            errors(text)
                .iter()
                .any(|error| error.starts_with("lost-block")),
            "{text}"
        );
    }
    for example in [
        format!("Write:\n````md\n{CHECK}````\n"),
        format!("Go.\n<!--\n{CHECK}-->\n"),
        "```steps\n1. Go\n```\n".into(),
    ] {
        assert!(graph(&example).plain, "{example}");
    }
    assert_eq!(
        graph(&format!("## A\n<details>\n{CHECK}</details>\n")).steps[0]
            .verifies
            .len(),
        1
    );
}

#[test]
fn success_criteria_become_a_judged_exit_check() {
    let graph = graph(
        "## Steps\n1. Pack the code\n2. Ship the code\n## ✅ Success Criteria\n- It is live\n",
    );
    assert_eq!(graph.exit.verifies.len(), 1);
    assert!(format!("{:?}", graph.exit.verifies[0].expr).contains("It is live"));
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let text = "---\nallowed-tools: Read\n---\n1. A\n   ```step\n   run ``cat <<EOF\n   x\n   EOF``\n   ```\n2. B\n";
    let clean = format!("{:?}", graph(text));
    assert!(clean.contains(r"cat <<EOF\nx\nEOF"));
    for saved in [
        text.replace('\n', "\r\n"),
        text.replacen('\n', "\r\n", 4),
        format!("\u{feff}{text}"),
    ] {
        assert_eq!(format!("{:?}", graph(&saved)), clean);
    }
}
