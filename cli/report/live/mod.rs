//! The live view: a step's work as it happens, in lines that stay, and a line on which to type advice.

mod draft;
mod key_mode;
mod lines;
mod paragraph;
mod typing;

use std::collections::HashMap;

use skillrun_runtime::{
    base::text,
    record::{Event, State, StepKey, StepStatus, views},
};

pub use self::{key_mode::paint, typing::Typing};
use self::{lines::Layout, paragraph::Paragraph};
use super::{narration::indent, output::Ink, rows};

/// Turns the work of steps into lines, each run of them under its step's title.
pub struct Feed {
    ink: Ink,
    /// The steps that are under way.
    titles: HashMap<StepKey, String>,
    /// The step that the last line was about.
    speaker: Option<StepKey>,
    /// The prose of each reply that is arriving, less the rows that were printed.
    replies: HashMap<StepKey, Paragraph>,
    /// The step whose prose is shown as it arrives. That of steps beside it waits until their replies are whole.
    streaming: Option<StepKey>,
    /// A diff has been shown since the last event. It stands for the call of a file tool that ends next.
    has_shown_edit: bool,
}

impl Feed {
    pub fn new(ink: Ink) -> Self {
        Self {
            ink,
            titles: HashMap::new(),
            speaker: None,
            replies: HashMap::new(),
            streaming: None,
            has_shown_edit: false,
        }
    }

    pub fn observe(&mut self, event: &Event, state: &State) -> Vec<String> {
        let has_shown_edit = std::mem::take(&mut self.has_shown_edit);
        match event {
            Event::StepStarted { step } | Event::UndoStarted { step } => {
                self.titles.insert(step.clone(), views::title(state, step));
                Vec::new()
            }
            Event::Replied(reply) => self.end_reply(&reply.step),
            Event::ModelRetried { step, .. } | Event::ToolStarted { step, .. } => {
                self.end_reply(step)
            }
            Event::StepFinished { step, .. } | Event::UndoFinished { step, .. } => {
                let rest = self.end_reply(step);
                self.titles.remove(step);
                self.speaker = None;
                rest
            }
            Event::RunFinished(_) => {
                let steps: Vec<_> = self.replies.keys().cloned().collect();
                steps.iter().flat_map(|step| self.end_reply(step)).collect()
            }
            Event::Advised { advice, .. } => self.layout(None).advice(advice),
            Event::ToolFinished(run) if has_shown_edit && run.tool != "Bash" => Vec::new(),
            _ => match lines::step_of(event) {
                Some(step) => {
                    let lines = self.layout(Some(step)).event(event, state);
                    self.under_title(step, lines)
                }
                None => Vec::new(),
            },
        }
    }

    /// The rows that this piece of prose completes.
    pub fn prose(&mut self, step: &StepKey, text: &str) -> Vec<String> {
        let layout = self.layout(Some(step));
        let paragraph = self.replies.entry(step.clone()).or_default();
        paragraph.push(text);
        if paragraph.is_blank() || self.streaming.get_or_insert_with(|| step.clone()) != step {
            return Vec::new();
        }
        let rows = paragraph.take_rows(layout.width);
        [self.title(step), layout.indented(rows)].concat()
    }

    /// The row of prose that is still growing.
    pub fn open_row(&self) -> Option<String> {
        let step = self.streaming.as_ref()?;
        let row = self.replies.get(step)?.open_row()?;
        self.layout(Some(step)).indented([row.to_owned()]).pop()
    }

    pub fn edit(&mut self, step: &StepKey, path: &str, hunks: &str) -> Vec<String> {
        self.has_shown_edit = true;
        let lines = self.layout(Some(step)).edit(path, hunks);
        self.under_title(step, lines)
    }

    pub fn more_edits(&mut self, step: &StepKey, count: usize) -> Vec<String> {
        let line = format!("✎ {} not shown", text::count(count, "changed file"));
        let lines = self.layout(Some(step)).indented([self.ink.dim(&line)]);
        self.under_title(step, lines)
    }

    /// None unless the step is under way, and so has a title to put it under.
    pub fn incident(&mut self, step: &StepKey, text: &str) -> Option<Vec<String>> {
        let lines = self.layout(Some(step)).incident(text);
        let is_open = self.titles.contains_key(step);
        is_open.then(|| self.under_title(step, lines))
    }

    fn end_reply(&mut self, step: &StepKey) -> Vec<String> {
        self.streaming.take_if(|streaming| streaming == step);
        let Some(paragraph) = self.replies.remove(step) else {
            return Vec::new();
        };
        let layout = self.layout(Some(step));
        self.under_title(step, layout.indented(paragraph.finish(layout.width)))
    }

    fn under_title(&mut self, step: &StepKey, lines: Vec<String>) -> Vec<String> {
        if lines.is_empty() {
            return lines;
        }
        [self.title(step), lines].concat()
    }

    /// The step's title, unless the last line was about that step.
    fn title(&mut self, step: &StepKey) -> Vec<String> {
        if self.speaker.replace(step.clone()).as_ref() == Some(step) {
            return Vec::new();
        }
        let title = self.titles.get(step).map_or(step.as_str(), String::as_str);
        let mark = self.ink.mark(StepStatus::Running);
        let line = format!("{}{mark} {}", indent(step), self.ink.bold(title));
        vec![String::new(), line]
    }

    fn layout(&self, step: Option<&StepKey>) -> Layout {
        let indent = step.map(indent).unwrap_or_default() + "  ";
        Layout {
            ink: self.ink,
            width: rows::width().saturating_sub(indent.len()).max(10),
            indent,
        }
    }
}
