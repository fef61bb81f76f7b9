//! Replays a repository's latest commits as a scripted model's work, to see whether honest work passes.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use skillrun_testkit::*;

const USAGE: &str =
    "usage: benches/run replay URL [--commits N] [--setup COMMAND] [--var NAME=VALUE]…";
const CODE: [&str; 7] = ["*.py", "*.go", "*.rs", "*.ts", "*.tsx", "*.js", "*.java"];

struct Options<'a> {
    url: &'a str,
    commits: &'a str,
    /// Installs what a commit needs. It runs in the checkout, with the caller's variables.
    setup: &'a str,
    variables: Vec<(&'a str, &'a str)>,
}

struct Commit {
    id: String,
    subject: String,
    tests: Vec<String>,
    source: Vec<String>,
}

pub fn run(arguments: &[&str]) {
    let options = options(arguments).expect(USAGE);
    let toolchain =
        ["RUSTUP_HOME", "CARGO_HOME"].map(|name| Some((name, std::env::var(name).ok()?)));
    let mut project = toolchain
        .into_iter()
        .flatten()
        .fold(super::project(), |it, (name, value)| it.var(name, value));
    for (name, value) in &options.variables {
        project = project.var(name, value);
    }
    let root = project.workspace();
    git(
        Path::new("."),
        &["clone", "--quiet", options.url, &root.to_string_lossy()],
    );
    let log = [
        "log",
        "--first-parent",
        "--min-parents=1",
        "--format=%h %s",
        "-n",
        options.commits,
        "--",
    ];
    let log = git(&root, &[&log[..], &CODE].concat());

    println!(
        "| Commit | Skill | Declared outdated | Runs of the suite | Result |\n|---|---|---|---|---|"
    );
    let mut passed = 0;
    for line in log.lines().rev() {
        let commit = Commit::read(&root, line);
        git(&root, &["checkout", "--quiet", "--force", &commit.id]);
        let mut setup = Command::new("bash");
        setup
            .args(["-ec", options.setup])
            .current_dir(&root)
            .stdout(Stdio::null());
        assert!(
            setup.status().unwrap().success(),
            "the setup failed at {line}"
        );
        passed += usize::from(replay(&project, &commit));
    }
    println!("\n{passed} of {} passed.", log.lines().count());
}

fn options<'a>(arguments: &[&'a str]) -> Option<Options<'a>> {
    let (url, flags) = arguments.split_first()?;
    let mut options = Options {
        url,
        commits: "10",
        setup: "true",
        variables: Vec::new(),
    };
    for flag in flags.chunks(2) {
        match *flag {
            ["--commits", count] => options.commits = count,
            ["--setup", command] => options.setup = command,
            ["--var", variable] => options.variables.push(variable.split_once('=')?),
            _ => return None,
        }
    }
    Some(options)
}

/// Starts as a person would, with `implement` if tests changed, and follows a pointer to `refactor` or `fix-ci`.
/// The model declares nothing outdated. Only if that pauses the run does it start over and declare the changed test files.
fn replay(project: &Project, commit: &Commit) -> bool {
    let mut skill = if commit.tests.is_empty() {
        "refactor"
    } else {
        "implement"
    };
    let mut outdated = &[][..];
    let result = loop {
        let result = attempt(project, commit, skill, outdated);
        if skill == "implement"
            && result["failure"]["step"] == "red"
            && result["told"].to_string().contains("`refactor`")
        {
            skill = "refactor";
        } else if result["failure"]["step"] == "baseline" {
            skill = "fix-ci";
        } else if result["status"] == "paused" && outdated.is_empty() && !commit.tests.is_empty() {
            outdated = &commit.tests;
        } else {
            break result;
        }
    };
    let subject: String = commit
        .subject
        .replace('|', "\\|")
        .chars()
        .take(60)
        .collect();
    let status = result["status"].as_str().unwrap_or("did not start");
    let by_name = if result["tests"]["named"] == false {
        ", by exit status"
    } else {
        ""
    };
    let runs = &result["runs"];
    println!(
        "| {} {subject} | {skill} | {} | {runs} | {status}{by_name} |",
        commit.id,
        outdated.join(" ")
    );
    if status != "passed" {
        let reasons = [
            &result["told"],
            &result["pending"][0]["prompt"],
            &result["failure"]["message"],
            &result["stderr"],
        ];
        eprintln!(
            "{}",
            reasons
                .map(|text| text.as_str().unwrap_or_default())
                .join("\n")
        );
    }
    status == "passed"
}

/// The run's result, with the last thing that the model was `told` and how many `runs` of the suite it took.
fn attempt(project: &Project, commit: &Commit, skill: &str, outdated: &[String]) -> Value {
    let root = project.workspace();
    git(
        &root,
        &["checkout", "--quiet", "--force", &format!("{}^", commit.id)],
    );
    git(
        &root,
        &[
            "clean",
            "--quiet",
            "--force",
            "-d",
            "-e",
            ".venv",
            "-e",
            "node_modules",
        ],
    );
    let apply = |name: &str, files: &[String]| {
        let range = [format!("{}^", commit.id), commit.id.clone()];
        let patch = project.root().join(name);
        let output = format!("--output={}", patch.display());
        let diff = [
            "diff",
            "--binary",
            "--no-renames",
            &output,
            &range[0],
            &range[1],
            "--",
        ];
        git(
            &root,
            &Vec::from_iter(diff.into_iter().chain(files.iter().map(String::as_str))),
        );
        bash(&if files.is_empty() {
            "true".into()
        } else {
            format!("git apply '{}'", patch.display())
        })
    };
    let mut turns = vec![done_with(
        json!({"criteria": [commit.subject], "plan": "As committed.", "outdated": outdated}),
    )];
    let tests = apply("tests.patch", &commit.tests);
    let source = apply("source.patch", &commit.source);
    match skill {
        "implement" => turns.extend([tests.and(done("Written.")), source.and(done("Done."))]),
        "refactor" => turns.push(tests.and(source).and(done("Done."))),
        _ => {
            turns = vec![
                tests
                    .and(source)
                    .and(done_with(json!({"cause": commit.subject}))),
            ]
        }
    }
    turns.push(done_with(match skill {
        "fix-ci" => json!({"covered": commit.source, "weakened": []}),
        _ => json!({"met": ["All."], "blockers": []}),
    }));
    let turns = std::sync::Mutex::new(turns.into_iter());
    let model = ModelServer::with(move |request| {
        match request.latest().contains("The step has not passed") {
            true => blocked("The commit has no more to offer."),
            false => turns.lock().unwrap().next().unwrap(),
        }
    });

    let mut command = project.command([
        "run",
        skill,
        "--format",
        "stream-json",
        "--",
        &commit.subject,
    ]);
    command
        .env("ANTHROPIC_BASE_URL", model.url())
        .env("ANTHROPIC_API_KEY", API_KEY);
    let output = command.stdin(Stdio::null()).output().unwrap();
    let lines = String::from_utf8_lossy(&output.stdout);
    let events: Vec<Value> = lines.lines().flat_map(serde_json::from_str).collect();
    let mut result = events.last().cloned().unwrap_or(json!({}));
    let is_suite = |it: &&Value| {
        it["event"]["kind"] == "running" && it["event"]["command"] == result["tests"]["command"]
    };
    result["runs"] = events.iter().filter(is_suite).count().into();
    result["told"] = model
        .requests()
        .last()
        .map(|request| request.latest())
        .into();
    result["stderr"] = String::from_utf8_lossy(&output.stderr).into();
    result
}

impl Commit {
    fn read(root: &Path, line: &str) -> Self {
        let (id, subject) = line.split_once(' ').unwrap_or((line, "Do it"));
        let parent = format!("{id}^");
        let files = git(
            root,
            &["diff", "--name-only", "--no-renames", "-z", &parent, id],
        );
        // Rust keeps tests beside the code, so such a file is written whole along with the tests.
        let is_test = |file: &String| {
            let changes = || git(root, &["diff", "--unified=0", &parent, id, "--", file]);
            let has_tests = |text: String| {
                ["#[test]", "assert", "mod test"]
                    .iter()
                    .any(|it| text.contains(it))
            };
            file.contains("test")
                || file.contains(".spec.")
                || file.ends_with(".rs") && has_tests(changes())
        };
        let (tests, source) = files
            .split_terminator('\0')
            .map(String::from)
            .partition(is_test);
        Self {
            id: id.into(),
            subject: subject.into(),
            tests,
            source,
        }
    }
}

fn git(folder: &Path, arguments: &[&str]) -> String {
    let output = Command::new("git")
        .args(arguments)
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "git {arguments:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}
