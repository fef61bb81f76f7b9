//! A long command's output in a log, as it comes and within bounds.

use std::time::{Duration, Instant};

use skillrun_runtime::{base::text::excerpt, record::StepKey, system::process::Tail};

/// How often a log is asked for its new lines.
pub const PERIOD: Duration = Duration::from_millis(500);
/// The output of a command that ends sooner is not logged.
const LONG: Duration = Duration::from_secs(2);
const LINES_AT_ONCE: usize = 100;
const LINES_IN_ALL: usize = 1000;
/// Past that, one line is logged this often, to show that the command lives.
const HEARTBEAT: Duration = Duration::from_secs(30);

pub struct CommandLog {
    pub step: StepKey,
    tail: Tail,
    started: Instant,
    /// When it was first seen to have printed something.
    first_output: Option<Instant>,
    last_logged: Option<Instant>,
    lines_left: usize,
    /// The bytes that were left out since the last line that was logged.
    left_out: usize,
}

impl CommandLog {
    pub fn new(step: StepKey, tail: Tail) -> Self {
        Self {
            step,
            tail,
            started: Instant::now(),
            first_output: None,
            last_logged: None,
            lines_left: LINES_IN_ALL,
            left_out: 0,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.tail.has_ended()
    }

    /// The lines to log now.
    pub fn take(&mut self) -> Vec<String> {
        if self.last_logged.is_none() && !self.is_worth_logging() {
            return Vec::new();
        }
        let is_beat_due = self.has_ended()
            || self
                .last_logged
                .is_some_and(|last| last.elapsed() >= HEARTBEAT);
        let most = self.lines_left.min(LINES_AT_ONCE).max(is_beat_due.into());
        let (lost, lines) = self.tail.take_lines();
        let (skipped, lines) = lines.split_at(lines.len().saturating_sub(most));
        self.left_out += lost + skipped.iter().map(|line| line.len() + 1).sum::<usize>();
        if lines.is_empty() {
            return Vec::new();
        }
        self.lines_left = self.lines_left.saturating_sub(lines.len());
        self.last_logged = Some(Instant::now());
        let left_out = std::mem::take(&mut self.left_out);
        let gap = (left_out > 0).then(|| format!("… {left_out} bytes left out …"));
        gap.into_iter()
            .chain(lines.iter().map(|line| shown(line)))
            .collect()
    }

    /// A command that prints only as it ends is giving a value, which may be a token, and not telling of progress.
    fn is_worth_logging(&mut self) -> bool {
        if self.has_ended() || self.tail.is_empty() {
            return false;
        }
        let first_output = *self.first_output.get_or_insert_with(Instant::now);
        first_output.elapsed() >= PERIOD && self.started.elapsed() >= LONG
    }
}

/// A script for GitHub Actions prints a secret so that it will be masked. The runtime obeys that, but not in a model's code.
fn shown(line: &str) -> String {
    match line.trim_start().starts_with("::add-mask::") {
        true => "::add-mask::***".to_owned(),
        false => excerpt(line, 1),
    }
}
