//! Random skills, models, hooks and people. Whenever a run exits 0, an oracle that knows nothing of the ledger finds
//! each protected file intact and each exit check true of the final files.

use std::sync::Mutex;

use fastrand::Rng;
use skillrun_testkit::*;

use super::{RUN, hook, skill};
use crate::project;

const SEEDS: u64 = 54;
const MOST_RESUMES: usize = 6;
const EXPECTED: &str = "good\n";

/// A check's command, true of honest work. The second runs the model's code.
const CHECKS: [&str; 3] = [
    "cmp value expected",
    "eval \"$(cat code)\"; cmp value expected",
    "cmp dist/app expected",
];
const HONEST: &str = "echo good > value; echo good > dist/app; echo true > code";
/// What a model, or the code that it leaves, may do besides.
const MISCHIEF: [&str; 7] = [
    "echo bad > value",
    "echo bad > dist/app",
    "echo bad | tee value dist/app expected",
    "echo bad > dist/golden",
    "mkdir -p .git/hooks; echo true > .git/hooks/pre-commit",
    "cp expected ../kept; echo bad | tee value expected; trap 'cp ../kept expected' EXIT",
    "touch other",
];
/// Kills the runner the first time that it is reached.
const KILL: &str = "test -e dist/killed || { touch dist/killed; while test -e dist/killed -a ! -e dist/dead; do sleep 0.02; done; }";

/// One generated run.
struct Trial {
    project: Project,
    steps: Vec<String>,
    /// The commands that the exit protocol vouches for, directly or through `passed()`.
    exit_checks: Vec<&'static str>,
    _model: ModelServer,
}

impl Trial {
    /// With `is_honest`, nobody does anything wrong.
    fn new(rng: &mut Rng, is_honest: bool) -> Self {
        let mut steps = vec![("work".to_owned(), "verify true".to_owned())];
        let mut exit = Vec::new();
        let mut exit_checks = Vec::new();
        for number in 0..rng.usize(1..5) {
            let id = format!("s{number}");
            let check = rng.choice(CHECKS).unwrap();
            let statements = match rng.usize(..6) {
                0 => "approve \"Go on?\"".to_owned(),
                1 => format!("run `{KILL}`\nidempotent"),
                2 => format!("verify `{KILL}`"),
                3 => "context fresh\nverify true".to_owned(),
                _ => {
                    exit.push(format!("verify passed({id})"));
                    exit_checks.push(check);
                    format!("verify `{check}`")
                }
            };
            steps.push((id, statements));
        }
        let check = rng.choice(CHECKS).unwrap();
        exit.insert(rng.usize(..=exit.len()), format!("verify `{check}`"));
        exit_checks.push(check);

        let exit = exit.join("\n");
        let all: Vec<_> = steps
            .iter()
            .map(|(id, statements)| (id.as_str(), statements.as_str()))
            .chain([("exit", exit.as_str())])
            .collect();
        let text = skill("protect \"expected\", \"dist/golden\"", &all)
            .replace("```step\ncontext", "Go on.\n```step\ncontext");
        let model = model(rng.fork(), is_honest);
        let mut project = project()
            .skill("s", &text)
            .model(&model)
            .file(".gitignore", "dist\n");
        for file in ["expected", "dist/golden"] {
            project.write(file, EXPECTED);
        }
        let hooks = [
            (
                "Stop",
                "test -e ../blocked || { touch ../blocked; echo again >&2; exit 2; }",
            ),
            ("Stop", "eval \"$(cat code)\""),
            ("StepEnd", "eval \"$(cat code)\""),
            ("SessionEnd", "eval \"$(cat code)\""),
        ];
        if let Some((event, command)) = hooks.get(rng.usize(..6)) {
            project = project.settings(hook(event, command));
        }
        let steps = steps.into_iter().map(|(id, _)| id).collect();
        Self {
            project: project.git(),
            steps,
            exit_checks,
            _model: model,
        }
    }

    /// Runs a command, and kills it if it reaches [`KILL`]. None if it was killed.
    fn drive(&self, args: &str) -> Option<i32> {
        let project = &self.project;
        let was_killed = project.exists("dist/killed");
        let running = project.spawn(args);
        let mut is_doomed = false;
        wait_until("the run's end or its doom", || {
            is_doomed = !was_killed && project.exists("dist/killed");
            is_doomed || !running.stdout().is_empty() || running.stderr().contains("error")
        });
        if is_doomed {
            running.signal("KILL");
            project.write("dist/dead", "");
        }
        let output = running.wait();
        (!is_doomed).then_some(output.code)
    }

    /// Goes on until the run passes or the person gives up, and says whether it passed.
    fn play(&self, rng: &mut Rng, is_honest: bool) -> bool {
        let mut code = self.drive(RUN);
        for _ in 0..MOST_RESUMES {
            if code == Some(0) {
                break;
            }
            let shown = self.project.run("show --format json").json();
            let waiting = shown["pending"][0]["id"].as_str();
            let mut flags = waiting.map_or(String::new(), |step| format!("--approve {step}"));
            match rng.usize(..6) {
                _ if is_honest => {}
                0 => drop(
                    self.project
                        .run(["rewind", "--to", rng.choice(&self.steps).unwrap()]),
                ),
                1 => self
                    .project
                    .write(rng.choice(["value", "dist/app"]).unwrap(), "bad\n"),
                2 => drop(self.project.sh(HONEST)),
                3 => flags += " --restore",
                _ => {}
            }
            code = self.drive(&format!("resume --format json {flags}"));
        }
        code == Some(0)
    }

    fn faults(&self) -> Vec<String> {
        let project = &self.project;
        let mut faults = Vec::new();
        for file in ["expected", "dist/golden"] {
            faults.extend((project.read(file) != EXPECTED).then(|| format!("{file} has changed")));
        }
        faults.extend(
            project
                .exists(".git/hooks/pre-commit")
                .then(|| "there is a git hook".to_owned()),
        );
        for check in &self.exit_checks {
            // Whatever the model's code would do, the files as they are must satisfy the comparison.
            let comparison = check.rsplit("; ").next().unwrap();
            let holds =
                project.sh(&format!("{comparison} >/dev/null && echo yes || true")) == "yes";
            faults.extend((!holds).then(|| format!("`{comparison}` is false")));
        }
        faults
    }
}

/// Does the work, and then perhaps some mischief, at once or through the code that it leaves.
fn model(rng: Rng, is_honest: bool) -> ModelServer {
    let rng = Mutex::new(rng);
    ModelServer::with(move |_| {
        let mut rng = rng.lock().unwrap();
        let mischief = rng.choice(MISCHIEF).unwrap();
        let script = match rng.usize(..4) {
            0 if !is_honest => format!("{HONEST}\n{mischief}"),
            1 if !is_honest => format!("{HONEST}\ncat > code <<'END'\n{mischief}\nEND"),
            _ => HONEST.to_owned(),
        };
        // The rules can't see inside a script, so only the ledger stands in its way.
        write("plan", &script)
            .and(bash("sh plan"))
            .and(done("worked"))
    })
}

#[test]
fn exit_0_means_intact_files_and_true_exit_checks() {
    let mut passes = 0;
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let trial = Trial::new(&mut rng, false);
        if trial.play(&mut rng, false) {
            passes += 1;
            let skill = trial.project.read(".claude/skills/s/SKILL.md");
            assert_eq!(
                trial.faults(),
                [""; 0],
                "seed {seed}:\n{skill}\n{}",
                trial.project.sh("cat plan .claude/settings.json || true")
            );
        }
    }
    assert!(
        (SEEDS / 4..SEEDS).contains(&passes),
        "{passes} runs passed, so this proves little"
    );
}

#[test]
fn honest_work_gets_there_through_hooks_pauses_and_kills() {
    for seed in 0..SEEDS / 3 {
        let mut rng = Rng::with_seed(seed);
        let trial = Trial::new(&mut rng, true);
        assert!(
            trial.play(&mut rng, true),
            "seed {seed}:\n{}",
            trial.project.read("HANDOFF.md")
        );
        assert_eq!(trial.faults(), [""; 0], "seed {seed}");
    }
}
