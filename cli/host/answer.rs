//! What a hook answers, and how each host wants it written.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use skillrun_runtime::config::HostAgent;

use super::event::Input;

/// The default says nothing.
#[derive(Default, Serialize, Deserialize)]
pub struct Answer {
    pub verdict: Option<Verdict>,
    /// For the model.
    pub context: Option<String>,
    /// For the person.
    pub message: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub enum Verdict {
    /// The call needs no leave from the host.
    Allow,
    /// The gate has no objection, and the host's own rules decide.
    Pass,
    Ask(String),
    /// Refuses the prompt, the call, the stop or the change, for this reason.
    Block(String),
}

impl From<Verdict> for Answer {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict: Some(verdict),
            ..Self::default()
        }
    }
}

impl Answer {
    pub fn block(reason: impl Into<String>) -> Self {
        Verdict::Block(reason.into()).into()
    }

    pub fn context(text: String) -> Self {
        Self {
            context: Some(text).filter(|text| !text.is_empty()),
            ..Self::default()
        }
    }

    pub fn message(text: String) -> Self {
        Self {
            message: Some(text),
            ..Self::default()
        }
    }

    /// The hook's standard output, if there is anything to say.
    pub fn written_for(self, agent: HostAgent, input: &Input) -> Option<Value> {
        let is_call = input.hook_event_name == "PreToolUse";
        let decide = |word: &str, reason: &str| json!({"permissionDecision": word, "permissionDecisionReason": reason});
        let mut output = Map::new();
        let mut specific = match (self.verdict, agent) {
            (Some(Verdict::Block(reason)), _) if is_call => decide("deny", &reason),
            (Some(Verdict::Block(reason)), _) => {
                output.insert("decision".into(), "block".into());
                output.insert("reason".into(), reason.into());
                Value::Null
            }
            (Some(Verdict::Ask(reason)), _) => decide("ask", &reason),
            // The person's plan mode outranks what a skill grants.
            (Some(Verdict::Allow), HostAgent::Claude)
                if input.permission_mode.as_deref() != Some("plan") =>
            {
                decide("allow", "The skill allows it.")
            }
            // What Codex's model types into a running command passes no hook, so the command gets no input.
            (Some(Verdict::Allow | Verdict::Pass), HostAgent::Codex)
                if input.call().is_command() =>
            {
                let command = input.tool_input["command"].as_str().unwrap_or_default();
                json!({"permissionDecision": "allow", "updatedInput": {"command": format!("exec </dev/null; {command}")}})
            }
            _ => Value::Null,
        };
        if let Some(context) = self.context {
            specific["additionalContext"] = context.into();
        }
        if !specific.is_null() {
            specific["hookEventName"] = input.hook_event_name.as_str().into();
            output.insert("hookSpecificOutput".into(), specific);
        }
        output.extend(
            self.message
                .map(|text| ("systemMessage".into(), text.into())),
        );
        (!output.is_empty()).then_some(output.into())
    }
}
