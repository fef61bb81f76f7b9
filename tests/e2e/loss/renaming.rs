//! Renaming a step that has not passed neither repeats its effects nor loses its undo.

use super::*;

const CHARGE: &str = "run `echo charged >> ../log`\nverify `test -e ../ok`";

fn skill(heading: &str, statements: &str) -> String {
    format!("## {heading}\n```step\n{statements}\n```\n")
}

/// A run whose one step has failed as `pay`, and is now called `charge`.
fn renamed(statements: &str) -> Project {
    let project = project().skill("job", &skill("Pay", statements));
    assert_ne!(project.run("run job").code, 0);
    project.write_skill("job", &skill("Charge", statements));
    project.file("../ok", "")
}

#[test]
fn a_step_that_has_had_an_effect_keeps_its_id() {
    let statements = format!("{CHARGE}\nundo `echo refunded >> ../log`");
    let project = renamed(&statements);
    project.run("resume").exits(2).has("`id pay`");
    project.write_skill("job", &skill("Charge", &format!("id pay\n{statements}")));
    project.run("resume").passes();
    project.run("undo").passes();
    assert_eq!(project.read("../log"), "charged\nrefunded\n");
}

#[test]
fn so_does_an_item_a_cut_off_command_and_an_undo_that_is_owed() {
    for statements in [
        format!("for n in [1]\n{CHARGE}"),
        "run `sleep 600`\ntimeout 1s".to_owned(),
        format!("{CHARGE}\nidempotent\nundo `true`"),
    ] {
        renamed(&statements).run("resume").exits(2).has("`id pay`");
    }
}

#[test]
fn a_step_that_is_safe_to_repeat_may_be_renamed() {
    for statements in [&format!("{CHARGE}\nidempotent"), "run `test -e ../ok`"] {
        renamed(statements).run("resume").passes();
    }
}
