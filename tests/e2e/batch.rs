//! `batch`: one skill over a list of folders.

use skillrun_testkit::*;

use crate::project;

const MARK: &str = r#"
    ```skill
    input words: [string] = ["plain"]
    ```
    1. Mark
       ```step
       require not exists("broken")
       run `printf '%s\n' {{words}} >> marks`
       ```
"#;

fn folders(skill: &str, count: usize) -> Project {
    let list: String = (0..count)
        .map(|index| format!("{}\n", json!({"dir": format!("../repos/{index}")})))
        .collect();
    let project = project().skill("mark", skill).file("list.jsonl", &list);
    project.sh(&format!("mkdir -p ../repos/{{0..{}}}", count - 1));
    project
}

fn statuses(output: &Output) -> Vec<String> {
    let mut lines = output.json_lines();
    lines.sort_by_key(|line| line["item"]["dir"].to_string());
    lines
        .iter()
        .map(|line| line["status"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn shards_cover_each_folder_exactly_once() {
    let project = folders(MARK, 30);
    for (shard, lines) in [("1/4", 8), ("2/4", 8), ("3/4", 7), ("4/4", 7)] {
        let output = project
            .run(format!("batch mark list.jsonl --jobs 3 --shard {shard}"))
            .passes();
        assert_eq!(output.json_lines().len(), lines);
    }
    assert_eq!(
        project
            .sh("cat ../repos/*/marks | wc -l; ls ../repos/*/marks | wc -l")
            .replace(' ', ""),
        "30\n30"
    );
}

#[test]
fn inputs_arrive_typed_and_one_folder_may_be_listed_twice() {
    let list = "\u{feff}{\"dir\": \"../repos/0\", \"inputs\": {\"words\": [\"a, b\", \"$(c)\"]}}\r\n\r\n{\"dir\": \"../repos/0/\"}";
    let project = folders(MARK, 1).file("list.jsonl", list);
    project
        .run("batch mark list.jsonl --jobs 2")
        .passes()
        .stderr_has("2 passed");
    assert_eq!(project.read("../repos/0/marks"), "a, b\n$(c)\nplain\n");
}

#[test]
fn a_failure_stops_nothing_else_and_only_failures_are_rerun() {
    let project = folders(MARK, 3).file("../repos/1/broken", "");
    project.sh("rmdir ../repos/2");
    let first = project
        .run("batch mark list.jsonl")
        .exits(1)
        .stderr_has("1 passed, 2 failed");
    assert_eq!(statuses(&first), ["passed", "failed", "failed"]);
    assert!(project.exists("../repos/1/HANDOFF.md"));

    project.write("results.jsonl", &first.stdout);
    project.sh("rm ../repos/1/broken; mkdir ../repos/2");
    assert_eq!(
        statuses(
            &project
                .run("batch mark list.jsonl --failed results.jsonl")
                .passes()
        ),
        ["passed"; 3]
    );
    assert_eq!(project.sh("cat ../repos/*/marks"), "plain\nplain\nplain");
}

#[test]
fn a_paused_run_waits_in_its_folder_and_is_not_started_again() {
    let project = folders("1. Ship\n   ```step\n   approve \"Go?\"\n   ```\n", 1);
    let first = project.run("batch mark list.jsonl").exits(3);
    project.write("results.jsonl", &first.stdout);
    assert_eq!(
        project
            .run("batch mark list.jsonl --failed results.jsonl")
            .exits(3)
            .stdout,
        first.stdout
    );
    project.run("-C ../repos/0 resume --approve ship").passes();
}

#[test]
fn one_budget_covers_all_the_runs() {
    for jobs in [1, 3] {
        let model = ModelServer::always(done("done").usage(1_000_000, 0));
        let skill = "1. Think\n   ```step\n   verify true\n   ```\n   Think it over.\n";
        let price = "[providers.anthropic.models.priced]\nprice = { input = 1.0, output = 1.0 }\nwindow = 9000000";
        let project = folders(skill, 12).model(&model).user_config(price);
        let output = project.run(format!(
            "batch mark list.jsonl --model anthropic/priced --max-budget-usd 2.5 --jobs {jobs}"
        ));
        assert_eq!(output.exits(4).stderr_has("not run").json_lines().len(), 12);
        assert!(
            (3..3 + jobs).contains(&model.count()),
            "{} requests with {jobs} jobs",
            model.count()
        );
    }
}

#[test]
fn a_signal_interrupts_the_runs_and_starts_no_more() {
    let project = folders(
        "1. Wait\n   ```step\n   run `touch started; sleep 60`\n   ```\n",
        3,
    );
    let running = project.spawn("batch mark list.jsonl --jobs 2");
    project.wait_for("../repos/0/started");
    project.wait_for("../repos/1/started");
    running.signal("INT");
    assert_eq!(
        statuses(&running.wait().exits(130)),
        ["interrupted", "interrupted", "not_run"]
    );
}

#[test]
fn a_bad_list_runs_nothing() {
    for (list, message) in [
        (
            "{\"dir\": \"../repos/0\"}\n{\"dir\": \"a\", \"input\": {}}",
            "list.jsonl:2:",
        ),
        ("{\"dir\": \"../repos/0\"}\nrepos/1", "list.jsonl:2:"),
        ("\n", "list.jsonl is empty"),
    ] {
        let project = folders(MARK, 1).file("list.jsonl", list);
        project
            .run("batch mark list.jsonl")
            .exits(2)
            .stderr_has(message);
        assert!(!project.exists("../repos/0/marks"));
    }
    folders(MARK, 1)
        .run("batch mark list.jsonl --shard 0/2")
        .exits(2)
        .stderr_has("from 1 to N");
    folders(MARK, 1)
        .run("batch mrak list.jsonl")
        .exits(2)
        .stderr_has("mark");
}

#[test]
fn the_skills_that_it_uses_come_from_here_too() {
    let project = folders(MARK, 1).skill("outer", "## Call\n```step\nuse mark\n```\n");
    project.write(
        "../repos/0/.claude/skills/mark.md",
        "## Own\n```step\nrun `touch own`\n```\n",
    );
    project.run("batch outer list.jsonl").passes();
    assert!(project.exists("../repos/0/marks") && !project.exists("../repos/0/own"));
}

const SEND: &str = "
    1. Send
       ```step
       run `echo sent >> log`
       ```
    2. Check
       ```step
       verify `touch checking; while [ -e slow ]; do sleep 0.01; done; test -e mended`
       ```
";

fn again(project: &Project, earlier: &Output, flags: &str) -> Output {
    project.write("results.jsonl", &earlier.stdout);
    project.run(format!(
        "batch mark list.jsonl --failed results.jsonl {flags}"
    ))
}

#[test]
fn a_failed_run_that_had_effects_is_resumed() {
    let project = folders(SEND, 1);
    let first = project.run("batch mark list.jsonl").exits(1);
    let second = again(&project, &first, "").exits(1);
    let unreached = again(&project, &second, "--max-budget-usd 0.0").has("not_run");
    project.write("../repos/0/mended", "");
    again(&project, &unreached, "").passes();
    // The results are out of date by now, as they are after a `resume` by hand.
    again(&project, &first, "").passes();
    assert_eq!(project.read("../repos/0/log"), "sent\n");
}

#[test]
fn a_run_that_cannot_be_resumed_starts_again_only_when_asked() {
    let undone = SEND.replace("verify `", "on fail undo\n       verify `").replace(
        "2. Check",
        "2. Note\n       ```step\n       run `touch note`\n       undo `rm note`\n       ```\n    3. Check",
    );
    for (skill, between) in [(SEND, "rm -r ../state/workspaces"), (&undone, "true")] {
        let project = folders(skill, 1);
        let first = project.run("batch mark list.jsonl").exits(1);
        project.sh(&format!("{between}; touch ../repos/0/mended"));
        let second = again(&project, &first, "").exits(1).has("--restart");
        let third = again(&project, &second, "").exits(1);
        assert_eq!(project.read("../repos/0/log"), "sent\n");
        again(&project, &third, "--restart").passes();
        assert_eq!(project.read("../repos/0/log"), "sent\nsent\n");
    }
}

#[test]
fn a_run_whose_effects_were_undone_starts_again() {
    let skill = SEND
        .replace("verify `", "on fail undo\n       verify `")
        .replace(">> log`", ">> log`\n       undo `rm log`");
    let project = folders(&skill, 1);
    let first = project.run("batch mark list.jsonl").exits(1);
    project.write("../repos/0/mended", "");
    again(&project, &first, "").passes();
    assert_eq!(project.read("../repos/0/log"), "sent\n");
}

#[test]
fn the_run_of_a_killed_batch_is_found_without_its_line() {
    let project = folders(SEND, 2);
    project.sh("touch ../repos/{0,1}/mended ../repos/1/slow");
    let running = project.spawn("batch mark list.jsonl");
    project.wait_for("../repos/1/checking");
    running.signal("KILL");
    project.remove("../repos/1/slow");
    let first = running.wait();
    assert_eq!(statuses(&again(&project, &first, "")), ["passed"; 2]);
    assert_eq!(project.sh("cat ../repos/*/log"), "sent\nsent");
}

#[test]
fn an_earlier_pass_counts_only_for_what_it_did() {
    let project = folders(MARK, 1).skill("other", "## Fail\n```step\nverify `false`\n```\n");
    let first = project.run("batch mark list.jsonl").passes();
    again(&project, &first, "--pr")
        .exits(1)
        .has("passed without --branch or --pr");
    again(&project, &first, "--export ../bundles").passes();
    assert_eq!(project.sh("ls ../bundles | grep -c bundle"), "1");
    assert_eq!(project.read("../repos/0/marks"), "plain\n");
    project
        .run("batch other list.jsonl --failed results.jsonl")
        .exits(2)
        .has("has the results of `mark`");
}
