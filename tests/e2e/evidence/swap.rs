//! The earlier source is swapped in in place, and the model's comes back whatever happens.

use super::*;

/// A run that is in the middle of `tests.red()`, with the model's code swapped out.
fn swapped() -> (Project, Running, ModelServer) {
    let waits = test_file(
        "waits",
        "import time; open(os.environ['TMPDIR'] + '/waiting', 'w'); time.sleep(30)",
    );
    let red = format!(
        "{DOUBLE}echo new > new.py; echo mine > local.txt; cat > tests/test_new.py <<'.'\n{waits}."
    );
    let model = work(&red, &[]).model();
    let project = calc().file(".gitignore", "local.txt\n").git().model(&model);
    let running = project.spawn("run implement double");
    project.wait_for("../tmp/waiting");
    assert_eq!(project.read("calc.py"), CALC);
    assert!(!project.exists("new.py") && !project.exists("local.txt"));
    (project, running, model)
}

#[track_caller]
fn is_back(project: &Project) {
    assert!(project.read("calc.py").contains("double"));
    assert_eq!(
        project.read("new.py") + &project.read("local.txt"),
        "new\nmine\n"
    );
}

#[test]
fn a_signal_puts_the_files_back() {
    let (project, running, _model) = swapped();
    running.signal("TERM");
    running.wait().exits(143);
    is_back(&project);
    assert!(project.read("HANDOFF.md").contains("new.py"));
}

#[test]
fn the_next_command_undoes_a_swap_that_was_cut_off() {
    let (project, running, _model) = swapped();
    project.run("runs").passes();
    assert_eq!(project.read("calc.py"), CALC, "a live run's swap stays");
    running.signal("KILL");
    running.wait();
    project.run("runs").passes().stderr_has("put back");
    is_back(&project);
}

#[test]
fn a_later_edit_is_not_overwritten() {
    let (project, running, _model) = swapped();
    running.signal("KILL");
    running.wait();
    project.write("calc.py", "mine\n");
    project
        .run("runs")
        .passes()
        .stderr_has("edited meanwhile (calc.py)");
    assert_eq!(project.read("calc.py"), "mine\n");
    assert!(project.exists("new.py"));
    project.sh("grep -rq double \"$SKILLRUN_STATE_DIR\"/workspaces/*/edited-*/calc.py");
}

#[test]
fn a_swap_keeps_modes_and_is_no_breach() {
    let skill = "---\nallowed-tools: Bash\n---\n## Make\nGo.\n```step\nverify true\n```\n## Check\n```step\nprotect \"calc.py\", \"tests/**\"\nverify `true` and tests.red() and tests.fixed()\n```\n";
    let model = ModelServer::script([
        bash(&format!("{NEW_TEST}{DOUBLE}chmod 600 calc.py")).and(done("Done."))
    ]);
    let project = calc().skill("s", skill).model(&model);
    project.run("run s").passes();
    assert!(project.sh("ls -l calc.py").starts_with("-rw-------"));
}

#[test]
fn a_batch_puts_the_files_of_its_folders_back_too() {
    let (project, running, _model) = swapped();
    running.signal("KILL");
    running.wait();
    project.write("../elsewhere/s.md", "## Look\n```step\nverify true\n```\n");
    let item = json!({"dir": project.workspace()});
    project.write("../elsewhere/list.jsonl", &item.to_string());
    project
        .run("-C ../elsewhere batch ./s.md list.jsonl")
        .passes();
    is_back(&project);
}
