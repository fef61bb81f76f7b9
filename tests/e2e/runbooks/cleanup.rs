use super::*;

const LOCK: (&str, &str) = ("Lock", "idempotent\nrun log(\"lock\")");
const UNLOCK: (&str, &str) = ("Unlock", "finally\nafter lock\nrun log(\"unlock\")");

fn around(block: &str) -> Project {
    runbook(
        "",
        &[
            LOCK,
            UNLOCK,
            ("Work", block),
            ("exit", "verify log(\"exit\")"),
        ],
    )
}

#[test]
fn it_runs_last_however_the_run_ends_but_not_at_a_pause() {
    for (block, code, expected) in [
        ("run log(\"work\")", 0, "lock work exit unlock"),
        ("run `false`", 1, "lock unlock"),
        (
            "run `true`\nverify false\nundo log(\"undo\")\non fail undo",
            1,
            "lock undo unlock",
        ),
        ("limit time 20ms\nwait 1h", 4, "lock unlock"),
        ("end when true as \"early\"", 0, "lock exit unlock"),
        ("approve \"Go?\"", 3, "lock"),
    ] {
        let project = around(block);
        project.run("run s").exits(code);
        assert_eq!(logged(&project), expected, "{block}");
    }
}

#[test]
fn it_does_not_run_before_its_step_has_started() {
    let project = runbook(
        "",
        &[
            ("First", "verify false"),
            LOCK,
            UNLOCK,
            ("Any", "finally\nrun log(\"any\")"),
        ],
    );
    project.run("run s").exits(1);
    assert_eq!(logged(&project), "any");
}

#[test]
fn its_failure_fails_the_run_and_stops_no_other() {
    let project = runbook(
        "",
        &[LOCK, ("Broken", "finally\nrun `test -e mended`"), UNLOCK],
    );
    project.run("run s").exits(1).has("Broken");
    project.write("mended", "");
    project.run("resume").passes();
    assert_eq!(logged(&project), "lock unlock");
}

#[test]
fn a_resume_sets_up_again_and_cleans_up_again() {
    let project = around("verify exists(\"mended\")");
    project.run("run s").exits(1);
    project.write("mended", "");
    project.run("resume").passes();
    assert_eq!(logged(&project), "lock unlock lock exit unlock");
    runbook("", &[("Lock", "run log(1)"), UNLOCK])
        .run("check s")
        .exits(1)
        .has("unsafe-finally");
}

#[test]
fn a_signal_cleans_up_a_used_skill_too_and_a_second_one_stops_that() {
    let child = skill_text(
        "",
        &[LOCK, UNLOCK, ("Work", "run `touch working; sleep 600`")],
    );
    let last = ("Last", "finally\nrun `touch cleaning; sleep 600`");
    let project = runbook("", &[("Call", "use child"), last]).skill("child", &child);
    let running = project.spawn("run s");
    project.wait_for("working");
    running.signal("TERM");
    project.wait_for("cleaning");
    assert_eq!(logged(&project), "lock unlock");
    running.signal("TERM");
    running.wait().exits(143);
}

#[test]
fn a_used_skill_cleans_up_before_its_caller_goes_on_and_at_each_try() {
    let child = skill_text("", &[LOCK, UNLOCK, ("Work", "verify `grep -q unlock log`")]);
    let project = runbook(
        "",
        &[
            ("Call", "use child\nretry 1"),
            ("Next", "run log(\"next\")"),
        ],
    )
    .skill("child", &child);
    project.run("run s").passes();
    assert_eq!(logged(&project), "lock unlock lock unlock next");
}

#[test]
fn a_model_s_clean_up_cannot_spoil_what_the_exit_protocol_saw() {
    let model = ModelServer::script([write("log", "spoilt"), done("Tidied.")]);
    let steps = [
        ("Go", "run `true`"),
        (
            "Tidy",
            "finally\ntools Write\noutput note: string?\nverify true",
        ),
        ("exit", "verify read(\"log\") == \"\""),
    ];
    runbook("", &steps)
        .model(&model)
        .run("run s")
        .exits(1)
        .has("had passed, but");
}

#[test]
fn a_used_skill_that_could_not_start_holds_up_neither_the_clean_up_nor_a_resume() {
    let inner = skill_text("let word = `false`.stdout", &[LOCK, UNLOCK]);
    let project = around("use inner").skill("inner", &inner);
    project.run("run s").exits(1).has("s/SKILL.md:16");
    assert_eq!(logged(&project), "lock unlock");

    let steps = [
        ("Work", "use inner\non fail continue"),
        ("Gate", "approve \"Go on?\""),
    ];
    let project = runbook("", &steps).skill("inner", &inner);
    project.run("run s").exits(3);
    project.run("resume --approve gate").passes();
}

#[test]
fn it_cannot_ask_a_person_through_a_skill_that_it_uses() {
    let inner = skill_text("", &[("Post", "manual")]);
    let project = runbook("", &[LOCK, ("Tidy", "finally\nuse inner")]).skill("inner", &inner);
    project.run("run s").exits(2).has("asks a person");
}

#[test]
fn a_used_skill_s_clean_up_is_checked_again_after_a_stop_hook_s_repair() {
    let tidy = ("Tidy", "finally\nrun `true`\nverify log(\"tidy\")");
    let steps = [("Work", "verify true\ntools Write"), ("Call", "use inner")];
    let text =
        skill_text("hook Stop exists(\"mended\")", &steps).replace("## Work\n", "## Work\nGo.\n");
    let model = ModelServer::script([done("Done."), write("mended", "").and(done("Mended."))]);
    let project = project()
        .skill("s", &text)
        .skill("inner", &skill_text("", &[LOCK, tidy]))
        .model(&model);
    project.run("run s").passes();
    assert_eq!(logged(&project), "lock tidy tidy");
}

#[test]
fn a_rewind_does_not_go_back_to_a_step_that_was_only_set_up_again() {
    let steps = [
        LOCK,
        ("Migrate", "run log(\"migrate\")"),
        ("Work", "verify changed(\"missing\")"),
        UNLOCK,
    ];
    let project = runbook("", &steps).git();
    project.run("run s").exits(1);
    project.run("resume").exits(1);
    project.run("rewind --to work").passes();
}

const WORK: (&str, &str) = ("Work", "run log(\"work\")\nundo log(\"-work\")");

#[test]
fn an_undo_sets_up_again_only_for_the_steps_that_waited_for_it() {
    for (steps, expected) in [
        ([LOCK, WORK, UNLOCK], "lock work unlock lock -work unlock"),
        ([WORK, LOCK, UNLOCK], "work lock unlock -work"),
    ] {
        let project = runbook("", &steps);
        project.run("run s").passes();
        project.run("undo").passes();
        assert_eq!(logged(&project), expected);
    }
}

#[test]
fn an_undo_stops_if_it_cannot_set_up_and_fails_if_it_cannot_clean_up() {
    let lock = (
        "Lock",
        "idempotent\nrun `[ ! -e busy ]`\nrun log(\"lock\")\nundo log(\"-lock\")",
    );
    let unlock = (
        "Unlock",
        "finally\nafter lock\nrun `[ ! -e stuck ]`\nrun log(\"unlock\")",
    );
    let project = runbook("", &[lock, WORK, unlock]);
    project.run("run s").passes();
    project.sh(": > log; touch busy stuck");
    project
        .run("undo")
        .exits(6)
        .has("could not be set up again");
    project.sh("rm busy");
    project.run("undo").exits(1).has("Unlock");
    project.sh("rm stuck");
    project.run("undo").passes();
    assert_eq!(logged(&project), "lock -work -lock unlock");
    project.run("undo").exits(2);
}

#[test]
fn an_undo_sets_up_and_cleans_up_each_used_skill_in_its_turn() {
    let steps = [
        ("Call", "for n in [1, 2]\nuse child"),
        ("Test", "verify `: > log; false`\non fail undo"),
    ];
    let project = runbook("", &steps).skill("child", &skill_text("", &[LOCK, WORK, UNLOCK]));
    project.run("run s").exits(1);
    assert_eq!(logged(&project), "lock -work unlock lock -work unlock");
}

#[test]
fn an_undo_that_is_killed_at_any_event_still_sets_up_and_cleans_up() {
    let child = [
        ("Lock", "idempotent\nrun `touch locked`"),
        ("Work", "run log(1)\nundo `[ -e locked ] && echo -1 >> log`"),
        ("Unlock", "finally\nafter lock\nrun `rm -f locked`"),
    ];
    let steps = [
        ("Call", "use child"),
        ("Test", "verify false\non fail undo"),
    ];
    killing::at_each_event(|event| {
        let project = runbook("", &steps).skill("child", &skill_text("", &child));
        killing::kill_and_resume(&project, &["s"], event)?.exits(1);
        assert_eq!(logged(&project), "1 -1", "killed at event {event}");
        assert!(!project.exists("locked"), "killed at event {event}");
        Some(())
    });
}

/// The lock is a file, and the work fails until `mended` exists.
fn locking(gate: &str) -> Project {
    let lock = format!(
        "idempotent\nrequire not exists(\"lock\")\n{gate}\nrun `echo lock | tee lock >> log`"
    );
    let unlock = (
        "Unlock",
        "finally\nafter lock\nrun `[ ! -e stuck ]`\nrun `rm lock`",
    );
    let work = ("Work", "run `test -e mended`\nrun log(\"work\")");
    runbook("", &[("Lock", &lock), WORK_TO_UNDO, work, unlock])
}

const WORK_TO_UNDO: (&str, &str) = ("Stage", "run `true`\nundo log(\"-stage\")");

#[test]
fn it_leaves_alone_what_a_step_that_its_gates_stopped_did_not_make() {
    let project = locking("approve \"Go?\"").file("lock", "theirs");
    project.run("run s").exits(1);
    assert!(project.exists("lock"));
    project.remove("lock");
    project.run("resume").exits(3);
    project.write("lock", "theirs");
    project.run("resume --reject lock").exits(1);
    assert!(project.exists("lock"));
    project.remove("lock");
    project.run("resume").exits(3);
    project.run("resume --approve lock").exits(1);
    assert_eq!(
        (logged(&project), project.exists("lock")),
        ("lock".into(), false)
    );
}

#[test]
fn a_step_that_is_set_up_again_must_meet_its_requirements_again() {
    for (command, code, expected) in [
        ("resume", 1, "lock lock work"),
        ("undo", 6, "lock lock -stage"),
    ] {
        let project = locking("");
        project.run("run s").exits(1);
        project.sh("touch mended; echo theirs > lock");
        project.run(command).exits(code);
        assert_eq!(project.read("lock"), "theirs\n");
        project.remove("lock");
        project.run(command).passes();
        assert_eq!(logged(&project), expected);
        assert!(!project.exists("lock"));
    }
}

#[test]
fn a_resume_finishes_a_failed_clean_up_before_it_sets_up_again() {
    let project = locking("").file("stuck", "");
    project.run("run s").exits(1);
    project.sh("touch mended; rm stuck");
    project.run("resume").passes();
    assert_eq!(logged(&project), "lock lock work");
}

#[test]
fn a_step_that_is_set_up_again_asks_again_only_if_its_approval_has_expired() {
    for has_expired in [false, true] {
        let project = locking("approve \"Go?\" within 1h");
        project.run("run s").exits(3);
        project.run("resume --approve lock").exits(1);
        project.write("mended", "");
        if has_expired {
            let back_date = r#"s/"expires":"[^"]*"/"expires":"2001-01-01T00:00:00Z"/"#;
            project.sh(&format!(
                "sed -i.old '{back_date}' '{}'",
                project.journal().display()
            ));
            project.run("resume").exits(3);
            assert_eq!(logged(&project), "lock");
            project.run("resume --approve lock").passes();
        } else {
            project.run("resume").passes();
        }
        assert_eq!(logged(&project), "lock lock work");
    }
}

#[test]
fn its_command_that_was_cut_off_waits_for_a_person() {
    let end = (
        "End",
        "finally\nafter lock\nrun log(\"page\")\nrun `echo pay >> log; [ -e paid ] || { touch paid; exec sleep 600; }`",
    );
    for (exit, command, code, flag, expected) in [
        ("", "resume", 3, "--assume-done", ""),
        ("", "resume", 3, "--redo", " pay"),
        (
            "verify exists(\"paid\")",
            "resume",
            3,
            "--assume-done",
            " lock page pay",
        ),
        ("", "undo", 6, "--assume-done", " lock -work page pay"),
    ] {
        let mut steps = vec![LOCK, WORK, end];
        steps.extend((!exit.is_empty()).then_some(("exit", exit)));
        let project = runbook("", &steps);
        let running = project.spawn("run s");
        project.wait_for("paid");
        running.signal("KILL");
        running.wait();
        project.run(command).exits(code).has("cut off");
        assert_eq!(logged(&project), "lock work page pay");
        project.run([command, flag, "end"]).passes();
        assert_eq!(logged(&project), format!("lock work page pay{expected}"));
    }
}

#[test]
fn a_used_skill_with_only_its_clean_up_left_is_not_set_up_again() {
    let unlock = (
        "Unlock",
        "finally\nafter lock\nrun log(\"page\")\nrun `test -e mended`",
    );
    let child = skill_text("", &[LOCK, unlock, ("exit", "verify `true`")]);
    let project = runbook("", &[("Call", "use child")]).skill("child", &child);
    project.run("run s").exits(1);
    project.write("mended", "");
    project.run("resume").passes();
    assert_eq!(logged(&project), "lock page");
}

#[test]
fn a_resume_with_only_the_clean_up_left_takes_the_verdict_again() {
    let exit = ("exit", "verify `grep -q good out`");
    for (out, code) in [("bad", 1), ("good", 0)] {
        let steps = [
            ("Make", "run `echo good > out`"),
            ("Tidy", "finally\nrun `test -e ok`"),
            exit,
        ];
        let project = runbook("", &steps);
        project.run("run s").exits(1);
        project.sh(&format!("touch ok; echo {out} > out"));
        project.run("resume").exits(code);
    }
}

#[test]
fn a_person_can_have_an_undo_set_up_despite_a_requirement() {
    let lock = (
        "Lock",
        "idempotent\nrequire exists(\"healthy\")\nrun log(\"lock\")",
    );
    let deploy = (
        "Deploy",
        "run `rm healthy`\nverify false\nundo `touch healthy`",
    );
    let project = runbook("", &[lock, deploy, UNLOCK]).file("healthy", "");
    project.run("run s").exits(1);
    project.run("undo --redo lock").exits(2);
    project.run("undo").exits(6).has("undo --redo lock");
    project.run("undo --redo lock").passes();
    assert_eq!(logged(&project), "lock unlock lock unlock");
    assert!(project.exists("healthy"));
}

#[test]
fn an_item_that_is_no_longer_listed_is_set_up_and_cleaned_up_for_its_undo() {
    let child = skill_text(
        "input h: string",
        &[
            ("Open", "idempotent\nrun `touch open-{{h}}`"),
            (
                "Work",
                "idempotent\nrun `true`\nundo `cat open-{{h}} && echo {{h}} >> log`",
            ),
            ("Close", "finally\nafter open\nrun `rm open-{{h}}`"),
        ],
    );
    for (second, expected) in [("b", "b a"), ("c", "c b a")] {
        let check = format!(
            "run `[ -e once ] || {{ touch once; echo {second} > hosts; false; }}`\nidempotent\non fail goto each max 1"
        );
        let each = (
            "Each",
            "idempotent\nfor h in `cat hosts`.lines\nuse child(h)",
        );
        let project = runbook(
            "",
            &[
                each,
                ("Check", &check),
                ("Last", "verify false\non fail undo"),
            ],
        );
        let project = project.skill("child", &child).file("hosts", "a\nb\n");
        project.run("run s").exits(1);
        assert_eq!(logged(&project), expected);
        project.sh("! ls open-*");
    }
}

#[test]
fn it_follows_work_that_is_done_in_an_output_but_not_a_used_skill_s_gates() {
    let lock = (
        "Lock",
        "idempotent\noutput id: string = `touch held; sleep 600`.stdout",
    );
    let project = runbook("", &[lock, UNLOCK]);
    let running = project.spawn("run s");
    project.wait_for("held");
    running.signal("TERM");
    running.wait();
    assert_eq!(logged(&project), "unlock");

    let child = skill_text(
        "",
        &[("Take", "idempotent\nrequire exists(\"free\")\nrun `true`")],
    );
    let project = runbook("", &[("Lock", "idempotent\nuse child"), UNLOCK]).skill("child", &child);
    project.run("run s").exits(1);
    assert_eq!(logged(&project), "");
    project.write("free", "");
    project.run("resume").passes();
    assert_eq!(logged(&project), "unlock");
}

#[test]
fn one_whose_failure_was_tolerated_has_had_its_turn() {
    let lock = (
        "Lock",
        "idempotent\nrequire not exists(\"theirs\")\nrun log(\"lock\")",
    );
    let unlock = format!("{}\nrun `false`\non fail continue", UNLOCK.1);
    let project = runbook("", &[lock, ("Work", "run `false`"), ("Unlock", &unlock)]);
    project.run("run s").exits(1);
    project.write("theirs", "");
    project.run("resume").exits(1);
    assert_eq!(logged(&project), "lock unlock");
}
