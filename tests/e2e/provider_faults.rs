//! A model service that fails, over each API.

use skillrun_testkit::*;

use crate::project;

/// One model step whose check always holds, so that only the service can fail the run.
pub const ONE_STEP: &str = "
    ---
    allowed-tools: Bash
    ---
    ## Work
    Do the work.
    ```step
    verify `true`
    ```
";

/// Runs the step against these turns, over each API.
fn each_api(config: &str, turns: &[Turn], check: impl Fn(Output, &ModelServer, &Project)) {
    for api in Api::ALL {
        println!("over {api:?}");
        let model = ModelServer::script(turns.to_vec());
        let project = project()
            .skill("work", ONE_STEP)
            .model_over(&model, api)
            .impatient()
            .user_config(config);
        check(project.run("run work --format json"), &model, &project);
    }
}

fn thrice(turn: Turn) -> [Turn; 3] {
    [turn.clone(), turn.clone(), turn]
}

#[test]
fn a_rejected_first_request_fails_the_run_and_gives_the_cause() {
    let rejection = status(401, &format!("bad key {API_KEY}"));
    each_api("", &[rejection], |output, model, project| {
        let result = output
            .exits(5)
            .has("HTTP 401: bad key")
            .has("_API_KEY)")
            .lacks(API_KEY)
            .json();
        assert_eq!(
            (&result["status"], &result["is_error"]),
            (&json!("failed"), &json!(true))
        );
        assert!(project.read("HANDOFF.md").contains("bad key"));
        assert!(!project.recorded().contains(API_KEY));
        assert_eq!(
            model.count(),
            1,
            "neither the request nor the step is tried again"
        );
    });
}

#[test]
fn a_passing_overload_costs_only_two_logged_waits() {
    each_api(
        "",
        &[status(529, "busy"), status(529, "busy"), done("ok")],
        |output, model, project| {
            output.passes().stderr_has("busy");
            assert_eq!(project.events("model_retried").len(), 2);
            assert_eq!(model.request(0).body, model.request(2).body);
        },
    );
}

#[test]
fn an_endless_rate_limit_ends_with_the_retries() {
    each_api(
        "",
        &thrice(status(429, "slow down")),
        |output, model, project| {
            output.exits(5);
            assert!(
                project
                    .read("HANDOFF.md")
                    .contains("gave up after 2 retries")
            );
            assert_eq!(model.count(), 3);
        },
    );
}

#[test]
fn a_wait_that_the_service_names_is_kept_unless_it_passes_the_deadline() {
    let turns = [
        status(429, "soon").header("retry-after-ms", "37"),
        status(429, "later").header("retry-after", "259200"),
    ];
    each_api("", &turns, |output, model, project| {
        output
            .exits(5)
            .has("a retry in 3days would pass the deadline");
        assert!(project.recorded().contains("\"wait_ms\":37,"));
        assert_eq!(model.count(), 2);
    });
}

#[test]
fn silence_times_out_and_so_do_keep_alives() {
    each_api(
        "idle = '100ms'",
        &[silence(), done("never sent").stall(), pings()],
        |output, _, project| {
            output.exits(5).steps_are(&[("work", "failed")]);
            assert!(project.read("HANDOFF.md").contains("timed out"));
        },
    );
}

#[test]
fn a_stream_that_breaks_off_is_never_a_reply() {
    let reply = || bash("touch ran").and(done("ok"));
    let turns = [
        reply().cut(),
        raw_stream("data: {not json\n\n"),
        reply().then_error("the server fell over"),
    ];
    each_api("", &turns, |output, _, project| {
        output.exits(5).has("the server fell over");
        assert!(!project.exists("ran"));
    });
}

#[test]
fn a_broken_reply_that_is_sent_again_runs_once() {
    let reply = || bash("echo once >> log").and(done("ok"));
    each_api("", &[reply().cut(), reply()], |output, _, project| {
        output.passes();
        assert_eq!(project.read("log"), "once\n");
    });
}

#[test]
fn malformed_or_cut_off_arguments_are_never_run() {
    let turns = [
        raw_call("Bash", r#"{"command": "touch ran"#).at_limit(),
        raw_call("Bash", r#"["touch ran"]"#).and(done("too soon")),
        done("ok"),
    ];
    each_api("", &turns, |output, model, project| {
        output.passes();
        assert!(!project.exists("ran"));
        model
            .request(1)
            .latest_has("was not run")
            .latest_has("output limit");
        assert_eq!(model.count(), 3);
    });
}

#[test]
fn a_refusal_fails_the_step_without_running_its_calls() {
    each_api(
        "",
        &[refusal().and(bash("touch ran"))],
        |output, _, project| {
            output.exits(1).has("refused");
            assert!(!project.exists("ran"));
        },
    );
}

#[test]
fn an_empty_reply_and_a_paused_turn_are_gone_on_from() {
    each_api(
        "",
        &[text(""), text("Thinking it over.").paused(), done("ok")],
        |output, model, _| {
            output.passes();
            model.last().has("Thinking it over.");
        },
    );
}

#[test]
fn a_service_that_is_down_leaves_a_handoff_and_the_run_resumes() {
    let model = ModelServer::script(thrice(status(503, "down")));
    let project = project().skill("work", ONE_STEP).model(&model).impatient();
    project.run("run work").exits(5);
    assert!(project.read("HANDOFF.md").contains("skillrun resume"));
    model.push([done("ok")]);
    project.run("resume").passes();
}

#[test]
fn a_redirect_does_not_carry_the_key_along() {
    let elsewhere = ModelServer::always(done("ok"));
    let redirect = status(307, "").header("location", &format!("{}/v1/messages", elsewhere.url()));
    each_api("", &[redirect], |output, _, _| {
        drop(output.exits(5).has("redirects are not followed"))
    });
    assert_eq!(elsewhere.count(), 0);
}
