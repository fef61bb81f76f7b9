//! Rate limits, spending caps and outages.

use skillrun_testkit::*;

use super::services::Service;
use crate::{project, provider_faults::ONE_STEP};

fn limited(turn: Turn, pattern: &str, [remaining, limit, reset]: [&str; 3]) -> Turn {
    turn.header(&pattern.replace('*', "remaining"), remaining)
        .header(&pattern.replace('*', "limit"), limit)
        .header(&pattern.replace('*', "reset"), reset)
}

const OPENAIS: &str = "x-ratelimit-*-tokens";
const ANTHROPICS: &str = "anthropic-ratelimit-input-tokens-*";

#[test]
fn a_near_reset_is_waited_for_and_only_that_of_the_spent_quota() {
    let spent = limited(status(429, "wait"), OPENAIS, ["0", "1000", "250ms"]);
    let spent = limited(spent, "x-ratelimit-*-requests", ["900", "1000", "20h"]);
    let unknown = limited(status(429, "wait"), OPENAIS, ["0", "-1", "20h"]);
    let model = ModelServer::script([spent, unknown, done("ok")]);
    let project = Service::Azure.project(&model);
    project.run("run work").passes();
    assert!(project.recorded().contains("\"wait_ms\":250,"));
}

#[test]
fn a_far_reset_stops_the_run_and_says_when_to_resume() {
    let spent = limited(
        status(429, "daily limit"),
        ANTHROPICS,
        ["0", "80000", "2100-01-01T06:29:30Z"],
    );
    let model = ModelServer::script([spent, done("ok")]);
    let project = Service::Anthropic.project(&model);
    project.run("run work").exits(5);
    assert!(
        project
            .read("HANDOFF.md")
            .contains("resume after 2100-01-01 06:30 UTC")
    );
    project
        .run("doctor")
        .stdout_has("0 of 80.0k input tokens left")
        .stdout_has("for the reset");
    assert_eq!(model.count(), 1);
    project.run("resume").passes();
}

#[test]
fn what_is_left_is_recorded_and_doctor_shows_it() {
    let reply = limited(done("ok"), ANTHROPICS, ["20000", "80000", "60"]);
    let model = ModelServer::always(limited(
        reply,
        "anthropic-ratelimit-requests-*",
        ["49", "50", "60"],
    ));
    let project = Service::Anthropic.project(&model);
    project.run("doctor").lacks(" left");
    project.run("run work").passes();
    assert!(
        project
            .recorded()
            .contains(r#""quota":{"resource":"input_tokens","remaining":20000"#)
    );
    project
        .run("doctor")
        .stdout_has("49 of 50 requests left, 20.0k of 80.0k input tokens left, as of");
}

#[test]
fn a_spending_cap_is_not_retried_but_a_budget_in_flight_is() {
    let anthropics = json!({"error": {"type": "rate_limit_error", "message": "cap", "details": {"error_code": "workspace_spend_limit_reached"}}});
    let openais = |code| json!({"error": {"message": "cap", "code": code}});
    for (service, turn) in [
        (
            Service::Anthropic,
            status_with(429, anthropics).header("x-should-retry", "true"),
        ),
        (
            Service::OpenAi,
            status_with(429, openais("project_spend_limit_exceeded")),
        ),
        (
            Service::OpenAi,
            status_with(429, openais("credit_balance_exhausted")),
        ),
        (Service::OpenRouter, status(402, "cap")),
        (
            Service::Bedrock,
            status(429, "Too many tokens per day: cap"),
        ),
    ] {
        let model = ModelServer::always(turn);
        service.project(&model).run("run work").exits(5).has("cap");
        assert_eq!(model.count(), 1);
    }
    let model = ModelServer::script([
        status(402, "in flight").header("retry-after", "0"),
        done("ok"),
    ]);
    Service::OpenRouter.project(&model).run("run work").passes();
}

/// The default waits, 500 times shorter. At full length, 20 of them take over five minutes.
#[test]
fn an_outage_is_waited_out_unless_a_fallback_can_take_over() {
    let outage = || vec![status(503, "down"); 20];
    let model = ModelServer::always(done("ok"));
    let project = project()
        .skill("work", ONE_STEP)
        .model(&model)
        .user_config("requests.backoff = '1ms'");
    model.push(outage());
    project.run("run work").passes();

    model.push(outage());
    project.run("run work --fallback-model haiku").passes();
    let requests = model.requests();
    let first_models = requests[21..]
        .iter()
        .filter(|request| request.model.contains("sonnet"));
    assert_eq!(first_models.count(), 7);
}
