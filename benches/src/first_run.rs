//! The first run in a large repository, and a later one, beside `git status`.

use std::{fs, time::Duration};

use skillrun_testkit::*;

use crate::{
    counts::size,
    measure::{repeat, sample},
    project, skillrun,
};

const ROUNDS: usize = 5;
/// The number of files, and the lines of 33 bytes in each.
const SIZES: [(usize, usize); 3] = [(3000, 1), (30_000, 1), (30_000, 300)];

pub fn run() {
    println!(
        "| Committed files | `git status` | First run | Later run | State | Peak memory |\n|---|--:|--:|--:|--:|--:|"
    );
    for (files, lines) in SIZES {
        let model = ModelServer::with(|_| bash("echo edit >> notes.txt").and(done("Done.")));
        let skill = "---\nallowed-tools: Bash\n---\nAdd a note.\n```step\nverify `test -s notes.txt`\n```\n";
        let project = repository(project().skill("s", skill), files, lines).model(&model);
        let git = repeat(ROUNDS, || {
            sample(&project, "git", &["status", "--porcelain"])
        });
        let run = || sample(&project, skillrun(), &["run", "s"]);
        let first = repeat(ROUNDS, || {
            fs::remove_dir_all(project.state()).unwrap();
            run()
        });
        let state = own_bytes(&project);
        let later = repeat(ROUNDS, run);
        let beside_git = |ms: f64| format!("{ms:.0} ms, {:.1}x", ms / git.ms);
        println!(
            "| {files} of {} bytes | {:.0} ms | {} | {} | {} | {:.0} MB |",
            lines * 33,
            git.ms,
            beside_git(first.ms),
            beside_git(later.ms),
            size(state),
            first.peak_mb
        );
    }
}

/// Fills the project with files in a thousand folders, committed and packed as in a clone.
pub fn repository(project: Project, files: usize, lines: usize) -> Project {
    for n in 0..files {
        let line = |line| format!("let value_{n:06} = call({line:06});\n");
        let text: String = (0..lines).map(line).collect();
        project.write(format!("src/{}/{}/{n}.txt", n % 50, n % 1000 / 50), &text);
    }
    // Git distrusts the stamps of files as new as its index.
    std::thread::sleep(Duration::from_secs(2));
    let project = project.home_file(".gitconfig", "[gc]\nauto = 0\n").git();
    project.sh("git repack -adq && sync");
    project
}

/// The disk space that the state folder takes, without the files that it shares with git.
fn own_bytes(project: &Project) -> usize {
    let kilobytes = project.sh("du -sk .git ../state | tail -1 | cut -f1");
    kilobytes.trim().parse::<usize>().unwrap() * 1024
}
