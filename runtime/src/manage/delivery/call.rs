//! Runs git, gh or glab, so that a signal or a server that hangs never holds the run.

use std::{
    io::{Seek, Write},
    process::{Command, Stdio},
    sync::LazyLock,
    time::Duration,
};

use regex::Regex;

use super::error::{DeliveryError, Result};
use crate::{base::text::excerpt, engine::Interrupt};

const PATIENCE: Duration = Duration::from_secs(30 * 60);
const MESSAGE_LINES: usize = 12;

/// One command. Dropping its future kills it.
pub(crate) struct Call {
    command: Command,
    /// How errors name it, such as `git push`.
    name: String,
    input: Option<Vec<u8>>,
    is_remote: bool,
}

/// What a command that succeeded printed.
pub(crate) struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Call {
    pub fn new(name: String, command: Command) -> Self {
        Self {
            command,
            name,
            input: None,
            is_remote: false,
        }
    }

    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = Some(input.into());
        self
    }

    /// It talks to a server.
    pub fn remote(mut self) -> Self {
        self.is_remote = true;
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        change(&mut self.command);
        self
    }

    /// Its standard output, without the last line break.
    pub async fn text(self) -> Result<String> {
        Ok(self.run().await?.stdout.trim_end().to_owned())
    }

    pub async fn run(self) -> Result<Printed> {
        let failed = |message: &str| {
            let command = self.name.clone();
            let message = without_logins(&excerpt(message.trim(), MESSAGE_LINES));
            if self.is_remote {
                DeliveryError::Remote { command, message }
            } else {
                DeliveryError::Local { command, message }
            }
        };
        let stdin = match &self.input {
            Some(input) => {
                let mut file = tempfile::tempfile()?;
                file.write_all(input)?;
                file.rewind()?;
                file.into()
            }
            None => Stdio::null(),
        };
        let mut command = tokio::process::Command::from(self.command);
        let output = command.stdin(stdin).kill_on_drop(true).output();
        let output = tokio::time::timeout(PATIENCE, output)
            .await
            .map_err(|_| failed("it did not end within 30 minutes"))?
            .map_err(|error| failed(&error.to_string()))?;
        let printed = Printed {
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        };
        if output.status.success() {
            Ok(printed)
        } else {
            Err(failed(&(printed.stdout + &printed.stderr)))
        }
    }
}

/// Does `work` unless a signal comes first.
pub(crate) async fn unless_interrupted<T>(
    interrupt: &Interrupt,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::select! {
        biased;
        signal = interrupt.raised() => Err(DeliveryError::Interrupted(signal)),
        outcome = work => outcome,
    }
}

/// The text without the user and password of any web address in it. Either may be a token.
pub fn without_logins(text: &str) -> String {
    static LOGIN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(https?://)[^/\s]*@").expect("the pattern is valid"));
    if !text.contains('@') {
        return text.to_owned();
    }
    LOGIN.replace_all(text, "$1").into_owned()
}
