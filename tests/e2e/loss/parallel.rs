//! A wide `parallel` stays within bounds.

use super::*;

fn sleepers(count: usize) -> String {
    format!(
        "## Each\n```step\nfor n in `seq {count}`.lines parallel {count}\nrun `echo $$ >> ../pids; exec sleep 600`\n```\n"
    )
}

/// Sends SIGTERM once `enough` items have started, and returns how many did in all.
fn interrupt(project: &Project, enough: usize) -> usize {
    project.write("../pids", "");
    let started = || project.read("../pids").lines().count();
    let running = project.spawn("run job");
    wait_until("the items", || started() >= enough);
    running.signal("TERM");
    running.wait().exits(143);
    project.wait_until_gone("../pids");
    assert!(project.read("HANDOFF.md").len() < 20_000);
    started()
}

#[test]
fn few_items_start_after_a_signal() {
    assert!(interrupt(&project().skill("job", &sleepers(800)), 5) < 300);
}

#[test]
fn loops_inside_loops_share_the_bound() {
    let outer = "## Outer\n```step\nfor n in [1, 2, 3, 4, 5] parallel 5\nuse inner()\n```\n";
    let project = project().skill("job", outer).skill("inner", &sleepers(100));
    assert!(interrupt(&project, 120) < 150);
}

#[test]
fn a_hundred_items_run_at_once_and_the_handoff_takes_them_all_further() {
    let project = project().skill("job", &sleepers(100));
    assert_eq!(interrupt(&project, 100), 100);
    let handoff = project.read("HANDOFF.md");
    let command = handoff
        .lines()
        .find(|line| line.contains("--assume-done"))
        .unwrap();
    project
        .run(command.replace('\'', "").trim_start_matches("skillrun"))
        .passes();
}

#[test]
#[cfg(target_os = "linux")]
fn forty_thousand_items_fit_in_a_gigabyte() {
    let skill = "## First\n```step\nrun `true`\n```\n## Each\n```step\nfor n in `seq 40000`.lines parallel 40000\nverify n != \"0\"\n```\n";
    let binary = env!("CARGO_BIN_EXE_skillrun");
    let printed = project().skill("job", skill).sh(&format!(
        "ulimit -v 1048576; '{binary}' run job 2>&1 | tail -3"
    ));
    assert!(printed.contains("job passed"), "{printed}");
}
