//! What happened, and the fields that tell a hook about it.

use serde_json::{Value as Json, json};

use crate::{config::hooks::EventName, model::ModelError, policy::Access, record::StepKey};

#[derive(Clone, Copy)]
pub enum HookEvent<'a> {
    /// `source` is "startup", "resume" or "compact".
    SessionStart {
        source: &'a str,
    },
    Setup,
    UserPromptSubmit {
        prompt: &'a str,
    },
    UserPromptExpansion {
        name: &'a str,
        args: &'a str,
        source: &'a str,
        prompt: &'a str,
    },
    PreToolUse(ToolUse<'a>),
    PermissionRequest(ToolUse<'a>),
    /// With the reason.
    PermissionDenied(ToolUse<'a>, &'a str),
    /// With the tool's response.
    PostToolUse(ToolUse<'a>, &'a Json),
    /// With the error.
    PostToolUseFailure(ToolUse<'a>, &'a str),
    PostToolBatch(&'a [Json]),
    /// `active` means that a hook has already blocked this stop.
    Stop {
        active: bool,
        last_message: &'a str,
    },
    StopFailure(&'a ModelError),
    SubagentStart {
        id: &'a str,
        name: &'a str,
    },
    SubagentStop {
        id: &'a str,
        name: &'a str,
        active: bool,
        last_message: &'a str,
    },
    PreCompact,
    PostCompact {
        summary: &'a str,
    },
    SessionEnd,
    StepStart {
        step: &'a str,
        title: &'a str,
    },
    StepEnd {
        step: &'a str,
        title: &'a str,
        outputs: &'a Json,
    },
    Handoff {
        status: &'a str,
        path: &'a str,
        text: &'a str,
    },
}

#[derive(Clone, Copy)]
pub struct ToolUse<'a> {
    pub name: &'a str,
    pub id: &'a str,
    pub input: &'a Json,
    pub access: &'a Access,
}

impl<'a> HookEvent<'a> {
    pub fn name(&self) -> EventName {
        match self {
            Self::SessionStart { .. } => EventName::SessionStart,
            Self::Setup => EventName::Setup,
            Self::UserPromptSubmit { .. } => EventName::UserPromptSubmit,
            Self::UserPromptExpansion { .. } => EventName::UserPromptExpansion,
            Self::PreToolUse(_) => EventName::PreToolUse,
            Self::PermissionRequest(_) => EventName::PermissionRequest,
            Self::PermissionDenied(..) => EventName::PermissionDenied,
            Self::PostToolUse(..) => EventName::PostToolUse,
            Self::PostToolUseFailure(..) => EventName::PostToolUseFailure,
            Self::PostToolBatch(_) => EventName::PostToolBatch,
            Self::Stop { .. } => EventName::Stop,
            Self::StopFailure(_) => EventName::StopFailure,
            Self::SubagentStart { .. } => EventName::SubagentStart,
            Self::SubagentStop { .. } => EventName::SubagentStop,
            Self::PreCompact => EventName::PreCompact,
            Self::PostCompact { .. } => EventName::PostCompact,
            Self::SessionEnd => EventName::SessionEnd,
            Self::StepStart { .. } => EventName::StepStart,
            Self::StepEnd { .. } => EventName::StepEnd,
            Self::Handoff { .. } => EventName::Handoff,
        }
    }

    pub(super) fn tool(&self) -> Option<ToolUse<'a>> {
        match *self {
            Self::PreToolUse(tool)
            | Self::PermissionRequest(tool)
            | Self::PermissionDenied(tool, _)
            | Self::PostToolUse(tool, _)
            | Self::PostToolUseFailure(tool, _) => Some(tool),
            _ => None,
        }
    }

    /// What a matcher is tested against. An event without one ignores matchers.
    pub(super) fn subject(&self) -> Option<String> {
        let subject = match *self {
            Self::SessionStart { source } => source,
            Self::Setup => "init",
            Self::UserPromptExpansion { name, .. }
            | Self::SubagentStart { name, .. }
            | Self::SubagentStop { name, .. } => name,
            Self::StopFailure(error) => return json!(error.kind).as_str().map(str::to_owned),
            Self::PreCompact | Self::PostCompact { .. } => "auto",
            Self::SessionEnd => "other",
            Self::StepStart { step, .. } | Self::StepEnd { step, .. } => {
                return Some(StepKey::from(step).id().to_owned());
            }
            Self::Handoff { status, .. } => status,
            _ => self.tool()?.name,
        };
        Some(subject.to_owned())
    }

    /// The fields of the hook's input that belong to this event alone.
    pub(super) fn fields(&self) -> Json {
        let subject = self.subject();
        let mut fields = match *self {
            Self::SessionStart { source } => json!({"source": source}),
            Self::Setup => json!({"trigger": subject}),
            Self::UserPromptSubmit { prompt } => json!({"prompt": prompt}),
            Self::UserPromptExpansion {
                name,
                args,
                source,
                prompt,
            } => json!({
                "expansion_type": "slash_command",
                "command_name": name,
                "command_args": args,
                "command_source": source,
                "prompt": prompt,
            }),
            Self::PreToolUse(_) | Self::PermissionRequest(_) => json!({}),
            Self::PermissionDenied(_, reason) => json!({"reason": reason}),
            Self::PostToolUse(_, response) => json!({"tool_response": response}),
            Self::PostToolUseFailure(_, error) => json!({"error": error, "is_interrupt": false}),
            Self::PostToolBatch(calls) => json!({"tool_calls": calls}),
            Self::Stop {
                active,
                last_message,
            }
            | Self::SubagentStop {
                active,
                last_message,
                ..
            } => json!({
                "stop_hook_active": active,
                "last_assistant_message": last_message,
                "background_tasks": [],
                "session_crons": [],
            }),
            Self::StopFailure(error) => json!({"error": subject, "error_details": error.message}),
            Self::SubagentStart { .. } => json!({}),
            Self::PreCompact => json!({"trigger": subject, "custom_instructions": ""}),
            Self::PostCompact { summary } => {
                json!({"trigger": subject, "compact_summary": summary})
            }
            Self::SessionEnd => json!({"reason": subject}),
            Self::StepStart { step, title } => json!({"step": step, "title": title}),
            Self::StepEnd {
                step,
                title,
                outputs,
            } => {
                json!({"step": step, "title": title, "outputs": outputs})
            }
            Self::Handoff { status, path, text } => {
                json!({"status": status, "path": path, "text": text})
            }
        };
        if let Some(tool) = self.tool() {
            fields["tool_name"] = tool.name.into();
            fields["tool_input"] = tool.input.clone();
            fields["tool_use_id"] = tool.id.into();
        }
        fields
    }

    /// The id and name of the subagent that the event is about.
    pub(super) fn subagent(&self) -> Option<(&'a str, &'a str)> {
        match *self {
            Self::SubagentStart { id, name } | Self::SubagentStop { id, name, .. } => {
                Some((id, name))
            }
            _ => None,
        }
    }
}
