//! A started process, and what it printed.

use std::{
    fmt,
    io::{Read, Write},
    os::unix::process::ExitStatusExt,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use serde_json::Value;

/// Only a hang takes this long, even on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(180);

/// Polls until the condition holds.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(poll(condition), "gave up waiting for {what}");
}

pub(crate) fn poll(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(25)),
        );
    }
    true
}

/// It is killed if dropped.
pub struct Running {
    command: String,
    child: Child,
    stdout: Capture,
    stderr: Capture,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let line = words
            .map(|word| word.to_string_lossy())
            .collect::<Vec<_>>()
            .join(" ");
        let started = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = started.unwrap_or_else(|error| panic!("{line}: {error}"));
        let stdout = Capture::of(child.stdout.take().unwrap());
        let stderr = Capture::of(child.stderr.take().unwrap());
        Self {
            command: line,
            child,
            stdout,
            stderr,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Writes to its input. A process that has stopped reading is not an error.
    pub fn send(&mut self, input: &str) {
        let _ = self
            .child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(input.as_bytes());
    }

    /// Sends a signal, such as "INT", "TERM" or "KILL".
    pub fn signal(&self, name: &str) {
        let sent = Command::new("bash")
            .arg("-c")
            .arg(format!("kill -{name} {}", self.id()))
            .status();
        assert!(sent.unwrap().success());
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// Closes its input and waits for its end.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        drop(self.child.stdin.take());
        let ended = poll(|| {
            self.stdout.reader.is_finished()
                && self.stderr.reader.is_finished()
                && self.child.try_wait().unwrap().is_some()
        });
        let _ = self.child.kill();
        let status = self.child.wait().unwrap();
        let code = status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .unwrap();
        let output = Output {
            command: self.command.clone(),
            code,
            stdout: self.stdout(),
            stderr: self.stderr(),
        };
        assert!(
            ended,
            "it hung, or left a child that holds its output open\n{output}"
        );
        output
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn of(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = bytes.clone();
        let reader = thread::spawn(move || {
            let mut buffer = [0; 16384];
            while let Ok(count @ 1..) = stream.read(&mut buffer) {
                sink.lock().unwrap().extend_from_slice(&buffer[..count]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

/// The assertions chain, and each prints the whole output when it fails.
#[derive(Clone)]
pub struct Output {
    command: String,
    /// 128 plus the number, if a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn passes(&self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> Self {
        self.check(self.code == code, format_args!("exit code {code}"))
    }

    #[track_caller]
    pub fn stdout_has(&self, text: &str) -> Self {
        self.check(
            self.stdout.contains(text),
            format_args!("{text:?} on stdout"),
        )
    }

    #[track_caller]
    pub fn stderr_has(&self, text: &str) -> Self {
        self.check(
            self.stderr.contains(text),
            format_args!("{text:?} on stderr"),
        )
    }

    /// On either stream.
    #[track_caller]
    pub fn has(&self, text: &str) -> Self {
        self.check(self.contains(text), format_args!("{text:?}"))
    }

    /// On neither stream.
    #[track_caller]
    pub fn lacks(&self, text: &str) -> Self {
        self.check(!self.contains(text), format_args!("no {text:?}"))
    }

    /// The `status` of each step in the result, in order.
    #[track_caller]
    pub fn steps_are(&self, expected: &[(&str, &str)]) -> Self {
        let result = self.json();
        let steps = result["steps"].as_array().into_iter().flatten();
        let found = steps.map(|step| (step["id"].as_str(), step["status"].as_str()));
        let same = found.eq(expected
            .iter()
            .map(|&(id, status)| (Some(id), Some(status))));
        self.check(same, format_args!("the steps {expected:?}"))
    }

    /// All of stdout as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        self.parse(&self.stdout)
    }

    /// One JSON value for each line of stdout.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| self.parse(line)).collect()
    }

    /// A step of the result that `--format json` printed.
    #[track_caller]
    pub fn step(&self, id: &str) -> Value {
        match self.json()["steps"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|step| step["id"] == id)
        {
            Some(step) => step.clone(),
            None => panic!("expected a step {id:?}\n{self}"),
        }
    }

    fn contains(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    fn parse(&self, text: &str) -> Value {
        match serde_json::from_str(text) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON on stdout: {error}\n{self}"),
        }
    }

    #[track_caller]
    fn check(&self, holds: bool, expected: fmt::Arguments) -> Self {
        assert!(holds, "expected {expected}\n{self}");
        self.clone()
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            command,
            code,
            stdout,
            stderr,
        } = self;
        write!(
            f,
            "$ {command}\nexit code {code}\n--- stdout\n{stdout}\n--- stderr\n{stderr}"
        )
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
