//! Runbooks' statements, and delivery, in a host's conversation.

use skillrun_testkit::*;

use super::{fake::FakeHost, has, site, status};

const WORK: &str = "## Work\nDo it.\n```step\nverify true\n```\n";

fn deciding(decision: &str) -> Value {
    json!({"action": "accept", "content": {"decision": decision}})
}

#[test]
fn a_manual_step_is_the_person_s_and_their_word_is_checked() {
    let skill = "## Post\nPost the notice.\n```step\nmanual\nverify exists(\"posted\")\n```\n";
    for agent in ["claude", "codex"] {
        let project = site().skill("s", skill);
        let host = FakeHost::start(&project, agent, "one");
        host.types("/s");
        host.bash("touch posted").unwrap_err();
        host.done();
        has(&host.shown.borrow(), "Post the notice.");
        assert_eq!(status(&project), "paused");
        host.bash("touch posted").unwrap_err();

        host.form_result.replace(deciding("approve"));
        host.types("skillrun continue");
        has(&host.done(), "exists(\"posted\") did not hold");
        project.write("posted", "");
        has(&host.types("skillrun continue"), "s passed");
    }
}

#[test]
fn the_items_of_a_step_with_no_tools_stay_out_of_the_conversation() {
    let sort = "## Sort\nSort {{ticket}}.\n```step\nfor ticket in [\"apple\", \"pear\"]\ntools none\nverify true\n```\n";
    let model = ModelServer::always(done("Sorted."));
    let project = site().skill("s", &format!("{sort}{WORK}")).model(&model);
    let host = FakeHost::start(&project, "claude", "one");
    has(&host.types("/s"), "# Step 2 of 2: Work");
    assert_eq!(model.count(), 2);
    model.request(1).has("Sort pear").lacks("Sort apple");
    has(&host.done(), "s passed");
}

#[test]
fn a_host_that_ends_twice_over_does_not_stop_the_clean_up() {
    let tidy = "## Tidy\n```step\nfinally\nrun `touch began; until [ -e go ]; do sleep 0.1; done; touch tidy`\n```\n";
    let project = site().skill("s", &format!("{WORK}{tidy}"));
    let host = FakeHost::start(&project, "claude", "one");
    host.types("/s");
    let end = || {
        let mut hook = project.spawn("host hook claude --from project");
        hook.send(r#"{"session_id": "one", "hook_event_name": "SessionEnd"}"#);
        std::thread::spawn(|| hook.wait().passes())
    };
    let first = end();
    project.wait_for("began");
    let second = end();
    // Time for the second to reach the run, which must not change what comes of it.
    std::thread::sleep(std::time::Duration::from_secs(1));
    project.write("go", "");
    first.join().unwrap();
    second.join().unwrap();
    assert!(project.exists("tidy"));
}

#[test]
fn a_model_s_clean_up_does_not_wait_for_a_conversation_that_has_stopped() {
    let tidy = "## Tidy\nTidy up.\n```step\nfinally\ntools Write\nverify exists(\"tidy\")\n```\n";
    let model = ModelServer::script([write("tidy", "").and(done("Tidied."))]);
    let project = site().skill("s", &format!("{WORK}{tidy}")).model(&model);
    let host = FakeHost::start(&project, "claude", "one");
    host.types("/s");
    has(&host.types("skillrun stop"), "was interrupted");
    assert!(project.exists("tidy"));
}

#[test]
fn a_run_that_is_finished_in_a_conversation_is_still_delivered() {
    let skill = "## Mark\n```step\napprove \"Go on?\"\nrun `touch mark`\n```\n";
    let project = site().skill("s", skill).git();
    project.run("run s --branch=marked").exits(3);
    let host = FakeHost::start(&project, "claude", "one");
    host.form_result.replace(deciding("approve"));
    host.types("skillrun continue");
    host.done();
    assert_eq!(project.sh("git diff --name-only main marked"), "mark");
}
