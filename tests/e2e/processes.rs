//! No command can hang a run, outlive it or fill its memory.

use skillrun_testkit::*;

use crate::{
    project,
    tools::{Outcome, results_of, write_work_skill},
};

fn run_skill(commands: &[&str]) -> String {
    let step = |(command, n)| format!("## {n}. Step {n}\n```step\nrun `{command}`\n```\n");
    commands.iter().zip(1..).map(step).collect()
}

#[test]
fn a_child_that_holds_the_output_pipe_does_not_hold_the_call() {
    let project = project();
    let [returned, alive] = results_of(
        &project,
        "Bash",
        [
            bash("sleep 600 & echo $! > pid; echo ok"),
            bash("kill -0 $(cat pid)"),
        ],
    );
    returned.is("ok");
    alive.is("(no output)");
    project.wait_until_gone("pid");
}

#[test]
fn a_server_from_one_step_serves_the_next_and_is_asked_to_stop_at_the_end() {
    let server = "trap ': > stopped; exit' TERM; until [ -e go ]; do sleep 0.01; done
        seq 1 100000; touch served; sleep 600 & wait";
    let skill = run_skill(&[
        "bash server.sh &",
        "touch go; until [ -e served ]; do sleep 0.01; done",
    ]);
    let project = project().file("server.sh", server).skill("serve", &skill);
    project.run("run serve").passes();
    assert!(project.exists("stopped"));
}

#[test]
fn the_models_server_serves_its_steps_check_and_the_next_model_step() {
    let server = "while sleep 0.01; do [ -e ping ] && mv ping pong; done";
    let ask = "touch ping; until [ -e pong ]; do sleep 0.01; done; rm pong";
    let step = |title| format!("## {title}\nDo it.\n```step\nverify `bash ask.sh`\n```\n");
    let skill = format!(
        "---\nallowed-tools: Bash\n---\n{}{}",
        step("Start"),
        step("Use")
    );
    let model = ModelServer::script([
        bash("bash server.sh & echo $! > pid"),
        done(""),
        bash("bash ask.sh"),
        done(""),
    ]);
    let project = project()
        .file("server.sh", server)
        .file("ask.sh", ask)
        .skill("serve", &skill)
        .model(&model);
    project.run("run serve").passes();
    project.wait_until_gone("pid");
}

#[test]
fn a_timeout_stops_the_command_and_its_children_and_keeps_the_output() {
    let project = project();
    let command = "trap '' TERM; sleep 600 & echo $! > pid; echo so far; wait";
    let [stopped] = results_of(
        &project,
        "Bash",
        [call("Bash", json!({"command": command, "timeout": 5000}))],
    );
    stopped.fails_with("so far\nStopped after 5000 ms");
    project.wait_until_gone("pid");
}

#[test]
fn children_die_with_the_runner() {
    let signals: &[_] = if cfg!(target_os = "linux") {
        &["INT", "TERM", "KILL"]
    } else {
        &["INT", "TERM"]
    };
    for signal in signals {
        let skill = run_skill(&[
            "sleep 600 & echo $! > left",
            "sleep 600 & echo $! > running; wait",
        ]);
        let project = project().skill("wait", &skill);
        let runner = project.spawn("run wait");
        project.wait_for_line("running");
        runner.signal(signal);
        runner.wait();
        project.wait_until_gone("left");
        project.wait_until_gone("running");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_gigabyte_of_output_leaves_memory_flat_and_the_disk_bounded() {
    let flood = "yes 0123456789abcdef | head -c 1000000000";
    let peak = "awk '/VmHWM/ { print $2 }' /proc/$PPID/status";
    let model = ModelServer::script([bash(peak), bash(flood), done("flooded")]);
    // With no key to mask, since an unoptimised build takes minutes to search this much.
    let project = project().model(&model).var("ANTHROPIC_API_KEY", "none");
    write_work_skill(&project, "Bash");
    let skill = project.read(".claude/skills/work/SKILL.md");
    let more = format!("## 2. Flood\n```step\nrun `{flood} || true`\nrun `{peak} > peak`\n```\n");
    project.write_skill("work", &(skill + &more));
    project.run("run work").passes();

    let [before, after] = [&model.request(1).result().text, &project.read("peak")]
        .map(|kb| kb.trim().parse::<u64>().unwrap());
    assert!(after - before < 16_000, "{before} kB grew to {after} kB");
    assert!(model.last().body.len() < 60_000);
    let stored: u64 = project.sh("du -sm ../state | cut -f1").parse().unwrap();
    assert!(stored < 140, "{stored} MB");
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_has_no_terminal_even_when_the_runner_has_one() {
    let project = project().skill(
        "ask",
        &run_skill(&["if (: < /dev/tty); then echo yes; else echo no; fi > child"]),
    );
    let binary = env!("CARGO_BIN_EXE_skillrun");
    project.sh(&format!(
        "script -qec ': < /dev/tty && {binary} run ask' /dev/null < /dev/null"
    ));
    assert_eq!(project.read("child"), "no\n");
}

#[test]
fn a_hook_never_meets_a_frozen_server() {
    let model = ModelServer::script([
        bash("sleep 600 >/dev/null 2>&1 & echo $! > pid"),
        done("started"),
    ]);
    let hook = json!({"type": "command", "command": "ps -o stat= -p $(cat pid) > state; true"});
    let project = project()
        .model(&model)
        .settings(json!({"hooks": {"Stop": [{"hooks": [hook]}]}}));
    write_work_skill(&project, "Bash");
    project
        .run("run work")
        .passes()
        .has("had left running was stopped");
    assert!(!project.read("state").contains('T'));
}
