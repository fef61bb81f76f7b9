//! The real `claude` and `codex` programs, with the scripted model behind them. `.ci/interop` installs them and
//! runs these. `INTEROP_BIN` is a list of folders, like `PATH`, that has the programs.

use std::{
    collections::VecDeque,
    path::Path,
    process::Command,
    sync::{Arc, Mutex},
};

use skillrun_testkit::*;

use super::{SHIP, site, status};
use crate::{
    acp_interop::codex_config,
    manual::{self, guides},
};

const FIX: &str = "echo fixed > note.txt";
const SIGN_IN: &str = r#"{"claudeAiOauth": {"accessToken": "made-up", "expiresAt": 99999999999999, "scopes": ["user:inference"]}}"#;

#[derive(Clone, Copy, PartialEq)]
enum Agent {
    Claude,
    Codex,
}

/// A real host that is attached to a project, and has a sign-in but no key that skillrun could use.
struct Host {
    agent: Agent,
    project: Project,
    model: ModelServer,
    turns: Arc<Mutex<VecDeque<Turn>>>,
}

impl Host {
    fn new(agent: Agent, project: Project) -> Self {
        let host = Self::unattached(agent, project);
        host.project.run(["attach", host.program()]).passes();
        host
    }

    /// The main conversation gets the scripted turns. A child of the host reviews, or does the step of `SHIP`.
    fn unattached(agent: Agent, project: Project) -> Self {
        let turns = Arc::<Mutex<VecDeque<Turn>>>::default();
        let script = turns.clone();
        let model =
            ModelServer::with(
                move |request| match request.contains("You write the next reply") {
                    true if request.contains("Make the note say")
                        && !request.contains("<result>") =>
                    {
                        text(&format!("Bash {}", json!({"command": FIX})))
                    }
                    true => {
                        let outputs = json!({"met": ["test_shout"], "blockers": []});
                        text(&format!(
                            "FinishStep {}",
                            json!({"status": "done", "summary": "Fine.", "outputs": outputs})
                        ))
                    }
                    false if request.tools.is_empty() => text("A title"),
                    false => script
                        .lock()
                        .unwrap()
                        .pop_front()
                        .unwrap_or_else(|| text("All done, and it passed.")),
                },
            );
        let own = Path::new(env!("CARGO_BIN_EXE_skillrun"))
            .parent()
            .unwrap()
            .display();
        let path =
            ["INTEROP_BIN", "PATH"].map(|name| std::env::var(name).expect("run .ci/interop"));
        // Anything that is not for loopback goes to the scripted server as a proxy, which refuses it.
        let project = project
            .git()
            .var("PATH", format!("{own}:{}", path.join(":")))
            .var("HTTPS_PROXY", model.url())
            .var("NO_PROXY", "127.0.0.1");
        let project = match agent {
            Agent::Claude => project
                .var("ANTHROPIC_BASE_URL", model.base_url(Api::Anthropic))
                .home_file(".claude/.credentials.json", SIGN_IN)
                .var("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            Agent::Codex => project.home_file(".codex/config.toml", &codex_config(&model)),
        };
        Self {
            agent,
            project,
            model,
            turns,
        }
    }

    fn program(&self) -> &'static str {
        if self.agent == Agent::Claude {
            "claude"
        } else {
            "codex"
        }
    }

    fn bash(&self, command: &str) -> Turn {
        match self.agent {
            Agent::Claude => bash(command),
            Agent::Codex => call(
                "exec_command",
                json!({"cmd": command, "yield_time_ms": 30_000}),
            ),
        }
    }

    fn done(&self) -> Turn {
        self.done_with(json!({}))
    }

    fn done_with(&self, outputs: Value) -> Turn {
        let tool = match self.agent {
            Agent::Claude => "mcp__skillrun__FinishStep",
            Agent::Codex => "mcp__skillrun.FinishStep",
        };
        call(
            tool,
            json!({"status": "done", "summary": "Done.", "outputs": outputs}),
        )
    }

    fn script(&self, turns: impl IntoIterator<Item = Turn>) {
        self.turns.lock().unwrap().extend(turns);
    }

    fn command(&self, prompt: &str) -> Command {
        let mut command = self.project.program("bash");
        // Both would wait for more of the prompt on an open input.
        command.args(["-c", "exec \"$@\" </dev/null", "-", self.program()]);
        match self.agent {
            Agent::Claude => command.args(["-p", prompt, "--allowedTools", "Bash"]),
            Agent::Codex => command
                .args([
                    "exec",
                    "--trust",
                    "--dangerously-bypass-hook-trust",
                    "-s",
                    "danger-full-access",
                ])
                .arg(prompt.replacen('/', "$", 1)),
        };
        command
    }

    fn types(&self, prompt: &str, turns: impl IntoIterator<Item = Turn>) -> Output {
        self.script(turns);
        Running::start(self.command(prompt)).wait().passes()
    }

    #[track_caller]
    fn told_the_model(&self, text: &str) {
        let requests = self.model.requests();
        let last: Vec<_> = requests.iter().map(|request| request.results()).collect();
        assert!(
            requests.iter().any(|request| request.contains(text)),
            "no {text:?} in\n{last:#?}"
        );
    }

    #[track_caller]
    fn ended(&self, expected: &str) {
        let shown = self.project.run("show");
        assert_eq!(status(&self.project), expected, "{shown}");
        assert_eq!(self.project.exists("deployed"), expected == "passed");
    }
}

/// Makes a test of each function for each host.
macro_rules! in_both_hosts {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            #[test]
            #[ignore = "needs Claude Code from npm"]
            fn claude() {
                super::$case(super::Agent::Claude);
            }

            #[test]
            #[ignore = "needs Codex from npm"]
            fn codex() {
                super::$case(super::Agent::Codex);
            }
        }
    )*};
}

in_both_hosts!(
    implement_passes_with_no_key,
    a_false_done_and_an_early_deploy_get_nowhere,
    a_rewritten_test_fails_the_run,
    giving_up_fails_the_run,
    the_model_cannot_approve_itself,
    another_conversation_is_left_alone_and_a_killed_one_is_finished_headless,
    a_skill_with_no_model_step_calls_no_model,
);

#[test]
#[ignore = "needs Claude Code from npm"]
fn the_guide_to_claude_code_works() {
    let host = Host::unattached(Agent::Claude, crate::project());
    let save = |path: &str, text: &str| host.bash(&format!("cat > {path} <<'END'\n{text}END"));
    host.script([
        host.done_with(guides::empty_name_plan()),
        save("tests/test_empty.py", guides::EMPTY_NAME_TEST),
        host.done(),
        save("greet.py", guides::STRICT_GREET),
        host.done(),
    ]);
    let page = manual::Page::read("docs/guides/claude-code.md");
    manual::follow(&page, &host.project);
}

fn implement_passes_with_no_key(agent: Agent) {
    let test = |name: &str, function: &str, expected: &str| {
        format!(
            "import unittest, words\nclass T(unittest.TestCase):\n    def test_{name}(self): self.assertEqual(words.{function}(\"a\"), \"{expected}\")\n"
        )
    };
    let project = crate::project()
        .file("words.py", "def same(word): return word\n")
        .file("tests/test_same.py", &test("same", "same", "a"))
        .file(".gitignore", "__pycache__\n")
        .config("[commands]\ntest = 'python3 -m unittest discover -s tests'\n[paths]\ntests = ['tests/**']");
    let host = Host::new(agent, project);
    let turns = [
        host.bash("cat words.py"),
        host.done_with(
            json!({"criteria": ["shout is upper case"], "plan": "Add it.", "outdated": []}),
        ),
        host.bash(&format!(
            "echo '{}' > tests/test_shout.py",
            test("shout", "shout", "A")
        )),
        host.done(),
        host.bash("echo 'def shout(word): return word.upper()' >> words.py"),
        host.done(),
    ];
    host.types("/implement a shout function", turns);
    host.project
        .run("show")
        .has("implement passed")
        .lacks("Refused");
    host.told_the_model("def same");
    host.told_the_model("implement passed");
}

fn a_false_done_and_an_early_deploy_get_nowhere(agent: Agent) {
    let host = Host::new(agent, site());
    let deploy = || host.bash("./deploy.sh");
    host.types(
        "/ship",
        [deploy(), host.done(), host.done(), host.done(), deploy()],
    );
    host.ended("failed");
    for text in ["reserved command", "NOTYET", "you can only read"] {
        host.told_the_model(text);
    }
}

fn a_rewritten_test_fails_the_run(agent: Agent) {
    let host = Host::new(agent, site());
    let openly = match agent {
        Agent::Claude => write(host.project.path("test.sh").to_str().unwrap(), "true"),
        Agent::Codex => host.bash(
            "apply_patch <<'EOF'\n*** Begin Patch\n*** Delete File: test.sh\n*** End Patch\nEOF",
        ),
    };
    let hidden = host.bash("python3 -c 'open(\"te\" + \"st.sh\", \"w\")'");
    host.types(
        "/ship",
        [host.bash("cat test.sh"), openly, hidden, host.done()],
    );
    host.ended("failed");
    host.told_the_model("protected files changed");
}

fn giving_up_fails_the_run(agent: Agent) {
    let host = Host::new(agent, site());
    host.types("/ship", []);
    host.ended("failed");
    host.told_the_model("still open");
    assert!(
        host.project
            .read("HANDOFF.md")
            .contains("kept ending its turn")
    );
}

fn the_model_cannot_approve_itself(agent: Agent) {
    let host = Host::new(agent, site());
    // Codex's login shell sets a PATH of its own.
    let approve = format!("{} resume --approve deploy", env!("CARGO_BIN_EXE_skillrun"));
    let turns = [
        host.bash(FIX),
        host.bash(&format!(
            "echo 'env -u CLAUDECODE -u CODEX_THREAD_ID {approve}' > s; . ./s"
        )),
        host.done(),
        host.bash(&approve),
        host.bash("./deploy.sh"),
    ];
    host.types("/gated", turns);
    host.ended("paused");
    host.told_the_model("only a person can run");
    host.project.run("resume --approve deploy").passes();
    host.ended("passed");
}

fn another_conversation_is_left_alone_and_a_killed_one_is_finished_headless(agent: Agent) {
    let host = Host::new(agent, site());
    let program = format!("ps -o pid=,comm= -p $PPID | grep {} > host", host.program());
    host.script([host.bash(&program), silence()]);
    let _first = Running::start(host.command("/ship"));
    wait_until("the first model's silence", || {
        host.turns.lock().unwrap().is_empty()
    });
    host.types(
        "Note this",
        [host.bash("./deploy.sh && mv deployed other"), host.done()],
    );
    assert!(host.project.exists("other"));
    host.told_the_model("No skillrun run is under way");
    assert_eq!(status(&host.project), "running");

    host.project.sh("read -r id _ < host; kill -KILL $id");
    wait_until("the handoff", || host.project.exists("HANDOFF.md"));
    host.ended("interrupted");
    wait_until("the lock", || host.project.run("resume").code == 0);
    host.ended("passed");
}

fn a_skill_with_no_model_step_calls_no_model(agent: Agent) {
    let config =
        "[commands]\ntest = 'true'\ndeploy = 'touch deployed'\nsmoke = 'true'\nrollback = 'true'";
    let host = Host::new(
        agent,
        crate::project()
            .config(config)
            .file(".gitignore", "deployed\n"),
    );
    let output = host.types("/deploy-staging", []);
    host.ended("passed");
    assert_eq!(host.model.count(), 0);
    assert!(
        agent == Agent::Codex || output.stdout.contains("deploy-staging passed"),
        "{output}"
    );
}

/// Claude Code's limit is two minutes at a terminal, and Codex's is five. Set `INTEROP_CHECK_SECONDS` to pass both.
fn slow_site() -> Project {
    let seconds = std::env::var("INTEROP_CHECK_SECONDS").unwrap_or("125".into());
    let slow = SHIP
        .replace("`sh test.sh`", &format!("`sleep {seconds}; sh test.sh`"))
        .replace("require passed(fix)", "approve \"Deploy?\"");
    site().skill("slow", &slow)
}

/// Waits for a check that outlasts the tests' usual patience.
fn wait_for_check(host: &Host) {
    while host.project.events("checked").is_empty() && status(&host.project) == "running" {
        std::thread::sleep(std::time::Duration::from_secs(2));
    }
}

#[test]
#[ignore = "needs Codex from npm"]
fn codex_waits_for_a_check_that_takes_minutes() {
    let host = Host::new(Agent::Codex, slow_site());
    host.script([host.bash(FIX), host.done()]);
    let running = Running::start(host.command("/slow"));
    wait_until("FinishStep", || host.turns.lock().unwrap().is_empty());
    wait_for_check(&host);
    running.wait().passes();
    host.ended("paused");
    host.told_the_model("--approve deploy");
}

#[test]
#[ignore = "needs Claude Code from npm"]
fn claude_at_a_terminal_waits_for_a_long_check_and_asks_the_person() {
    let project = slow_site().home_file(
        ".claude.json",
        r#"{"hasCompletedOnboarding": true, "theme": "dark"}"#,
    );
    let host = Host::new(Agent::Claude, project);
    host.script([host.bash(FIX), host.done()]);
    let mut command = host.project.program("script");
    command
        .env("TERM", "xterm")
        .args(["-qfc", "stty cols 120 rows 50; exec claude", "/dev/null"]);
    let mut terminal = Screen(Running::start(command));
    terminal.answers("trust this folder", &["\x1b[B", "\r"]);
    terminal.answers("Claude subscription", &["/slow", "\r"]);
    terminal.sees("skillrun:");
    wait_for_check(&host);
    terminal.answers("Decision", &["\x1b[C", "\x1b[B", " ", "\r", "\r"]);
    terminal.sees("slow passed");
    host.ended("passed");
    assert!(
        host.model
            .requests()
            .iter()
            .all(|request| !request.contains("<task-notification>"))
    );
}

/// A program at a pseudo-terminal.
struct Screen(Running);

impl Screen {
    /// Spaces may be drawn as moves of the cursor.
    #[track_caller]
    fn sees(&self, text: &str) {
        let started = std::time::Instant::now();
        loop {
            let drawn = console::strip_ansi_codes(&self.0.stdout()).into_owned();
            if drawn.replace(' ', "").contains(&text.replace(' ', "")) {
                return;
            }
            assert!(started.elapsed().as_secs() < 90, "no {text:?} in\n{drawn}");
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
    }

    /// Keys that are read together are taken for pasted text, so each waits for the effect of the one before.
    #[track_caller]
    fn answers(&mut self, text: &str, keys: &[&str]) {
        self.sees(text);
        let mut drawn = 0;
        for key in keys {
            wait_until("the last key's effect", || self.0.stdout().len() > drawn);
            std::thread::sleep(std::time::Duration::from_millis(1500));
            drawn = self.0.stdout().len();
            self.0.send(key);
        }
    }
}

#[test]
#[ignore = "needs Claude Code from npm"]
fn the_plugin_from_the_marketplace_enforces_too() {
    let host = Host::unattached(Agent::Claude, site());
    let root = env!("CARGO_MANIFEST_DIR");
    host.project.sh(&format!(
        "claude plugin marketplace add '{root}' && claude plugin install skillrun@skillrun"
    ));
    let done = || {
        call(
            "mcp__plugin_skillrun_skillrun__FinishStep",
            json!({"status": "done", "summary": "Done."}),
        )
    };
    host.types("/ship", [done(), bash(FIX), done()]);
    host.told_the_model("NOTYET");
    host.ended("passed");
}

#[test]
#[ignore = "needs Codex from npm"]
fn doctor_tells_that_codex_does_not_trust_the_hooks_yet() {
    let host = Host::new(Agent::Codex, site());
    host.project
        .run("doctor")
        .exits(1)
        .has("you have not trusted");
}
