//! The events that fire, and what hooks can do at each.

use std::{fmt, time::Duration};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventName {
    SessionStart,
    Setup,
    UserPromptSubmit,
    UserPromptExpansion,
    PreToolUse,
    PermissionRequest,
    PermissionDenied,
    PostToolUse,
    PostToolUseFailure,
    PostToolBatch,
    Stop,
    StopFailure,
    SubagentStart,
    SubagentStop,
    PreCompact,
    PostCompact,
    SessionEnd,
    StepStart,
    StepEnd,
    Handoff,
}

use EventName::*;

/// Claude Code's other events. Hooks for them load and never run.
pub(crate) const NEVER_FIRED: [&str; 16] = [
    "InstructionsLoaded",
    "TaskCreated",
    "TaskCompleted",
    "CwdChanged",
    "FileChanged",
    "WorktreeCreate",
    "WorktreeRemove",
    "Elicitation",
    "ElicitationResult",
    "Notification",
    "MessageDisplay",
    "ConfigChange",
    "DirectoryAdded",
    "TeammateIdle",
    "PreModelSwitch",
    "PostModelSwitch",
];

impl EventName {
    pub const ALL: [Self; 20] = [
        SessionStart,
        Setup,
        UserPromptSubmit,
        UserPromptExpansion,
        PreToolUse,
        PermissionRequest,
        PermissionDenied,
        PostToolUse,
        PostToolUseFailure,
        PostToolBatch,
        Stop,
        StopFailure,
        SubagentStart,
        SubagentStop,
        PreCompact,
        PostCompact,
        SessionEnd,
        StepStart,
        StepEnd,
        Handoff,
    ];

    pub(crate) fn parse(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|event| event.to_string() == name)
    }

    /// The event that `name` is probably a misspelling of.
    pub(crate) fn nearest(name: &str) -> Option<Self> {
        let distance = |event: &Self| {
            strsim::osa_distance(&event.to_string().to_lowercase(), &name.to_lowercase())
        };
        Self::ALL
            .into_iter()
            .min_by_key(distance)
            .filter(|event| distance(event) <= 2)
    }

    pub(crate) fn can_block(self) -> bool {
        !(self.is_start()
            || self.is_end()
            || matches!(self, PermissionDenied | SubagentStart | PostCompact))
    }

    pub(crate) fn is_start(self) -> bool {
        matches!(self, SessionStart | Setup)
    }

    /// Nothing follows these, so even an `async` hook is waited for.
    pub(crate) fn is_end(self) -> bool {
        matches!(self, StopFailure | Handoff | SessionEnd)
    }

    pub(crate) fn is_stop(self) -> bool {
        matches!(self, Stop | SubagentStop)
    }

    /// Whether its matcher is tested against a tool's name.
    pub(crate) fn is_about_a_call(self) -> bool {
        self.decides_permission()
            || matches!(self, PermissionDenied | PostToolUse | PostToolUseFailure)
    }

    pub(crate) fn decides_permission(self) -> bool {
        matches!(self, PreToolUse | PermissionRequest)
    }

    /// Whether output that is not JSON is shown to the model.
    pub(crate) fn takes_plain_context(self) -> bool {
        matches!(self, SessionStart | UserPromptSubmit | UserPromptExpansion)
    }

    /// What `async` hooks have said reaches the model through these.
    pub(crate) fn precedes_a_turn(self) -> bool {
        matches!(self, PostToolBatch | Stop)
    }

    /// After these the model may be one that never saw the earlier feedback.
    pub(crate) fn changes_reader(self) -> bool {
        matches!(self, StepStart | SubagentStart | PostCompact)
    }

    pub(crate) fn default_timeout(self) -> Duration {
        match self {
            SessionEnd => Duration::from_millis(1500),
            UserPromptSubmit | StopFailure | Handoff => Duration::from_secs(30),
            _ => Duration::from_secs(600),
        }
    }
}

impl fmt::Display for EventName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[test]
fn the_language_knows_the_same_events() {
    let mut names = EventName::ALL.map(|event| event.to_string());
    let mut known = skillrun_grammar::HOOK_EVENTS;
    names.sort();
    known.sort_unstable();
    assert_eq!(names, known);
}
