//! The board and the prompts, at a pseudo-terminal.

use skillrun_testkit::*;

use crate::project;

const END_OF_INPUT: &str = "\x04";

const SHIP: &str = r#"
    ## Prepare
    ```step
    run `echo new > notes.txt; until [ ! -e hold ]; do sleep 0.02; done`
    ```
    ## Ship
    ```step
    approve "Ship it?"
    run `touch shipped`
    ```
"#;

fn ship() -> Project {
    project().skill("ship", SHIP).git()
}

#[test]
fn an_approval_shows_its_commands_and_files() {
    let project = ship();
    let terminal = Terminal::start(&project, "run ship")
        .sees("Approve?")
        .sees("Ship it?");
    terminal
        .sees("│ touch shipped")
        .sees("+ notes.txt")
        .sees("1 +new")
        .types("yep\n")
        .sees("Type yes or no.")
        .types("Y\n")
        .exits(0);
    assert!(project.exists("shipped"));
}

#[test]
fn only_a_yes_approves() {
    for (keys, code) in [
        ("n\n", 1),
        ("no, not yet\n", 1),
        ("yes, but\n\n", 3),
        ("\n", 3),
        (END_OF_INPUT, 3),
        ("y\x04\x04", 3),
    ] {
        let project = ship();
        Terminal::start(&project, "run ship")
            .sees("Approve?")
            .types(keys)
            .exits(code);
        assert!(!project.exists("shipped"), "{keys:?}");
    }
}

#[test]
fn a_yes_typed_before_the_question_does_not_count() {
    let project = ship().file("hold", "");
    let terminal = Terminal::start(&project, "run ship")
        .types("yes\n")
        .sees("yes");
    project.remove("hold");
    terminal.sees("Approve?").types("\n").exits(3);
}

#[test]
fn nor_does_one_that_was_only_begun() {
    let project = ship().file("hold", "");
    let terminal = Terminal::start(&project, "run ship").types("y");
    project.wait_for("notes.txt");
    project.remove("hold");
    terminal.sees("Approve?").types("\n").exits(3);
}

#[test]
fn a_piped_yes_and_a_ci_terminal_are_nobody() {
    ship().run_with_input("run ship", "yes\n").exits(3);
    assert!(
        !Terminal::start(&ship().var("CI", "true"), "run ship")
            .exits(3)
            .text()
            .contains("Approve?")
    );
}

#[test]
fn a_signal_interrupts_a_prompt() {
    let project = ship();
    let terminal = Terminal::start(&project, "run ship").sees("Approve?");
    project.sh(&format!("kill -INT {}", terminal.id()));
    terminal.exits(130);
    assert!(project.exists("HANDOFF.md") && !project.exists("shipped"));
}

#[test]
fn an_answer_is_asked_for_until_it_has_its_type() {
    let project = project().skill(
        "size",
        "## Size\n```step\nask count: int \"How many?\"\nrun `echo {{count}} > count`\n```\n",
    );
    Terminal::start(&project, "run size")
        .sees("Your answer")
        .types("several\n7\n")
        .exits(0);
    assert_eq!(project.read("count"), "7\n");
}

#[test]
fn a_person_decides_an_unknown_outcome() {
    let project = project().skill(
        "send",
        "## Send\n```step\nrun `echo once >> sent; sleep 600`\n```\n",
    );
    let running = project.spawn("run send");
    project.wait_for_line("sent");
    running.signal("TERM");
    running.wait().exits(143);
    Terminal::start(&project, "resume")
        .sees("[r]edo")
        .types("d\n")
        .exits(0);
    assert_eq!(project.read("sent"), "once\n");
}

#[test]
fn a_person_permits_one_call() {
    let model = ModelServer::script([bash("touch first"), bash("touch second"), done("touched")]);
    let project = project()
        .skill(
            "touch",
            "## Touch\nTouch them.\n```step\nverify `true`\n```\n",
        )
        .settings(json!({"permissions": {"ask": ["Bash(touch *)"]}}))
        .model(&model);
    let terminal = Terminal::start(&project, "run touch")
        .sees("│ touch first")
        .types("y\n");
    terminal.sees("│ touch second").types(END_OF_INPUT).exits(0);
    assert!(project.exists("first") && !project.exists("second"));
}

#[test]
fn the_board_shows_what_runs_and_what_is_next() {
    for colours in [true, false] {
        let project = ship().file("hold", "");
        let project = if colours {
            project
        } else {
            project.var("NO_COLOR", "1")
        };
        let terminal = Terminal::start(&project, "run ship")
            .sees("$ echo new")
            .sees("· Ship")
            .sees("0/2");
        project.remove("hold");
        let screen = terminal
            .sees("✓ Prepare")
            .sees("Approve?")
            .types("y\n")
            .exits(0);
        assert_eq!(screen.written().contains("\x1b[32m"), colours);
    }
}

#[test]
fn the_board_shows_what_is_left_of_the_quota() {
    let reply = bash("true").header("x-ratelimit-remaining-requests", "7");
    let model = ModelServer::script([reply, silence()]);
    let project = project()
        .skill("work", crate::provider_faults::ONE_STEP)
        .model(&model);
    Terminal::start(&project, "run work").sees("7 requests left");
}
