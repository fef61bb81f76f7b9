//! The way out to stdout and stderr. What passes here can't be taken for a command by a CI runner.

use std::{io, path::Path};

use console::Style;
use serde::Serialize;
use skillrun_runtime::{
    base::text::{is_unprintable, printable},
    record::StepStatus,
};

use super::stream;

/// Prints lines of data.
pub fn print(text: &str) -> io::Result<()> {
    stream::to_stdout(&inert(text))
}

/// Prints lines of progress. A closed stderr must not stop a run.
pub fn tell(text: &str) {
    tell_verbatim(&inert(text));
}

pub fn error(message: &str) {
    tell(&format!(
        "{} {}",
        console::style("error:").for_stderr().red().bold(),
        printable(message)
    ));
}

pub fn warn(text: &str) {
    tell(&format!(
        "{} {}",
        Ink::stderr().warning("warning:"),
        printable(text)
    ));
}

/// Writes a report, making its folder if need be.
pub fn write_file(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs_err::create_dir_all)?;
    fs_err::write(path, text)
}

pub(super) fn tell_verbatim(text: &str) {
    let _ = stream::to_stderr(text);
}

/// Prints a value as one line of JSON, with escapes for all that a terminal or a CI runner would act on.
pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut line = String::new();
    for c in serde_json::to_string(value)?.chars() {
        if is_unprintable(c) || (c == '#' && line.ends_with('#')) {
            line += &format!("\\u{:04x}", u32::from(c));
        } else {
            line.push(c);
        }
    }
    line.push('\n');
    stream::to_stdout(&line)
}

/// GitHub obeys a line that starts with `::`. It, Azure and TeamCity also obey a tag after `##` anywhere.
fn inert(text: &str) -> String {
    let text = text
        .replace("##[", "## [")
        .replace("##vso[", "## vso[")
        .replace("##teamcity[", "## teamcity[");
    let line = |line: &str| {
        if line.trim_start().starts_with("::") {
            line.replacen("::", ": :", 1) + "\n"
        } else {
            format!("{line}\n")
        }
    };
    text.lines().map(line).collect()
}

/// Colours for one stream, if it takes them.
#[derive(Debug, Clone, Copy)]
pub struct Ink(bool);

impl Ink {
    /// For text that another program shows.
    pub const PLAIN: Self = Self(false);

    pub fn stdout() -> Self {
        Self(console::colors_enabled())
    }

    pub fn stderr() -> Self {
        Self(console::colors_enabled_stderr())
    }

    /// The only escapes in the result are this style's.
    pub fn paint(self, style: Style, text: &str) -> String {
        style
            .force_styling(self.0)
            .apply_to(printable(text))
            .to_string()
    }

    pub fn bold(self, text: &str) -> String {
        self.paint(Style::new().bold(), text)
    }

    pub fn dim(self, text: &str) -> String {
        self.paint(Style::new().dim(), text)
    }

    pub fn warning(self, text: &str) -> String {
        self.status(StepStatus::Paused, text)
    }

    pub fn status(self, status: StepStatus, text: &str) -> String {
        let style = match status {
            StepStatus::Passed => Style::new().green(),
            StepStatus::Failed => Style::new().red(),
            StepStatus::Running => Style::new().cyan(),
            StepStatus::Tolerated | StepStatus::Paused | StepStatus::Undone => {
                Style::new().yellow()
            }
            StepStatus::Pending | StepStatus::Skipped => Style::new().dim(),
        };
        self.paint(style, text)
    }

    pub fn mark(self, status: StepStatus) -> String {
        self.status(status, mark(status))
    }

    /// Someone else's lines, set off by a bar.
    pub fn quote(self, indent: &str, text: &str) -> Vec<String> {
        printable(text)
            .lines()
            .map(|line| format!("{indent}{} {line}", self.dim("│")))
            .collect()
    }
}

/// Each status has its own sign, so that none depends on colour.
pub fn mark(status: StepStatus) -> &'static str {
    match status {
        StepStatus::Pending => "·",
        StepStatus::Running => "▸",
        StepStatus::Passed => "✓",
        StepStatus::Failed => "✗",
        StepStatus::Tolerated => "!",
        StepStatus::Skipped => "–",
        StepStatus::Paused => "?",
        StepStatus::Undone => "↩",
    }
}
