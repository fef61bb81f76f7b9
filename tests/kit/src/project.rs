//! A scratch workspace, with a home and a state folder of its own.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use crate::{Api, ModelServer, Output, Running};

/// The key that [`Project::model`] supplies.
pub const API_KEY: &str = "sk-scripted-0123456789abcdef";

/// Commands run in it see `PATH` and the variables set here, and nothing else.
pub struct Project {
    binary: PathBuf,
    root: PathBuf,
    vars: BTreeMap<OsString, OsString>,
    _scratch: TempDir,
}

/// Setting up.
impl Project {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let scratch = tempfile::Builder::new()
            .prefix("skillrun-test-")
            .tempdir()
            .unwrap();
        let root = scratch.path().canonicalize().unwrap();
        for folder in ["workspace", "home", "state"] {
            fs::create_dir(root.join(folder)).unwrap();
        }
        let home = root.join("home");
        let state = root.join("state");
        Self {
            binary: binary.into(),
            root: root.clone(),
            vars: BTreeMap::new(),
            _scratch: scratch,
        }
        .var("PATH", std::env::var_os("PATH").unwrap_or_default())
        .var("HOME", home)
        .var("SKILLRUN_STATE_DIR", state)
        // What a killed run leaves there goes with the project. Like /tmp, it holds the state folder.
        .var("TMPDIR", root)
        .var("TZ", "UTC")
        .var("GIT_CONFIG_NOSYSTEM", "1")
        // No search for cloud credentials may reach this machine's metadata service.
        .var("AWS_EC2_METADATA_DISABLED", "true")
        .var("NO_GCE_CHECK", "true")
    }

    pub fn file(self, path: impl AsRef<Path>, text: &str) -> Self {
        self.write(path, text);
        self
    }

    /// An executable file.
    pub fn script(self, path: impl AsRef<Path>, text: &str) -> Self {
        self.write(&path, text);
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// Writes `.claude/skills/NAME/SKILL.md`.
    pub fn skill(self, name: &str, text: &str) -> Self {
        self.write_skill(name, text);
        self
    }

    pub fn home_file(self, path: impl AsRef<Path>, text: &str) -> Self {
        self.write(self.home().join(path), text);
        self
    }

    /// Adds to the project's `skillrun.toml`.
    pub fn config(self, toml: &str) -> Self {
        append(&self.path("skillrun.toml"), toml);
        self
    }

    /// Adds to the user's `skillrun.toml`.
    pub fn user_config(self, toml: &str) -> Self {
        append(&self.home().join(".config/skillrun/skillrun.toml"), toml);
        self
    }

    /// Writes `.claude/settings.json`.
    pub fn settings(self, settings: serde_json::Value) -> Self {
        self.file(".claude/settings.json", &format!("{settings:#}"))
    }

    pub fn var(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.vars.insert(name.into(), value.as_ref().into());
        self
    }

    pub fn without_var(mut self, name: &str) -> Self {
        self.vars.remove(OsStr::new(name));
        self
    }

    /// Makes the workspace a repository on `main`, and commits what it holds.
    pub fn git(self) -> Self {
        self.sh("git init -q -b main --template= && git config user.name Test && git config user.email test@example.com");
        self.commit("Start");
        self
    }

    /// Makes the server the default model, over Anthropic Messages.
    pub fn model(self, server: &ModelServer) -> Self {
        self.model_over(server, Api::Anthropic)
    }

    pub fn model_over(self, server: &ModelServer, api: Api) -> Self {
        let url = server.base_url(api);
        let openai = |project: Self| {
            project
                .var("OPENAI_BASE_URL", &url)
                .var("OPENAI_API_KEY", API_KEY)
        };
        server.lack_responses(api == Api::Chat);
        match api {
            Api::Anthropic => self
                .var("ANTHROPIC_BASE_URL", &url)
                .var("ANTHROPIC_API_KEY", API_KEY),
            Api::Chat => openai(self),
            Api::Responses => openai(self).var("SKILLRUN_MODEL", "openai-responses/scripted"),
            Api::Ollama => self
                .var("OLLAMA_BASE_URL", &url)
                .var("SKILLRUN_MODEL", "ollama/scripted"),
        }
    }

    /// Two retries of a failed model request, with next to no wait between them.
    pub fn impatient(self) -> Self {
        self.user_config("[requests]\nretries = 2\nbackoff = \"1ms\"")
    }
}

/// Files. A relative path is in the workspace.
impl Project {
    /// The folder that holds the workspace, the home and the state folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn workspace(&self) -> PathBuf {
        self.root.join("workspace")
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn state(&self) -> PathBuf {
        self.root.join("state")
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.workspace().join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, text: &str) {
        self.write_bytes(path, dedent(text).as_bytes());
    }

    pub fn write_bytes(&self, path: impl AsRef<Path>, bytes: &[u8]) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = fs::File::create(&path).unwrap();
        file.write_all(bytes).unwrap();
        // A child that another thread is starting has a copy of the descriptor, and while it does,
        // running the file fails with ETXTBSY. The lock lasts as long as any copy.
        file.lock().unwrap();
        drop(file);
        // Whoever was waiting for the file may have removed it already.
        if let Ok(file) = fs::File::open(&path) {
            file.lock_shared().unwrap();
        }
    }

    pub fn write_skill(&self, name: &str, text: &str) {
        self.write(format!(".claude/skills/{name}/SKILL.md"), text);
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        match fs::read_to_string(&path) {
            Ok(text) => text,
            Err(error) => panic!("{}: {error}", path.display()),
        }
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    pub fn remove(&self, path: impl AsRef<Path>) {
        fs::remove_file(self.path(path)).unwrap();
    }
}

/// Running things.
impl Project {
    /// Runs the binary with no input.
    #[track_caller]
    pub fn run(&self, args: impl Args) -> Output {
        self.spawn(args).wait()
    }

    #[track_caller]
    pub fn run_with_input(&self, args: impl Args, input: &str) -> Output {
        let mut running = self.spawn(args);
        running.send(input);
        running.wait()
    }

    pub fn spawn(&self, args: impl Args) -> Running {
        Running::start(self.command(args))
    }

    /// The binary, ready to start, for a test that needs more control.
    pub fn command(&self, args: impl Args) -> Command {
        let mut command = self.program(&self.binary);
        command.args(args.into_args());
        command
    }

    /// Any program, in the workspace and with the project's environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.workspace())
            .env_clear()
            .envs(&self.vars);
        command
    }

    /// Runs a script that must succeed, and returns what it printed, trimmed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let mut command = self.program("bash");
        command.args(["-euo", "pipefail", "-c", script]);
        Running::start(command)
            .wait()
            .passes()
            .stdout
            .trim()
            .to_owned()
    }

    #[track_caller]
    pub fn commit(&self, message: &str) {
        let mut command = self.program("bash");
        command.args([
            "-c",
            "git add -A && git -c maintenance.auto=false commit -q --allow-empty -m \"$0\"",
            message,
        ]);
        Running::start(command).wait().passes();
    }
}

/// A command line: one string, split at spaces, or a list of arguments.
pub trait Args {
    fn into_args(self) -> Vec<String>;
}

impl Args for &str {
    fn into_args(self) -> Vec<String> {
        self.split_whitespace().map(Into::into).collect()
    }
}

impl Args for String {
    fn into_args(self) -> Vec<String> {
        self.as_str().into_args()
    }
}

impl<T: AsRef<str>> Args for &[T] {
    fn into_args(self) -> Vec<String> {
        self.iter().map(|arg| arg.as_ref().into()).collect()
    }
}

impl<T: AsRef<str>, const N: usize> Args for [T; N] {
    fn into_args(self) -> Vec<String> {
        self.as_slice().into_args()
    }
}

/// Takes the first line break and the common indentation off a text that starts with a line break.
pub fn dedent(text: &str) -> String {
    let Some(text) = text.strip_prefix('\n') else {
        return text.to_owned();
    };
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let common = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(indent)
        .min()
        .unwrap_or(0);
    text.trim_end_matches(' ')
        .split_inclusive('\n')
        .map(|line| &line[indent(line).min(common)..])
        .collect()
}

fn append(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = fs::File::options()
        .create(true)
        .append(true)
        .open(path)
        .unwrap();
    writeln!(file, "{}", dedent(text)).unwrap();
}
