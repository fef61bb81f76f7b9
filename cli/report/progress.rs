//! A run as it goes, on stderr: lines that stay, and at a terminal a live board under them.

use skillrun_grammar::{EXIT_ID, StepKind};
use skillrun_runtime::{
    record::{Event, State, StepKey, StepStatus, views},
    system::process::Tail,
};

use super::{
    board::Board,
    command_log::CommandLog,
    github,
    live::{Feed, Typing},
    narration::{Remark, indent, is_silent, remark, step_line},
    output::{self, Ink},
    rows, summary,
};

/// How much of a run is shown, and where.
#[derive(Clone, Copy, PartialEq)]
pub enum View {
    /// Plain lines. With `folds`, each step's lines fold into a group, as on GitHub Actions.
    Log {
        folds: bool,
    },
    Board,
    /// The board, with the work itself above it.
    Live {
        takes_advice: bool,
    },
}

pub struct Progress {
    ink: Ink,
    view: View,
    board: Option<Board>,
    feed: Option<Feed>,
    /// The running commands, in a log.
    logs: Vec<CommandLog>,
    /// Groups can't nest or overlap, so one step has the open one.
    folding: Option<StepKey>,
    /// The step that the last line was about.
    speaker: Option<StepKey>,
    /// Lines that wait for a prompt to end.
    held: Option<Vec<String>>,
    greeted: bool,
    has_ended: bool,
}

impl Progress {
    pub fn new(view: View) -> Self {
        let ink = Ink::stderr();
        Self {
            ink,
            view,
            board: (!matches!(view, View::Log { .. })).then(Board::new),
            feed: matches!(view, View::Live { .. }).then(|| Feed::new(ink)),
            logs: Vec::new(),
            has_ended: false,
            folding: None,
            speaker: None,
            held: None,
            greeted: false,
        }
    }

    pub fn observe(&mut self, event: &Event, state: &State) {
        if !std::mem::replace(&mut self.greeted, true) {
            let verb = if matches!(event, Event::RunResumed { .. }) {
                "resuming run"
            } else {
                "run"
            };
            self.say(summary::heading(state, verb, self.ink));
        }
        self.has_ended &= !matches!(event, Event::RunStarted(_) | Event::RunResumed { .. });
        if let Some(board) = &mut self.board {
            if self.view == (View::Live { takes_advice: true }) && has_model(event) {
                board.add_advice_line();
            }
            board.follow(event, state);
        }
        self.log_output(CommandLog::has_ended);
        // A failure's output follows the line that names it. Anything else of a step precedes that line.
        let is_failure = matches!(event, Event::AttemptFailed { .. });
        if !is_failure {
            self.feed(|feed| feed.observe(event, state));
        }
        match event {
            Event::StepStarted { step } if !is_silent(state, step) => {
                self.start(step, views::title(state, step))
            }
            Event::UndoStarted { step } => {
                self.start(step, format!("Undo: {}", views::title(state, step)))
            }
            Event::StepFinished { step, .. }
            | Event::UndoFinished {
                step,
                failure: None,
            } if !is_silent(state, step) => {
                if self.folding.as_ref() == Some(step) {
                    self.unfold();
                }
                self.speaker = None;
                self.say_folded(step_line(state, step, self.ink));
            }
            Event::RunFinished(_) => self.end(),
            Event::Advised { .. } if self.feed.is_some() => {}
            _ => self.relay(event, state),
        }
        if is_failure {
            self.feed(|feed| feed.observe(event, state));
        }
        self.show_board();
    }

    /// In the live view, prints what `lines` makes of the feed.
    pub fn feed(&mut self, lines: impl FnOnce(&mut Feed) -> Vec<String>) {
        let Some((feed, board)) = self.feed.as_mut().zip(self.board.as_mut()) else {
            return;
        };
        let lines = lines(feed);
        board.set_open_row(feed.open_row());
        if !lines.is_empty() {
            self.say(lines.join("\n"));
        }
    }

    pub fn add_command(&mut self, step: &StepKey, tail: Tail) {
        self.log_output(CommandLog::has_ended);
        match &mut self.board {
            Some(board) => board.add_command(step.clone(), tail),
            None => self.logs.push(CommandLog::new(step.clone(), tail)),
        }
        self.show_board();
    }

    /// Logs the new output of the commands that `wanted` picks.
    pub fn log_output(&mut self, wanted: impl Fn(&CommandLog) -> bool) {
        let mut logs = std::mem::take(&mut self.logs);
        for log in logs.iter_mut().filter(|log| wanted(log)) {
            for line in log.take() {
                // The baseline of the tests comes before any step, and is filed under the exit protocol.
                let step = Some(&log.step).filter(|step| step.as_str() != EXIT_ID);
                self.say_of(step, format!("{} {line}", self.ink.dim("│")));
            }
        }
        logs.retain(|log| !log.has_ended());
        self.logs = logs;
    }

    /// The advice that was typed since the last call.
    pub fn take_advice(&self) -> Option<String> {
        self.board.as_ref()?.typing(Typing::take_sent)
    }

    /// Clears the screen's moving part and keeps back what follows, so that a person can answer a question.
    /// Says no while they are in the middle of a line of advice.
    pub fn try_hold(&mut self) -> bool {
        let is_free = self.board.as_mut().is_none_or(Board::make_way);
        if is_free {
            self.unfold();
            self.held.get_or_insert_default();
        }
        is_free
    }

    pub fn release(&mut self) {
        self.held
            .take()
            .into_iter()
            .flatten()
            .for_each(|line| self.say(line));
        self.show_board();
    }

    pub fn end(&mut self) {
        self.board.iter_mut().for_each(Board::hide);
        self.unfold();
        let unsent = self
            .board
            .as_ref()
            .and_then(|board| board.typing(|typing| typing.unsent()));
        if let Some(text) = unsent.filter(|_| !self.has_ended) {
            self.say(self.ink.dim(&format!("  Not sent: {text}")));
        }
        self.has_ended = true;
    }

    fn show_board(&mut self) {
        if self.held.is_none() && !self.has_ended {
            self.board.iter_mut().for_each(Board::show);
        }
    }

    fn start(&mut self, step: &StepKey, title: String) {
        if self.board.is_some() {
            return;
        }
        self.speaker = Some(step.clone());
        if self.view == (View::Log { folds: true }) && self.folding.is_none() {
            self.folding = Some(step.clone());
            output::tell_verbatim(&github::group(&title));
        } else {
            self.say(format!(
                "{}{} {title}",
                indent(step),
                self.ink.mark(StepStatus::Running)
            ));
        }
    }

    fn unfold(&mut self) {
        if self.folding.take().is_some() {
            output::tell_verbatim(github::END_GROUP);
        }
    }

    fn relay(&mut self, event: &Event, state: &State) {
        let (step, text) = match (remark(event, state), &mut self.board) {
            (None, _) => return,
            (Some(Remark::Activity(step, text)), Some(board)) => {
                return board.set_activity(step, text);
            }
            (Some(Remark::Activity(step, text)), None) => (Some(step), self.ink.dim(&text)),
            (Some(Remark::Incident(step, text)), _) => {
                let feed = self.feed.as_mut().zip(step);
                match feed.and_then(|(feed, step)| feed.incident(step, &text)) {
                    Some(lines) => return self.say(lines.join("\n")),
                    None => (step, self.ink.warning(&text)),
                }
            }
        };
        self.say_of(step, text);
    }

    /// Names the step, unless the line is under its title.
    fn say_of(&mut self, step: Option<&StepKey>, text: String) {
        let label = match step.filter(|step| self.speaker.as_ref() != Some(step)) {
            Some(step) => self.ink.dim(&format!("{step}: ")),
            None => String::new(),
        };
        self.say_folded(format!(
            "{}  {label}{text}",
            step.map(indent).unwrap_or_default()
        ));
    }

    /// The live view breaks a long line between its words.
    fn say_folded(&mut self, line: String) {
        self.say(match self.feed {
            Some(_) => rows::fold(&line, rows::width(), 4).join("\n"),
            None => line,
        });
    }

    fn say(&mut self, line: String) {
        match (&mut self.held, &self.board) {
            (Some(held), _) => held.push(line),
            (None, Some(board)) => board.print_above(&line),
            (None, None) => output::tell(&line),
        }
    }
}

/// Whether the event shows that a model may work in the run, and so could hear advice.
fn has_model(event: &Event) -> bool {
    let skill = match event {
        Event::RunStarted(info) => &info.skill,
        Event::RunResumed { skill, .. } => skill,
        _ => return matches!(event, Event::Prompted { .. }),
    };
    skill.steps.iter().any(|step| step.kind == StepKind::Model)
}
