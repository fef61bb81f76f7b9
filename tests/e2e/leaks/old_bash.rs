//! bash 3.2, which macOS ships, goes on under `set -e` after a failing `[[ ]]`. A stand-in plays it.

use skillrun_testkit::*;

use crate::project;

/// Says that it is 3.2, and never stops at a failure.
const OLD_BASH: &str = r#"#!/bin/sh
[ "$1" = --version ] && exec echo "GNU bash, version 3.2.57(1)-release"
shift 3; exec /bin/bash "$@""#;

fn run_check(command: &str, later_path: &str) -> Output {
    let project = project().script("../old/bash", OLD_BASH);
    let path = format!("{}{later_path}", project.root().join("old").display());
    let skill = format!("## Check\n```step\nverify `{command}`\n```\n");
    project
        .var("PATH", path)
        .skill("work", &skill)
        .run("run work")
}

#[test]
fn a_failure_that_it_would_overlook_is_never_a_pass() {
    for command in [
        "[[ -f missing ]]; echo ok",
        "(( 1 > 2 )); echo ok",
        "(exit 1); echo ok",
    ] {
        run_check(command, "").exits(1);
    }
}

#[needs("test ! -e /usr/local/bin/bash -a ! -e /opt/homebrew/bin/bash -a ! -e /opt/local/bin/bash")]
#[test]
fn with_no_other_bash_only_those_forms_are_refused() {
    run_check("[[ -d . ]]; echo ok", "")
        .exits(1)
        .has("older than 4.4");
    run_check("[[ -d . ]] || exit; echo ok; [[ -d . ]]", "").passes();
}

#[needs("bash -c 'test $BASH_VERSINFO -ge 5'")]
#[test]
fn a_newer_bash_further_along_the_path_is_used() {
    let path = format!(":{}", std::env::var("PATH").unwrap());
    run_check("[[ -d . ]]; echo ok", &path).passes();
    run_check("[[ -f missing ]]; echo ok", &path)
        .exits(1)
        .lacks("older than");
}
