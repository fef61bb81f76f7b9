//! Runs that are interrupted, killed, edited or crowded.

use std::{fs, time::Duration};

use skillrun_testkit::*;

use crate::{flow::commands, project};

/// The second step hangs, once, after having its effect.
fn hanging(extra: &str) -> Project {
    let hang = format!(
        "run `echo sent >> log; test -e pid || {{ echo $$ > p; mv p pid; exec sleep 600; }}`\nverify exists(\"log\")\n{extra}"
    );
    project().skill(
        "s",
        &commands(&[
            ("First", "run `echo first >> log`"),
            ("Send", &hang),
            ("Last", "run `echo last >> log`"),
        ]),
    )
}

fn stop_while_hanging(project: &Project, signal: &str) -> Output {
    let running = project.spawn("run s --format json");
    project.wait_for("pid");
    running.signal(signal);
    let output = running.wait();
    if signal == "KILL" {
        project.sh("kill $(cat pid) 2>/dev/null || true");
    }
    project.wait_until_gone("pid");
    output
}

#[test]
fn a_signal_stops_the_children_and_writes_the_handoff() {
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let project = hanging("on fail continue");
        assert_eq!(
            stop_while_hanging(&project, signal).exits(code).json()["status"],
            "interrupted"
        );
        assert!(project.read("HANDOFF.md").contains("--assume-done send"));
        assert_eq!(project.read("log"), "first\nsent\n");
        project.run("resume").exits(3);
    }
}

#[test]
fn a_command_cut_off_by_a_kill_waits_for_a_decision() {
    for (flag, log) in [
        ("--assume-done", "first\nsent\nlast\n"),
        ("--redo", "first\nsent\nsent\nlast\n"),
    ] {
        let project = hanging("");
        stop_while_hanging(&project, "KILL");
        assert_eq!(
            project.run("show --format json").json()["status"],
            "interrupted"
        );
        project
            .run("show --handoff")
            .stdout_has("--assume-done send");
        assert_eq!(
            project.run("resume --format json").exits(3).json()["pending"][0]["kind"],
            "unknown_outcome"
        );
        project.run(["resume", flag, "send"]).passes();
        assert_eq!(project.read("log"), log);
    }
}

#[test]
fn assuming_a_command_done_still_runs_its_checks() {
    let project = hanging("");
    stop_while_hanging(&project, "KILL");
    project.remove("log");
    project.run("resume --assume-done send").exits(1);
    assert!(!project.exists("log"));
}

#[test]
fn an_idempotent_command_is_simply_run_again() {
    let project = hanging("idempotent");
    stop_while_hanging(&project, "KILL");
    project.run("resume").passes();
    assert_eq!(project.read("log"), "first\nsent\nsent\nlast\n");
}

#[test]
fn a_command_that_timed_out_is_not_retried_blindly() {
    let project = hanging("retry 3\ntimeout 100ms");
    project.run("run s").exits(3).stderr_has("--redo send");
    // That of the first step, and this one once.
    assert_eq!(project.events("command_started").len(), 2);
}

#[test]
fn one_process_drives_a_workspace_at_a_time() {
    let project = hanging("");
    let running = project.spawn("run s");
    project.wait_for("pid");
    project.run("run s").exits(2).stderr_has("in use");
    project.run("resume").exits(2).stderr_has("in use");
    assert_eq!(
        project.run("show --format json").json()["status"],
        "running"
    );
    running.signal("TERM");
    running.wait().exits(143);
}

#[test]
fn an_edited_skill_resumes_only_if_its_passed_steps_are_unchanged() {
    let skill = |first: &str, second: &str| commands(&[("First", first), ("Second", second)]);
    let first = "run `echo first >> log`";
    let half = "run `echo half >> log`";
    let project = project().skill("s", &skill(first, &format!("{half}\nrun `false`")));
    project.run("run s").exits(1);
    project.write_skill("s", &skill("run `echo changed >> log`", "run `true`"));
    project
        .run("resume")
        .exits(2)
        .stderr_has("differ")
        .stderr_has("first");
    project.write_skill(
        "s",
        &(commands(&[("Zeroth", "run `true`")]) + &skill(first, "run `true`")),
    );
    project.run("resume").exits(2);
    project.write_skill(
        "s",
        &skill(first, &format!("run `echo new >> log`\n{half}")),
    );
    project.run("resume").passes();
    assert_eq!(project.read("log"), "first\nhalf\nnew\n");
}

#[test]
fn a_run_outlives_its_skill_file() {
    let project = project().file("sop.md", &commands(&[("Only", "verify exists(\"ok\")")]));
    project.run("run sop.md").exits(1);
    project.remove("sop.md");
    project.write("ok", "");
    project.run("resume").passes();
}

#[test]
fn a_journal_that_cannot_grow_stops_the_run_before_the_next_effect() {
    let project = project().skill(
        "s",
        &commands(&[("Each", "for n in `seq 60`.lines\nrun `echo {{n}} >> log`")]),
    );
    // A limit on file size fails writes just as a full disk does.
    let script = format!(
        "trap '' XFSZ; ulimit -f 16; '{}' run s --format json 2>&1 | cat || true",
        env!("CARGO_BIN_EXE_skillrun")
    );
    let output = project.sh(&script);
    assert!(
        output.contains("journal can't be written") && output.contains(r#""status":"failed""#),
        "{output}"
    );
    let started = project.events("command_started").len();
    assert_eq!(project.read("log").lines().count(), started);
    finish(&project, "log", "resume");
    assert_eq!(project.read("log").trim_end(), project.sh("seq 60"));
}

#[test]
fn a_damaged_or_newer_journal_is_refused_with_its_line() {
    let project = project().skill("s", &commands(&[("Only", "run `false`")]));
    project.run("run s").exits(1);
    let path = project.journal();
    let journal = fs::read_to_string(&path).unwrap();
    fs::write(
        &path,
        journal.replacen("step_started", "step_sta\u{0}ted", 1),
    )
    .unwrap();
    project.run("resume").exits(2).stderr_has("journal.jsonl:2");
    fs::write(
        &path,
        journal.replacen("\"version\":2", "\"version\":99", 1),
    )
    .unwrap();
    project.run("show").exits(2).stderr_has("upgrade");
}

#[test]
fn old_finished_runs_are_pruned_and_paused_ones_kept() {
    let project = project()
        .config("[limits]\nkept_runs = 2")
        .skill("gate", &commands(&[("Go", "approve \"Go?\"\nrun `true`")]))
        .skill("quick", &commands(&[("Go", "run `true`")]));
    let paused = project.run("run gate --format json").exits(3).json();
    (0..5).for_each(|_| drop(project.run("run quick").passes()));
    assert_eq!(
        project
            .run("runs --format json")
            .json()
            .as_array()
            .unwrap()
            .len(),
        3
    );
    project
        .run(["resume", paused["run"].as_str().unwrap(), "--approve", "go"])
        .passes();
}

#[test]
fn only_a_run_that_needs_snapshots_takes_them() {
    let project = project()
        .file("big.txt", "a-file-that-no-snapshot-holds")
        .skill("s", &commands(&[("Go", "run `true`\nverify `true`")]));
    project.run("run s").passes();
    let kept = project.sh(&format!(
        "cd '{}' && find . -type f | sed 's,.*/,,' | sort -u",
        project.state().display()
    ));
    assert_eq!(kept, "journal.jsonl\nlock\nskills.json");
}

/// Every kind of step. Each command adds its own word to a log outside the workspace.
fn every_kind(model: &ModelServer) -> Project {
    let child = commands(&[("Inner", "run `echo c1 >> ../log`\nrun `echo c2 >> ../log`")]);
    let skill = commands(&[
        (
            "Two",
            "run `echo a1 >> ../log`\nrun second = `echo a2 >> ../log`\nverify `true`",
        ),
        ("Each", "for n in [1, 2, 3]\nrun `echo b{{n}} >> ../log`"),
        (
            "Never",
            "when exists(\"never\")\nrun `echo never >> ../log`",
        ),
        ("Call", "use child"),
        ("Flaky", "verify `false`\nretry 1\non fail continue"),
    ]) + "## Think\nThink.\n```step\noutput word: string\nverify word == \"d\"\n```\n"
        + &commands(&[(
            "Gate",
            "require passed(two)\napprove \"Go?\" when exists(\"gated\")\nrun `echo {{think.word}}1 >> ../log`",
        )]);
    project()
        .skill("child", &child)
        .skill("s", &skill)
        .file("../log", "")
        .model(model)
}

const EVERY_WORD: &str = "a1\na2\nb1\nb2\nb3\nc1\nc2\nd1\n";

/// Goes on until the run passes, deciding as a person would who looks at the log.
fn finish(project: &Project, log: &str, first_command: &str) {
    let mut command = first_command.to_owned();
    for _ in 0..4 {
        let output = project.run(format!("{command} --format json").as_str());
        let pending = output.json()["pending"][0].clone();
        let Some(id) = pending["id"].as_str() else {
            return drop(output.passes());
        };
        let word = pending["prompt"]
            .as_str()
            .unwrap()
            .split(' ')
            .nth(1)
            .unwrap_or_default();
        let flag = match pending["kind"].as_str() {
            Some("approval") => "approve",
            _ if project.read(log).lines().any(|line| line == word) => "assume-done",
            _ => "redo",
        };
        command = format!("resume --{flag} {id}");
    }
    panic!("the run never ended");
}

#[test]
fn a_journal_cut_at_any_event_resumes_without_repeating_or_losing_work() {
    let model = ModelServer::always(done_with(json!({"word": "d"})));
    let project = every_kind(&model).file("gated", "");
    finish(&project, "../log", "run s");
    let path = project.journal();
    let journal = fs::read_to_string(&path).unwrap();
    let lines: Vec<_> = journal.split_inclusive('\n').collect();
    for cut in 1..lines.len() {
        let kept = lines[..cut].concat();
        fs::write(
            &path,
            format!("{kept}{}", &lines[cut][..lines[cut].len() / 2]),
        )
        .unwrap();
        // A command that only started has had its effect at every other cut.
        let effects = kept
            .matches(if cut % 2 == 0 {
                "command_started"
            } else {
                "command_finished"
            })
            .count();
        project.write("../log", &EVERY_WORD[..effects * 3]);
        let asked = model.count();
        finish(&project, "../log", "resume");
        assert_eq!(
            project.read("../log"),
            EVERY_WORD,
            "cut after {}",
            lines[cut - 1]
        );
        assert_eq!(
            model.count() - asked,
            usize::from(!kept.contains("\"reported\"")),
            "cut after {}",
            lines[cut - 1]
        );
    }
}

#[test]
fn a_run_killed_at_fifty_points_neither_repeats_nor_loses_work() {
    let model = ModelServer::always(done_with(json!({"word": "d"})));
    let mut random = fastrand::Rng::with_seed(50);
    for _ in 0..50 {
        let project = every_kind(&model);
        let events = random.usize(1..60);
        let delay = Duration::from_micros(random.u64(..2000));
        let mut command = project.command("run s --format stream-json");
        let mut child = command
            .stdout(std::process::Stdio::piped())
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        let mut lines =
            std::io::BufRead::lines(std::io::BufReader::new(child.stdout.take().unwrap()));
        lines.nth(events - 1);
        std::thread::sleep(delay);
        child.kill().unwrap();
        child.wait().unwrap();
        // A command that was already on its way lands before anyone looks at the log.
        let workspace = project.workspace();
        wait_until("its commands have ended", || !works_in(&workspace));
        finish(&project, "../log", "resume");
        assert_eq!(
            project.read("../log"),
            EVERY_WORD,
            "killed {delay:?} after event {events}"
        );
    }
}

/// Whether any process has this working folder. Without /proc, it waits a moment instead.
fn works_in(folder: &std::path::Path) -> bool {
    let Ok(processes) = fs::read_dir("/proc") else {
        std::thread::sleep(Duration::from_millis(200));
        return false;
    };
    processes
        .flatten()
        .any(|process| fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd == folder))
}

#[test]
fn an_undo_goes_on_from_the_command_that_failed() {
    let skill =
        "## Pay\n```step\nrun `true`\nundo `echo refund >> log`\nundo `test -e ready`\n```\n";
    let project = project().skill("s", skill);
    project.run("run s").passes();
    project
        .run("undo")
        .exits(6)
        .has("could not be fully undone");
    project.write("ready", "");
    project.run("undo").passes().has("s was undone");
    assert_eq!(project.read("log"), "refund\n");
}

#[test]
fn an_undo_that_was_cut_off_is_not_repeated_unasked() {
    for (flag, log) in [
        ("--assume-done pay", "refund\n"),
        ("--redo pay", "refund\nrefund\n"),
    ] {
        let undo = "undo `echo refund >> log; test -e begun || { touch begun; sleep 600; }`";
        let project = project().skill("s", &format!("## Pay\n```step\nrun `true`\n{undo}\n```\n"));
        project.run("run s").passes();
        let undoing = project.spawn("undo");
        project.wait_for("begun");
        undoing.signal("TERM");
        undoing.wait().exits(143);
        assert!(project.read("HANDOFF.md").contains("was cut off"));
        project.run("undo").exits(2).stderr_has(flag);
        project.run(format!("undo {flag}")).passes();
        assert_eq!(project.read("log"), log);
    }
}

#[test]
fn commands_whose_check_failed_run_again_only_with_redo() {
    let skill = "## Build\n```step\nrun `cp source built`\nverify `grep good built`\n```\n";
    let project = project().skill("s", skill).file("source", "bad");
    project.run("run s").exits(1).has("--redo build");
    project.write("source", "good");
    project.run("resume").exits(1);
    project.run("resume --redo build").passes();
    project.run("resume").passes().stderr_has("nothing ran");
}

#[test]
fn a_step_that_is_mended_after_a_resume_makes_earlier_proof_stale() {
    let skill = "
        ## Test
        ```step
        verify `grep -q good source`
        ```
        ## Pack
        ```step
        verify exists(\"ready\")
        ```
        ## Ship
        ```step
        require passed(test)
        run `touch shipped`
        ```
    ";
    let project = project().skill("s", skill).file("source", "good");
    project.run("run s").exits(1);
    project.sh("touch ready; echo bad > source");
    project
        .run("resume")
        .exits(1)
        .has("files have changed since `test` passed");
    assert!(!project.exists("shipped"));
}

#[test]
fn a_run_is_undone_even_after_a_skill_that_it_used_is_gone() {
    let project = project()
        .skill(
            "inner",
            "## Make\n```step\nrun `touch made`\nundo `rm made`\n```\n",
        )
        .skill("outer", "## Call\n```step\nuse inner\n```\n");
    project.run("run outer").passes();
    project.sh("rm -r .claude/skills/inner");
    project.run("undo").passes();
    assert!(!project.exists("made"));
}
