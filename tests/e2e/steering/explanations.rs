//! What a run prints when its result is words.

use super::*;

const WORDS: &str = "The note has one word.\n\nIt says that something is broken, but not what.";

#[test]
fn an_explanation_is_printed_whole_wherever_the_model_puts_it() {
    let summary = || done("Explained.");
    for turns in [
        vec![text(WORDS).and(summary())],
        vec![text(WORDS), summary()],
        vec![done(WORDS)],
    ] {
        let model = ModelServer::script([text("Let me look.").and(read("note"))]);
        model.push(turns);
        let project = fixing("Explain the note.", &model);
        assert_eq!(project.run("run fix").passes().stdout, format!("{WORDS}\n"));
        assert_eq!(project.run("show --format json").json()["result"], WORDS);
    }
}

#[test]
fn each_explaining_step_is_printed_and_other_work_keeps_its_summary() {
    let step = |title| format!("## {title}\nDo it.\n```step\nverify true\n```\n");
    let model = ModelServer::script([
        text(WORDS).and(done("Explained.")),
        text("That should do it.").and(done("Hm.")),
        write("note", "fixed"),
        text("I have changed\nthe note.").and(done("Fixed it.")),
    ]);
    let project = fixing(&["Explain", "Think", "Change"].map(step).concat(), &model);
    assert_eq!(
        project.run("run fix").passes().stdout,
        format!("{WORDS}\n\nFixed it.\n")
    );
}

#[test]
fn a_judge_reads_the_explanation() {
    let model = ModelServer::script([
        text(WORDS).and(done("Explained.")),
        verdict(true, "It does."),
    ]);
    fixing("Explain the note. You must say how long it is.", &model)
        .run("run fix")
        .passes();
    model.request(1).has("The note has one word.");
}
