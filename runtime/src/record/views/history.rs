//! What a run has done that may reach past its record. These come from the events, since the state forgets the
//! commands of a step that a `goto` reopens.

use jiff::Timestamp;

use crate::{
    base::shell::only_reads,
    record::{Entry, Event, Need, State, StepKey, StepStatus},
};

/// A command, a tool call or a `manual` step that was started, however it ended.
#[derive(Debug, Clone)]
pub struct Effect {
    pub step: StepKey,
    pub kind: EffectKind,
    pub at: Timestamp,
}

/// Who had an effect, and by what means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EffectKind {
    /// A `run` line.
    Command,
    /// An `undo` line.
    Undo,
    /// A `manual` step, from when its person was asked.
    Manual,
    /// A model's command that does more than read, or its call of an MCP tool.
    Call,
    /// A model's `Write` or `Edit`.
    Edit,
}

impl Effect {
    pub fn of(entry: &Entry) -> Option<Self> {
        let (step, kind) = match &entry.event {
            Event::CommandStarted { step, .. } => (step, EffectKind::Command),
            Event::UndoCommandStarted { step, .. } => (step, EffectKind::Undo),
            Event::Asked { step, pending }
                if matches!(pending.need, Need::Approval { manual: true, .. }) =>
            {
                (step, EffectKind::Manual)
            }
            Event::ToolStarted {
                step,
                tool,
                subject,
                ..
            } => (step, EffectKind::of_call(tool, subject)?),
            _ => return None,
        };
        Some(Self {
            step: step.clone(),
            kind,
            at: entry.at,
        })
    }

    pub fn is_idempotent(&self, state: &State) -> bool {
        let step = state.info.skill.step(&self.step);
        matches!(self.kind, EffectKind::Command | EffectKind::Manual)
            && step.is_some_and(|step| step.idempotent)
    }

    /// Whether a new run would do harm by having it again: it is not `idempotent`, and was not undone.
    pub fn must_not_repeat(&self, state: &State) -> bool {
        let mut steps = self.step.ancestors();
        let is_undone = steps.any(|step| state.step_status(&step) == StepStatus::Undone);
        match self.kind {
            EffectKind::Undo => false,
            EffectKind::Command | EffectKind::Manual => !self.is_idempotent(state) && !is_undone,
            EffectKind::Call | EffectKind::Edit => !is_undone,
        }
    }
}

impl EffectKind {
    pub(super) fn of_call(tool: &str, subject: &str) -> Option<Self> {
        match tool {
            "Write" | "Edit" => Some(Self::Edit),
            "Bash" => (!only_reads(subject)).then_some(Self::Call),
            _ => tool.starts_with("mcp__").then_some(Self::Call),
        }
    }
}
