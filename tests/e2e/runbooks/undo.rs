use super::*;

const FIRST: (&str, &str) = ("First", "run log(\"a\")\nundo log(\"-a\")");

fn fail(block: &str) -> (Output, Project) {
    let project = runbook("", &[FIRST, ("Second", &format!("{block}\non fail undo"))]);
    (project.run("run s --format json"), project)
}

#[test]
fn the_item_whose_check_failed_is_undone_first() {
    let (output, project) = fail("for n in [1, 2, 3]\nrun log(n)\nverify n < 2\nundo log(-n)");
    assert_eq!(output.exits(1).step("second[2]")["status"], "undone");
    assert_eq!(logged(&project), "a 1 2 -2 -1 -a");
}

#[test]
fn work_that_broke_off_gets_only_its_always_lines() {
    let undo = "undo log(\"-whole\")\nundo always log(\"-any\")";
    for (work, expected) in [
        ("run log(\"b\")\nrun `false`", "a b -any -a"),
        ("require false\nrun log(\"b\")", "a -a"),
        (
            "run log(\"b\")\nwait until `false` max 1ms",
            "a b -whole -any -a",
        ),
    ] {
        let (output, project) = fail(&format!("{work}\n{undo}"));
        output.exits(1);
        assert_eq!(logged(&project), expected);
    }
}

#[test]
fn an_undo_reads_the_outputs_that_its_step_had_when_it_failed() {
    let each = "for n in [1, 2]\nrun `echo {{n}} > last`\noutput made: int = int(read(\"last\"))\n\
                verify n == 2\nundo log(-made)\non fail continue";
    let project = runbook(
        "",
        &[("Each", each), ("Last", "verify false\non fail undo")],
    );
    project.run("run s").exits(1);
    assert_eq!(logged(&project), "-2 -1");
}

#[test]
fn an_undo_that_lacks_a_value_fails_or_does_not_verify_stops_there_with_6() {
    for (block, expected, cause) in [
        (
            "run `false`\noutput id: int = 7\nundo always log(id)",
            "a",
            "`id` is not known",
        ),
        ("run `true`\nverify false\nundo `false`", "a", "exited 1"),
        (
            "run `true`\nverify false\nundo log(\"-b\")\nundo verify exists(\"back\")",
            "a -b",
            "did not hold",
        ),
    ] {
        let (output, project) = fail(block);
        assert_eq!(output.exits(6).json()["status"], "failed");
        assert_eq!(logged(&project), expected);
        assert!(
            project.read("HANDOFF.md").contains(cause),
            "{}",
            project.read("HANDOFF.md")
        );
    }
}

#[test]
fn undo_goes_on_from_a_check_that_did_not_hold() {
    let (_, project) =
        fail("run `true`\nverify false\nundo log(\"-b\")\nundo verify exists(\"back\")");
    project.run("undo").exits(6);
    project.write("back", "");
    project.run("undo").passes();
    assert_eq!(logged(&project), "a -b -a");
}

#[test]
fn a_step_with_no_way_back_is_warned_of_only_beside_one_that_has_one() {
    let risky = ("Risky", "run log(1)\nverify true");
    runbook("", &[FIRST, risky])
        .run("check s")
        .passes()
        .has("no-way-back");
    runbook("", &[risky])
        .run("check s")
        .passes()
        .lacks("no-way-back");
}

#[test]
fn a_rollback_killed_at_any_event_is_finished_by_a_resume() {
    let child = skill_text(
        "",
        &[(
            "Inner",
            "for n in [1, 2]\nrun log(n)\nverify n < 2\nundo log(-n)\non fail undo",
        )],
    );
    let steps = [
        ("Lock", "idempotent\nrun `touch locked`"),
        (
            "First",
            "require exists(\"locked\")\nrun log(\"a\")\nwait 1ms\nundo log(\"-a\")\nundo verify true",
        ),
        ("Call", "use child\non fail undo"),
        ("Unlock", "finally\nafter lock\nrun `rm -f locked`"),
    ];
    killing::at_each_event(|event| {
        let project = runbook("secret UNSET?\nlet unused = 1", &steps).skill("child", &child);
        let output = killing::kill_and_resume(&project, &["s"], event)?;
        output.exits(1);
        assert_eq!(
            logged(&project),
            "a 1 2 -2 -1 -a",
            "killed at event {event}"
        );
        assert!(!project.exists("locked"), "killed at event {event}");
        Some(())
    });
}

#[test]
fn a_failed_step_s_undo_gets_a_secret_s_real_bytes_which_the_record_never_holds() {
    let step = "run `echo new > config`\noutput was: string = old\nverify false\nundo `cat > config`.stdin(was)";
    let project = runbook(
        "secret TOKEN\nlet old = read(\"config\")",
        &[("Rotate", step)],
    );
    let project = project
        .file("config", "tok-zqxjwvk-zqxjwvk")
        .var("TOKEN", "tok-zqxjwvk-zqxjwvk");
    project.run("run s").exits(1);
    project.run("undo").passes().lacks("zqxjwvk");
    assert_eq!(project.read("config"), "tok-zqxjwvk-zqxjwvk");
    assert!(!project.recorded().contains("zqxjwvk"));
}

#[test]
fn a_step_that_had_passed_before_it_was_reopened_is_still_taken_back() {
    let build = ("Build", "idempotent\nrun `[ ! -e tested ]`\non fail undo");
    let deploy = |title| {
        (
            title,
            "idempotent\nrun log(\"up\")\noutput n: int = int(`wc -l < log`.stdout)\nundo log(n)\nundo verify n > 0",
        )
    };
    let test = (
        "Test",
        "idempotent\nrun `touch tested; false`\non fail goto build max 1",
    );
    let project = runbook("", &[build, deploy("Web"), deploy("Jobs"), test]);
    project.run("run s").exits(1);
    assert_eq!(logged(&project), "up up 2 1");

    let lock = (
        "Lock",
        "idempotent\nrun `[ ! -e tested ]`\nundo log(\"undone\")",
    );
    let unlock = ("Unlock", "finally\nafter lock\nrun `true`");
    let project = runbook("", &[lock, ("Test", "run `touch tested; false`"), unlock]);
    project.run("run s").exits(1);
    project.run("resume").exits(1);
    project.run("undo").passes();
    assert_eq!(logged(&project), "undone");
}

#[test]
fn a_rewind_keeps_the_undo_of_the_steps_that_it_reopens() {
    let build = ("Build", "idempotent\nrun `true`\noutput id: int = 7");
    for (check, failed) in [("true", "8"), ("n < 2", "")] {
        let deploy = format!(
            "for n in [1, 2]\nidempotent\nrun `true`\nverify {check}\n\
             undo log(n * build.id)\nundo verify build.id > n"
        );
        let test = (
            "Test",
            "idempotent\nrun `true`\nverify changed(\"missing\")\nundo log(8)",
        );
        let project = runbook("", &[build, ("Deploy", &deploy), test]).git();
        project.run("run s").exits(1);
        project.run("rewind --to build").passes();
        project.run("undo").passes();
        assert_eq!(logged(&project), format!("{failed} 14 7").trim());
        project.run("undo").exits(2);
    }
}

#[test]
fn a_rewind_refuses_to_cross_an_undo_that_may_not_be_safe_to_repeat() {
    let test = ("Test", "verify changed(\"missing\")");
    let project = runbook("", &[("Post", "manual\nundo log(\"-post\")"), test]).git();
    project.run("run s").exits(3);
    project.run("resume --approve post").exits(1);
    project
        .run("rewind --to post")
        .exits(2)
        .has("only `skillrun undo` can take it back");
    project.run("rewind --to test").passes();
    project.run("undo").passes();
    assert_eq!(logged(&project), "-post");
}

#[test]
fn a_failed_step_that_a_goto_reopens_is_undone_with_the_values_that_it_had() {
    let build = "idempotent\nrun `echo >> builds`\noutput id: int = int(`wc -l < builds`.stdout)";
    let deploy = "idempotent\nrun log(build.id)\nverify false\nundo log(-build.id)\non fail goto build max 1";
    let check = ("Check", "verify build.id == 1\non fail undo");
    let project = runbook("", &[("Build", build), check, ("Deploy", deploy)]);
    project.run("run s").exits(1);
    assert_eq!(logged(&project), "1 -1");
}

#[test]
fn a_time_limit_does_not_cut_a_rollback_off() {
    let slow = (
        "Slow",
        "run `true`\nverify false\nundo `sleep 3; echo -b >> log`\non fail undo",
    );
    let child = skill_text("limit time 2500ms", &[FIRST, slow]);
    let call = ("Call", "use child\nlimit time 2500ms");
    let project = runbook("limit time 2500ms", &[call]).skill("child", &child);
    project.run("run s").exits(1);
    assert_eq!(logged(&project), "a -b -a");

    // The limit holds again once the rollback is over.
    let child = skill_text("", &[FIRST, ("Test", "verify false\non fail undo")]);
    let beside = [
        ("Call", "after start\nuse child"),
        ("Wait", "after start\nwait 1h"),
    ];
    let project = runbook("limit time 1s", &beside).skill("child", &child);
    project.run("run s").exits(4);

    let tidy = ("Tidy", "finally\nlimit time 20ms\nwait 1h");
    runbook("", &[FIRST, ("Test", "verify false\non fail undo"), tidy])
        .run("run s --format json")
        .exits(1)
        .steps_are(&[("first", "undone"), ("test", "failed"), ("tidy", "failed")]);
}

#[test]
fn newer_work_replaces_the_undo_of_an_item_only_for_the_same_value() {
    let work = "idempotent\nrun `true`\nundo log(h)\nundo verify h != \"\"";
    let child = skill_text("input h: string", &[("Work", work)]);
    for work in [work, "idempotent\nuse child(h)"] {
        for (second, expected) in [("c", "c b a"), ("b c a", "a c b"), ("b", "b a")] {
            let each = format!("for h in `cat hosts`.lines\n{work}");
            let check = format!(
                "idempotent\nrun `[ -e once ] || {{ touch once; printf '%s\\n' {second} > hosts; false; }}`\non fail goto each max 1"
            );
            let steps = [
                ("Each", &*each),
                ("Check", &*check),
                ("Last", "verify false\non fail undo"),
            ];
            let project = runbook("", &steps)
                .skill("child", &child)
                .file("hosts", "a\nb\n");
            project.run("run s").exits(1);
            assert_eq!(logged(&project), expected, "{work}");
        }
    }
}

#[test]
fn a_person_can_take_an_undo_command_that_failed_as_done() {
    let (_, project) = fail(
        "run `touch two`\nverify false\nundo `rm twoo`\nundo log(\"-b\")\nundo verify not exists(\"two\")",
    );
    assert!(project.read("HANDOFF.md").contains("--assume-done second"));
    project.run("undo --assume-done first").exits(2);
    project.run("undo --assume-done second").exits(6);
    assert!(project.read("HANDOFF.md").contains("Taken as done"));
    project.run("undo --assume-done second").exits(2);
    project.remove("two");
    project.run("undo").passes();
    assert_eq!(logged(&project), "a -b -a");
}
