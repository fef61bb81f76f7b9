//! A long command's output, in a log.

use super::*;

fn running(command: &str) -> Project {
    project().skill("work", &format!("## Work\n```step\nrun `{command}`\n```\n"))
}

#[test]
fn it_is_shown_as_it_comes_and_is_harmless() {
    let project = running(&format!("cat ../first; {HOLD}; echo LAST''LINE"))
        .file(
            "../first",
            &format!(
                "FIRST\n::error::\x1b[2Jforged {API_KEY}\n::add-mask::swordfish\n##teamcity[x]\n"
            ),
        )
        .var("ANTHROPIC_API_KEY", API_KEY)
        .var("GITHUB_ACTIONS", "true");
    let run = project.spawn("run work");
    wait_until("the first line", || run.stderr().contains("│ FIRST"));
    release(&project);
    let output = run
        .wait()
        .passes()
        .lacks(API_KEY)
        .lacks("swordfish")
        .lacks("##teamcity")
        .lacks("\x1b")
        .lacks("\n::error");
    assert!(
        output.stderr.find("│ LASTLINE").unwrap() < output.stderr.find("::endgroup::").unwrap()
    );
}

#[test]
fn a_flood_is_bounded_and_its_end_is_shown() {
    let project =
        running("touch held; while [ -e held ]; do seq 20000; sleep 0.05; done; echo LAST''LINE");
    let run = project.spawn("run work");
    wait_until("the bound", || run.stderr().matches('│').count() >= 1000);
    release(&project);
    let output = run.wait().passes().has("bytes left out").has("│ LASTLINE");
    assert!(output.stderr.lines().count() < 1100);
}

#[test]
fn a_value_that_a_slow_command_gives_and_a_quiet_run_log_nothing() {
    running("sleep 3; exec printf %s%s THE VALUE")
        .run("run work")
        .passes()
        .lacks("THEVALUE");
    running("echo THE''NEWS; sleep 3")
        .run("run work -q")
        .passes()
        .lacks("THENEWS");
}

#[test]
fn a_secret_with_a_colour_code_inside_is_masked() {
    let project = running("echo \"is $MY_TOKEN\" | grep --color=always abc; false")
        .var("MY_TOKEN", "tok-abc-123456789")
        .var("GITHUB_ACTIONS", "true");
    project
        .run("run work")
        .exits(1)
        .has("│ is [secret:MY_TOKEN]")
        .lacks("123456789");
    for text in [project.read("HANDOFF.md"), project.recorded()] {
        assert!(!text.contains("-123456789"), "{text}");
    }
}
