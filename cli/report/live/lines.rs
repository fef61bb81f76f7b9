//! How the live view words and lays out each thing that a step does.

use console::{Style, truncate_str};
use skillrun_grammar::text_of;
use skillrun_runtime::{
    base::text::{count, excerpt, one_line, printable},
    record::{
        Advice, CheckOutcome, Event, Report, State, StepKey, StepStatus, ToolOutcome, ToolRun,
    },
};

use crate::report::{
    diff,
    narration::{by, is_condition, keyword},
    output::Ink,
    rows::{fold, untabbed, wrap},
};

/// How many lines are shown of a command, of its output if it succeeded or failed, of an edit and of a step's output.
const COMMAND_LINES: usize = 4;
const OUTPUT_LINES: usize = 3;
const FAILURE_LINES: usize = 8;
const EDIT_LINES: usize = 60;
const VALUE_LINES: usize = 12;
/// About how many rows one line of an edit may take.
const ROWS_PER_LINE: usize = 3;

/// The room that a step's lines have.
pub struct Layout {
    pub ink: Ink,
    pub indent: String,
    pub width: usize,
}

/// The step of an event that [`Layout::event`] has lines for.
pub fn step_of(event: &Event) -> Option<&StepKey> {
    match event {
        Event::ToolFinished(run) => Some(&run.step),
        Event::CommandFinished { step, .. }
        | Event::Checked { step, .. }
        | Event::AttemptFailed { step, .. }
        | Event::Reported { step, .. } => Some(step),
        _ => None,
    }
}

impl Layout {
    pub fn event(&self, event: &Event, state: &State) -> Vec<String> {
        self.indented(match event {
            Event::ToolFinished(run) => self.call(run),
            Event::CommandFinished { step, line, result } => {
                let run = state.steps[step].progress.commands.get(line);
                let command = run.map_or("", |run| &run.command);
                self.command("", command, &result.output, result.exit.success())
            }
            Event::Checked { check, .. }
                if check.outcome == CheckOutcome::Held && !is_condition(check.kind) =>
            {
                let text = one_line(
                    &format!("{} {}", keyword(check.kind), check.text),
                    self.width,
                );
                let mark = self.ink.mark(StepStatus::Passed);
                vec![self.cut(&format!("{mark} {}", self.ink.dim(&text)))]
            }
            // A command's own output has just been shown.
            Event::AttemptFailed { step, failure } if !ran_commands(state, step) => {
                self.quoted(excerpt(&failure.output, FAILURE_LINES).lines())
            }
            Event::Reported { report, .. } => self.report(report),
            _ => Vec::new(),
        })
    }

    pub fn edit(&self, path: &str, hunks: &str) -> Vec<String> {
        let mut lines = diff::lines(hunks, self.ink);
        if lines.len() > EDIT_LINES + 1 {
            let hidden = lines.split_off(EDIT_LINES).len();
            lines.push(self.ink.dim(&format!("… {} more", count(hidden, "line"))));
        }
        lines.insert(0, diff::heading(path, hunks, self.ink));
        let rows = |line: &String| {
            let line = truncate_str(line, ROWS_PER_LINE * self.width, "…");
            fold(&line, self.width, diff::MARGIN)
        };
        self.indented(lines.iter().flat_map(rows))
    }

    pub fn advice(&self, advice: &Advice) -> Vec<String> {
        let name = advice.signature.by.as_ref().map(|name| format!("{name}: "));
        let text = name.unwrap_or_default() + &advice.text;
        let paint = |(index, row): (usize, String)| {
            let row = format!("{} {row}", if index == 0 { "›" } else { " " });
            self.ink.paint(Style::new().magenta().bold(), &row)
        };
        let rows = wrap(&text, self.width - 2).into_iter();
        self.indented(rows.enumerate().map(paint))
    }

    pub fn incident(&self, text: &str) -> Vec<String> {
        let rows = wrap(text, self.width);
        self.indented(rows.iter().map(|row| self.ink.warning(row)))
    }

    pub fn indented(&self, lines: impl IntoIterator<Item = String>) -> Vec<String> {
        let indent = |line| format!("{}{line}", self.indent);
        lines.into_iter().map(indent).collect()
    }

    fn call(&self, run: &ToolRun) -> Vec<String> {
        let who = by(&run.role);
        let call = one_line(&format!("{who}{} {}", run.tool, run.subject), self.width);
        match (&run.outcome, run.tool.as_str()) {
            // It is an incident.
            (ToolOutcome::Refused(_), _) => Vec::new(),
            (outcome, "Bash") => {
                let has_succeeded = *outcome == ToolOutcome::Succeeded;
                self.command(&who, &run.subject, &run.output, has_succeeded)
            }
            (ToolOutcome::Succeeded, _) => vec![self.cut(&self.ink.dim(&format!("· {call}")))],
            (ToolOutcome::Failed, _) => {
                let line = self.cut(&format!("{} {call}", self.ink.mark(StepStatus::Failed)));
                [
                    vec![line],
                    self.quoted(excerpt(&run.output, OUTPUT_LINES).lines()),
                ]
                .concat()
            }
        }
    }

    fn command(&self, who: &str, command: &str, output: &str, has_succeeded: bool) -> Vec<String> {
        let (status, most) = match has_succeeded {
            true => (StepStatus::Running, OUTPUT_LINES),
            false => (StepStatus::Failed, FAILURE_LINES),
        };
        let mut rows = wrap(&format!("{who}{}", command.trim()), self.width - 2);
        if rows.len() > COMMAND_LINES {
            rows.truncate(COMMAND_LINES - 1);
            rows.push("…".into());
        }
        let prompt = |index| self.ink.status(status, if index == 0 { "$" } else { " " });
        let command = (0..)
            .zip(rows)
            .map(|(index, row)| format!("{} {row}", prompt(index)));

        let filled = output.lines().rev().filter(|line| !line.trim().is_empty());
        let latest = |line| {
            printable(line)
                .lines()
                .last()
                .unwrap_or_default()
                .to_owned()
        };
        let last: Vec<_> = filled.take(most).map(latest).collect();
        let output = self.quoted(last.iter().rev().map(String::as_str));
        command.chain(output).collect()
    }

    fn report(&self, report: &Report) -> Vec<String> {
        let mut lines = wrap(report.summary.trim(), self.width);
        for (name, value) in &report.outputs {
            let text = match value.as_array().map(Vec::as_slice) {
                Some([]) => format!("{name}: none"),
                Some(items) => {
                    let items = items.iter().map(|item| format!("\n- {}", text_of(item)));
                    format!("{name}:{}", items.collect::<String>())
                }
                None => format!("{name}: {}", text_of(value)),
            };
            let rows = wrap(&text, self.width).join("\n");
            lines.extend(
                excerpt(&rows, VALUE_LINES)
                    .lines()
                    .map(|row| self.ink.dim(row)),
            );
        }
        lines
    }

    fn quoted<'a>(&self, lines: impl Iterator<Item = &'a str>) -> Vec<String> {
        let quote = |line| self.cut(&self.ink.dim(&format!("│ {}", untabbed(line))));
        lines.map(quote).collect()
    }

    fn cut(&self, line: &str) -> String {
        truncate_str(line, self.width, "…").into_owned()
    }
}

fn ran_commands(state: &State, step: &StepKey) -> bool {
    let commands = &state.steps[step].progress.commands;
    commands.values().any(|run| !run.is_done())
}
