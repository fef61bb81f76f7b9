//! What to start, and how it ended.

use std::{
    fmt, os::unix::process::ExitStatusExt, path::PathBuf, process::ExitStatus, sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{base::Masker, system::sandbox::Sandbox};

#[derive(Clone)]
pub struct Job {
    pub program: Program,
    pub cwd: PathBuf,
    /// Set last, so this is how a declared secret reaches its command.
    pub env: Vec<(String, String)>,
    /// Variables that it does not inherit.
    pub unset: Vec<String>,
    /// A model directs it, so it loses the variables that hold credentials.
    pub for_model: bool,
    /// It runs a model's commands or code, so it loses those too, and what it leaves running is subject to
    /// [`Processes::hold_leftovers`](super::Processes::hold_leftovers).
    pub untrusted: bool,
    /// With `None`, the input is empty.
    pub stdin: Option<Vec<u8>>,
    pub timeout: Duration,
    pub sandbox: Option<Arc<Sandbox>>,
    /// What it may read although the sandbox closes it, such as its program's login. A [`Program::Strict`] script
    /// is the skill's own text, so it also gets the login of each program that it names.
    pub opened: Vec<PathBuf>,
    /// The folder that gets the whole output when it is long. It is made when needed.
    pub spill: Option<PathBuf>,
    pub streams: Streams,
    /// For someone who watches its output.
    pub on_start: Option<super::OnStart>,
}

impl Job {
    pub fn new(program: Program, cwd: impl Into<PathBuf>) -> Self {
        Self {
            program,
            cwd: cwd.into(),
            env: Vec::new(),
            unset: Vec::new(),
            for_model: false,
            untrusted: false,
            stdin: None,
            timeout: Duration::from_secs(600),
            sandbox: None,
            opened: Vec::new(),
            spill: None,
            streams: Streams::Apart,
            on_start: None,
        }
    }

    pub(super) fn withholds_credentials(&self) -> bool {
        self.for_model || self.untrusted
    }
}

#[derive(Debug, Clone)]
pub enum Program {
    /// A script of any size for `bash -euo pipefail`.
    Strict(String),
    /// A script of any size for bash with no options.
    Bash(String),
    /// A program, by path or by name, and its arguments.
    Exec(PathBuf, Vec<String>),
}

impl Program {
    pub(super) fn script(&self) -> Option<&str> {
        match self {
            Self::Strict(script) | Self::Bash(script) => Some(script),
            Self::Exec(..) => None,
        }
    }
}

/// Which fields of [`Finished`] are filled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Streams {
    /// `stdout`, `stderr`, and `output` in the order in which the two pipes were read.
    Apart,
    /// Only `output`, in exact order, since both streams share one pipe.
    Merged,
    /// Standard output is `output`. Standard error is a side channel, and goes to `stderr` alone.
    Aside,
}

/// How a command ended, and what it printed. All of its text but `unmasked` is masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
    /// Both streams.
    pub output: String,
    /// The output passed [`KEPT_BYTES`](super::KEPT_BYTES), so only its start and end are here.
    pub truncated: bool,
    pub spilled: Option<PathBuf>,
    pub duration: Duration,
    /// If it failed: what was kept from it that may be the cause, each with the line that opens it.
    #[serde(skip)]
    pub hints: Vec<String>,
    /// Set if the streams were kept apart and held a secret.
    #[serde(skip)]
    pub unmasked: Option<Unmasked>,
}

/// A command's output as it was printed. It is for comparisons and arguments, and is never shown or stored.
#[derive(Clone, PartialEq)]
pub struct Unmasked {
    pub stdout: String,
    pub output: String,
}

impl fmt::Debug for Unmasked {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Unmasked").finish_non_exhaustive()
    }
}

impl Finished {
    /// The same, with its real text in `stdout` and `output`.
    pub fn unmask(mut self) -> Self {
        if let Some(Unmasked { stdout, output }) = self.unmasked.take() {
            self.stdout = stdout;
            self.output = output;
        }
        self
    }

    /// The reverse of [`Self::unmask`].
    pub fn mask(mut self, masker: &Masker) -> Self {
        self.unmasked = Some(Unmasked {
            stdout: self.stdout.clone(),
            output: self.output.clone(),
        });
        masker.mask_in_place(&mut self.stdout);
        masker.mask_in_place(&mut self.output);
        self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// Death by signal `n` is `128 + n`, as in a shell.
    Code(i32),
    TimedOut,
}

impl Exit {
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        Self::Code(
            status
                .code()
                .unwrap_or_else(|| 128 + status.signal().unwrap_or(0)),
        )
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::TimedOut => f.write_str("timed out"),
        }
    }
}
