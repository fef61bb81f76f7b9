//! A run as it goes, on stderr: lines that stay, and at a terminal a live board under them.

use skillrun_runtime::record::{Event, State, StepKey, StepStatus, views};

use super::{
    board::Board,
    github,
    narration::{Remark, indent, is_silent, remark, step_line},
    output::{self, Ink},
    summary,
};

pub struct Progress {
    ink: Ink,
    board: Option<Board>,
    /// Whether each step's lines fold into a group, as on GitHub Actions.
    folds: bool,
    /// Groups can't nest or overlap, so one step has the open one.
    folding: Option<StepKey>,
    /// The step that the last line was about.
    speaker: Option<StepKey>,
    /// Lines that wait for a prompt to end.
    held: Option<Vec<String>>,
    greeted: bool,
}

impl Progress {
    pub fn new(live: bool, folds: bool) -> Self {
        let ink = Ink::stderr();
        let board = live.then(Board::new);
        Self {
            ink,
            board,
            folds: folds && !live,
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
        if let Some(board) = &mut self.board {
            board.follow(event, state);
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
                self.say(step_line(state, step, self.ink));
            }
            Event::RunFinished(_) => self.close(),
            _ => self.relay(event, state),
        }
        if let (Some(board), None) = (&mut self.board, &self.held) {
            board.show();
        }
    }

    /// Clears the screen's moving part and keeps back what follows, so that a person can type.
    pub fn hold(&mut self) {
        self.close();
        self.held.get_or_insert_default();
    }

    pub fn release(&mut self) {
        self.held
            .take()
            .into_iter()
            .flatten()
            .for_each(|line| self.say(line));
        self.board.iter_mut().for_each(Board::show);
    }

    pub fn close(&mut self) {
        self.board.iter_mut().for_each(Board::hide);
        self.unfold();
    }

    fn start(&mut self, step: &StepKey, title: String) {
        if self.board.is_some() {
            return;
        }
        self.speaker = Some(step.clone());
        if self.folds && self.folding.is_none() {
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
            (Some(Remark::Incident(step, text)), _) => (step, self.ink.warning(&text)),
        };
        let label = match step.filter(|step| self.speaker.as_ref() != Some(step)) {
            Some(step) => self.ink.dim(&format!("{step}: ")),
            None => String::new(),
        };
        self.say(format!(
            "{}  {label}{text}",
            step.map(indent).unwrap_or_default()
        ));
    }

    fn say(&mut self, line: String) {
        match (&mut self.held, &self.board) {
            (Some(held), _) => held.push(line),
            (None, Some(board)) => board.print_above(&line),
            (None, None) => output::tell(&line),
        }
    }
}
