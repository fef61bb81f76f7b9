use std::time::Duration;

use super::*;

/// `tries()` counts its own calls.
const TRIES: &str = "def tries() = int(`echo x >> tries; wc -l < tries`.stdout)";

#[test]
fn a_wait_goes_on_through_errors_and_reads_its_outputs_anew() {
    let step = "run log(\"go\")\noutput n: int = tries()\nwait until 1 / (n - 1) < 0.6 every 10ms max 1h\nverify n == 4";
    runbook(TRIES, &[("Go", step)]).run("run s").passes();
}

#[test]
fn reaching_max_fails_with_what_was_last_seen() {
    let step = "wait until `echo not ready; false` every 10ms max limit else \"It never came up.\"\nverify log(\"checked\")";
    let project = runbook("input limit: duration = 50ms", &[("Go", step)]);
    project
        .run("run s")
        .exits(1)
        .has("It never came up.")
        .has("not ready");
    assert_eq!(logged(&project), "");
}

#[test]
fn a_deadline_passes_while_the_run_is_down() {
    let project = runbook(
        "",
        &[(
            "Go",
            "run log(\"go\")\nwait 1h\nwait until exists(\"up\") every 1h max 2h",
        )],
    );
    let expire = |waits: usize, running: Running| {
        project.wait_for_events("wait_started", waits);
        running.signal("KILL");
        running.wait();
        let path = project.journal();
        let back_date = |line: &str| {
            let mut entry: Value = serde_json::from_str(line).unwrap();
            if entry["type"] == "wait_started" {
                entry["until"] = json!("2001-01-01T00:00:00Z");
            }
            format!("{entry}\n")
        };
        let journal = std::fs::read_to_string(&path).unwrap();
        std::fs::write(path, journal.lines().map(back_date).collect::<String>()).unwrap();
    };
    expire(1, project.spawn("run s"));
    project
        .run("show --handoff")
        .has("had a wait that ends at 2001-01-01");
    expire(3, project.spawn("resume"));
    project.run("resume").exits(1).has("after waiting");
    assert_eq!(logged(&project), "go");
}

#[test]
fn throughout_fails_at_the_first_miss_also_of_an_output() {
    for step in [
        "verify tries() != 3 throughout 1h every 10ms",
        "output n: int = tries()\nverify n != 3 throughout 1h every 10ms",
    ] {
        let project = runbook(TRIES, &[("Go", step)]);
        project
            .run("run s")
            .exits(1)
            .has("throughout 1h every 10ms did not hold");
        assert_eq!(project.read("tries").lines().count(), 3);
    }
}

#[test]
fn throughout_stands_while_the_files_are_the_same_and_is_watched_again_if_not() {
    let soak = (
        "Soak",
        "verify `echo x >> ../samples` throughout 20ms every 1h",
    );
    for (command, samples) in [("run `true`", 2), ("run log(1)", 4)] {
        let project = runbook(
            "",
            &[soak, ("Then", command), ("exit", "verify passed(soak)")],
        );
        project.run("run s").passes();
        assert_eq!(project.read("../samples").lines().count(), samples);
    }
}

#[test]
fn a_scenario_waits_on_a_simulated_clock() {
    let step = "wait 24h\nwait until tries() == 3 every 1h max 2h\nverify tries() > 0 throughout 4h every 2h";
    let scenario = "version: 1\nexpect: {checks: ['test $(wc -l < tries) = 6']}";
    let project = project().file("s/SKILL.md", &skill_text(TRIES, &[("Go", step)]));
    project
        .file("s/scenarios/day.yaml", scenario)
        .run("test ./s")
        .passes();
}

#[test]
fn timeout_replaces_the_project_s_limit_for_the_step_s_own_commands() {
    let project = runbook(
        "",
        &[
            ("Slow", "timeout 1h\nrun `sleep 0.3`\nverify `sleep 0.3`"),
            ("Stuck", "timeout 50ms\nverify `sleep 600`"),
        ],
    );
    let project = project.config("[limits]\ncommand_time = '100ms'");
    let output = project.run("run s --format json").exits(1).has("timed out");
    output.steps_are(&[("slow", "passed"), ("stuck", "failed")]);
}

#[test]
fn a_name_will_do_for_any_duration() {
    let step = "limit time short\nretry 100000 every short / 5\nverify false";
    runbook("let short = 50ms", &[("Go", step)])
        .run("run s")
        .exits(4);
    runbook(
        "input most: duration\nlimit time most",
        &[("Go", "wait 1h")],
    )
    .run("run s 50ms")
    .exits(4);
}

#[test]
fn an_approval_that_has_expired_is_asked_again() {
    let step = "require `echo x >> ../required`\napprove \"Go?\" within limit\nrun log(\"go\")";
    let project = runbook("input limit: duration", &[("Go", step)]);
    project.run("run s 20ms").exits(3);
    std::thread::sleep(Duration::from_millis(30));
    project.run("resume --approve go").exits(3).has("expired");
    assert_eq!(project.read("../required").lines().count(), 2);
    assert_eq!(logged(&project), "");
    project.run("run s 1h").exits(3);
    project.run("resume --approve go").passes();
}

#[test]
fn a_condition_that_no_poll_can_change_is_an_error() {
    let declarations = "let before = read(\"log\")\ndef now() = read(\"log\")";
    for (lines, is_frozen) in [
        ("verify probe.stdout == \"\" throughout 1m", true),
        ("wait until before == \"\" max 1m", true),
        (
            "output n: int = len(probe.lines)\nwait until n > 0 max 1m",
            true,
        ),
        ("verify now() == probe.stdout throughout 1m", false),
        (
            "output n: int = len(now())\nwait until n > len(before) max 1m",
            false,
        ),
    ] {
        let step = format!("run probe = `cat log`\n{lines}");
        let output = runbook(declarations, &[("Go", &step)]).run("check s");
        match is_frozen {
            true => output.exits(1).has("frozen-condition"),
            false => output.passes(),
        };
    }
}
