//! Each command at a usual size and at ten times that. Time that grows faster than the size is a fault.

use skillrun_testkit::*;

use crate::{
    features, first_run, hooks, library,
    measure::{Sample, repeat, sample},
    project, repositories, skillrun,
};

pub const ROUNDS: usize = 5;

/// What is timed, the usual size, and how to time it at a size.
type Case = (&'static str, usize, fn(usize) -> Sample);

const CASES: &[Case] = &[
    ("`run`, N steps with a check and no command", 100, |n| {
        time(&steps(n, "verify 1 < 2"), "run s")
    }),
    ("`run`, N items with a check and no command", 100, |n| {
        time(&items(n, "verify n != \"\""), "run s")
    }),
    ("`run`, N steps of one command", 100, |n| {
        time(&steps(n, "run `true`"), "run s")
    }),
    ("`run`, N items of one command", 100, |n| {
        time(&items(n, "run `true`"), "run s")
    }),
    ("bash alone, N commands", 100, |n| {
        repeat(ROUNDS, || {
            sample(&project(), "bash", &["-c", &"bash -c true\n".repeat(n)])
        })
    }),
    ("`run`, N model steps", 20, model_steps),
    ("`run`, a command that prints N MB", 100, |n| {
        time(
            &steps(
                1,
                &format!("run `head -c {n}000000 /dev/zero | tr '\\0' x`"),
            ),
            "run s",
        )
    }),
    ("`run --dry-run` by name among N skills", 100, |n| {
        time(&skills(n), "run skill-0 --dry-run")
    }),
    (
        "a host's hook outside a run, among N skills",
        100,
        hooks::outside_a_run,
    ),
    (
        "a host's hook in a run of N events",
        100,
        hooks::inside_a_run,
    ),
    ("`check`, N skills", 100, |n| time(&skills(n), "check")),
    ("`list`, N skills", 100, |n| time(&skills(n), "list")),
    ("`graph`, N steps", 100, |n| {
        time(&steps(n, "run `true`"), "graph s")
    }),
    ("`doctor`, N skills", 100, |n| {
        time(&skills(n).model(&ModelServer::script([])), "doctor")
    }),
    ("`show`, N steps", 100, |n| {
        time(&ran(steps(n, "verify 1 < 2"), 1), "show")
    }),
    ("`show --html`, N steps", 100, |n| {
        time(
            &ran(steps(n, "verify 1 < 2"), 1),
            "show --html ../page.html",
        )
    }),
    ("`runs`, N runs", 100, |n| {
        time(&ran(steps(5, "verify 1 < 2"), n), "runs")
    }),
    ("`insight`, N runs", 100, |n| {
        time(&ran(steps(5, "verify 1 < 2"), n), "insight")
    }),
    ("`export`, N steps", 100, |n| {
        time(
            &ran(steps(n, "verify 1 < 2").git(), 1),
            "export -o ../bundle",
        )
    }),
    ("`tests.pass()`, N tests", 500, features::tests_pass),
    ("unittest alone, N tests", 500, features::suite_alone),
    ("`sql.check`, N migrations", 100, features::sql_check),
    ("`csv.read`, N rows", 1000, features::csv_read),
    (
        "`run`, N items with `tools none`",
        100,
        features::items_without_tools,
    ),
    ("`run --branch` among N files", 3000, features::branch),
    (
        "a model step that backs up N loose objects and ignored files",
        400,
        features::backup,
    ),
    ("`batch`, N repositories", 30, batch),
    ("`batch --pr`, N remotes", 50, repositories::batch),
    ("git alone, N remotes", 50, repositories::git_alone),
    ("`git status`, N unchanged files", 5000, |n| {
        let project = repository(n);
        repeat(ROUNDS, || {
            sample(&project, "git", &["status", "--porcelain"])
        })
    }),
    ("library: a snapshot of N unchanged files", 5000, |n| {
        library::snapshot(&repository(n), true)
    }),
    ("library: the first snapshot of a later run", 5000, |n| {
        library::snapshot(&repository(n), false)
    }),
    ("library: checking a skill of N kB", 10, |n| {
        library::compile(&(0..n * 2).map(prose_step).collect::<String>())
    }),
    ("library: a run of N steps with a check", 100, |n| {
        library::run(&steps(n, "verify 1 < 2"))
    }),
    ("library: 1,000 gate decisions under N rules", 20, |n| {
        library::decisions(&project(), n)
    }),
    (
        "`test`, 200 sandboxed Bash calls under N rules",
        20,
        bash_calls,
    ),
];

pub fn run(names: &[&str]) {
    println!(
        "| What | N | Time | Peak memory | 10 N | Time | Peak memory |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    for &(title, size, time) in CASES.iter().filter(|case| crate::is_wanted(case.0, names)) {
        let cells = [size, size * 10].map(|size| {
            let Sample { ms, peak_mb } = time(size);
            format!(
                "{size} | {ms:.1} ms | {}",
                if peak_mb > 0.0 {
                    format!("{peak_mb:.0} MB")
                } else {
                    String::new()
                }
            )
        });
        println!("| {title} | {} |", cells.join(" | "));
    }
}

pub fn time(project: &Project, command: &str) -> Sample {
    repeat(ROUNDS, || {
        sample(project, skillrun(), &command.split(' ').collect::<Vec<_>>())
    })
}

pub fn steps(count: usize, block: &str) -> Project {
    project().skill(
        "s",
        &(0..count)
            .map(|n| format!("## Part {n}\n```step\n{block}\n```\n"))
            .collect::<String>(),
    )
}

fn items(count: usize, block: &str) -> Project {
    steps(1, &format!("for n in `seq {count}`.lines\n{block}"))
}

/// About 500 bytes.
fn prose_step(n: usize) -> String {
    let prose =
        "Read the code that this concerns, make the change, and run the tests before you go on. "
            .repeat(5);
    format!("## Part {n}\n\n{prose}\n\n```step\noutput note: string\nverify len(note) > 0\n```\n\n")
}

/// Each about 5 kB, the size of a typical skill.
fn skills(count: usize) -> Project {
    let text = format!(
        "---\ndescription: One of many\n---\n{}",
        (0..10).map(prose_step).collect::<String>()
    );
    (0..count).fold(project(), |project, n| {
        project.skill(&format!("skill-{n}"), &text)
    })
}

fn ran(project: Project, runs: usize) -> Project {
    for _ in 0..runs {
        sample(&project, skillrun(), &["run", "s"]);
    }
    project
}

fn repository(files: usize) -> Project {
    first_run::repository(project(), files, 1)
}

fn model_steps(count: usize) -> Sample {
    let model = ModelServer::always(done_with(json!({"note": "fine"})));
    let skill = format!(
        "---\nallowed-tools: Edit\n---\n{}",
        (0..count).map(prose_step).collect::<String>()
    );
    time(&project().skill("s", &skill).git().model(&model), "run s")
}

/// As a scenario, whose model is in the process, so that no server's time hides the gate's.
fn bash_calls(rules: usize) -> Sample {
    let scenario = json!({
        "version": 1,
        "allow": ["Bash"],
        "files": {".claude/settings.json": library::rules(rules).to_string()},
        "model": {"s": [{"bash": "echo x >> log", "times": 200}, {"done": "ok"}]},
    });
    time(
        &project().skill("s", "Work.").file(
            ".claude/skills/s/scenarios/calls.yaml",
            &scenario.to_string(),
        ),
        "test s",
    )
}

fn batch(count: usize) -> Sample {
    let project = steps(1, "run `git status --short`");
    project.sh(&format!("for n in $(seq {count}); do git init -q ../repos/$n; echo \"{{\\\"dir\\\": \\\"../repos/$n\\\"}}\"; done > jobs.jsonl"));
    time(&project, "batch s jobs.jsonl --jobs 2")
}
