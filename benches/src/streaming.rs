//! What showing a command's output costs, in a log and at a terminal, against a quiet run of the same command.

use skillrun_testkit::*;

use crate::{
    measure::{Sample, launcher, median, reported, sample},
    project, skillrun,
};

const ROUNDS: usize = 7;
const DEFAULT_MEGABYTES: usize = 100;

/// What prints, and its command for a number of lines of 100 bytes.
type Source = (&'static str, fn(usize) -> String);

const SOURCES: [Source; 2] = [
    ("`cat`", |_| "cat ../lines".to_owned()),
    ("a line at a time", |lines| {
        format!(
            "awk 'BEGIN {{ for (n = 0; n < {lines}; n++) {{ printf \"%99d\\n\", n; fflush() }} }}'"
        )
    }),
];

pub fn run(arguments: &[&str]) {
    let megabytes = arguments.first().map_or(DEFAULT_MEGABYTES, |text| {
        text.parse().expect("a number of MB")
    });
    println!(
        "| Output | Shown | `-q` | Streamed | Slower by | Peak MB, `-q` | Peak MB, streamed |\n|---|---|---:|---:|---:|---:|---:|"
    );
    for megabytes in [megabytes.div_ceil(10), megabytes] {
        for (source, command) in SOURCES {
            let lines = megabytes * 10_000;
            let project = project().skill(
                "s",
                &format!("## Print\n```step\nrun `{}`\n```\n", command(lines)),
            );
            project.write("../lines", &format!("{:99}\n", 0).repeat(lines));
            for (place, time) in [
                ("in a log", in_log as fn(&_, &_) -> _),
                ("at a terminal", at_terminal),
            ] {
                // They take turns, so that a change in the machine's load falls on both.
                let (quiet, streamed): (Vec<_>, Vec<_>) = (0..ROUNDS)
                    .map(|_| {
                        project.sh("rm -rf \"$SKILLRUN_STATE_DIR\"/*");
                        (
                            time(&project, &["run", "s", "-q"][..]),
                            time(&project, &["run", "s"][..]),
                        )
                    })
                    .unzip();
                let quiet = median(&quiet);
                let streamed = median(&streamed);
                println!(
                    "| {megabytes} MB, {source} | {place} | {:.0} ms | {:.0} ms | {:+.1}% | {:.1} | {:.1} |",
                    quiet.ms,
                    streamed.ms,
                    (streamed.ms / quiet.ms - 1.0) * 100.0,
                    quiet.peak_mb,
                    streamed.peak_mb
                );
            }
        }
    }
}

fn in_log(project: &Project, arguments: &[&str]) -> Sample {
    sample(project, skillrun(), arguments)
}

fn at_terminal(project: &Project, arguments: &[&str]) -> Sample {
    Terminal::sized(launcher(project, skillrun(), arguments), 120, 40).exits(0);
    reported(project)
}
