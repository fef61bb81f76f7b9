//! What one hook said, read from its exit status and output.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value as Json};
use skillrun_grammar::text_of;

use super::Permission;
use crate::{config::hooks::EventName, record::HookOutcome};

#[derive(Debug, Default, PartialEq)]
pub(super) struct Answer {
    /// Why the hook could not do its job.
    pub failure: Option<String>,
    pub block: Option<String>,
    pub halt: Option<String>,
    pub permission: Option<Permission>,
    pub updated_input: Option<Json>,
    pub updated_output: Option<String>,
    pub context: Vec<String>,
    pub messages: Vec<String>,
}

/// The top level and `hookSpecificOutput` are read alike, so a refusal in the wrong one still counts.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Output {
    r#continue: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<Decision>,
    reason: Option<String>,
    permission_decision: Option<Word>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Map<String, Json>>,
    additional_context: Option<String>,
    #[serde(alias = "updatedMCPToolOutput")]
    updated_tool_output: Option<Json>,
    hook_specific_output: Option<Box<Output>>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "`decision` must be block, deny, ask, allow, approve or an object with `behavior`"
)]
enum Decision {
    Word(Word),
    #[serde(rename_all = "camelCase")]
    Request {
        behavior: Word,
        updated_input: Option<Map<String, Json>>,
        message: Option<String>,
        #[serde(default)]
        interrupt: bool,
    },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Word {
    #[serde(alias = "approve")]
    Allow,
    #[serde(alias = "defer")]
    Ask,
    #[serde(alias = "block")]
    Deny,
}

const NO_REASON: &str = "it gave no reason";

impl Answer {
    pub fn broken(cause: impl Into<String>) -> Self {
        Self {
            failure: Some(cause.into()),
            ..Self::default()
        }
    }

    pub fn timed_out(after: Duration) -> Self {
        Self::broken(format!(
            "it timed out after {}",
            humantime::format_duration(after)
        ))
    }

    pub fn blocking(reason: impl Into<String>) -> Self {
        Self {
            block: Some(said(Some(reason.into())).unwrap_or_else(|| NO_REASON.into())),
            ..Self::default()
        }
    }

    /// Reads the output of a hook that succeeded.
    pub fn from_output(event: EventName, output: &str) -> Self {
        let output = output.trim_start_matches('\u{feff}').trim();
        let mut answer = Self::default();
        match output
            .starts_with('{')
            .then(|| serde_json::from_str(output))
        {
            Some(Ok(output)) => answer.take(event, output),
            _ if let Some(objection) = Self::among_other_text(event, output) => return objection,
            Some(Err(cause)) => answer.failure = Some(format!("its answer is not valid: {cause}")),
            None if event.takes_plain_context() => {
                answer.context.extend(said(Some(output.to_owned())))
            }
            None => {}
        }
        answer
    }

    /// A guard that logs around its answer must not fail open. Only an objection counts there.
    fn among_other_text(event: EventName, output: &str) -> Option<Self> {
        objects_ending_lines(output).find_map(|object| {
            let mut answer = Self::default();
            answer.take(event, serde_json::from_value(object).ok()?);
            let objects = answer.block.is_some()
                || answer.halt.is_some()
                || answer.permission == Some(Permission::Ask);
            objects.then_some(answer)
        })
    }

    pub fn from_exit(event: EventName, status: i32, stdout: &str, stderr: &str) -> Self {
        if status == 0 {
            return Self::from_output(event, stdout);
        }
        let stderr = stderr.trim();
        let answer = if stdout.trim_start().starts_with('{') {
            Self::from_output(event, stdout)
        } else {
            Self::among_other_text(event, stdout).unwrap_or_default()
        };
        if status == 2 && !is_missing_script(stderr) {
            let reason = answer.block.filter(|reason| reason != NO_REASON);
            let reason = reason.or_else(|| said(Some(stderr.into())));
            let reason = reason.or_else(|| (!stdout.contains('{')).then(|| stdout.to_owned()));
            return Self {
                halt: answer.halt,
                messages: answer.messages,
                ..Self::blocking(reason.unwrap_or_default())
            };
        }
        if answer.block.is_some() {
            return answer;
        }
        let detail = if stderr.is_empty() {
            String::new()
        } else {
            format!(": {stderr}")
        };
        Self {
            failure: Some(format!("it exited with status {status}{detail}")),
            ..answer
        }
    }

    fn take(&mut self, event: EventName, output: Output) {
        let reason = said(output.permission_decision_reason).or(said(output.reason));
        if output.r#continue == Some(false) {
            let reason = said(output.stop_reason).or(reason.clone());
            self.halt = reason.or_else(|| Some(NO_REASON.into()));
        }
        let mut updated_input = output.updated_input;
        match output.decision {
            Some(Decision::Word(word)) => self.decide(event, word, reason.clone()),
            Some(Decision::Request {
                behavior,
                updated_input: input,
                message,
                interrupt,
            }) => {
                self.decide(event, behavior, said(message));
                updated_input = input.or(updated_input);
                if interrupt {
                    self.halt = self.halt.take().or(self.block.clone());
                }
            }
            None => {}
        }
        if let Some(word) = output.permission_decision {
            self.decide(event, word, reason);
        }
        if let Some(input) = updated_input.filter(|_| event.decides_permission()) {
            self.updated_input = Some(input.into());
        }
        if let Some(replacement) = output
            .updated_tool_output
            .filter(|_| event == EventName::PostToolUse)
        {
            self.updated_output = Some(text_of(&replacement));
        }
        self.messages.extend(said(output.system_message));
        self.context.extend(said(output.additional_context));
        if let Some(specific) = output.hook_specific_output {
            self.take(event, *specific);
        }
    }

    fn decide(&mut self, event: EventName, word: Word, reason: Option<String>) {
        match (word, event.decides_permission()) {
            (Word::Allow, true) => self.permission = self.permission.max(Some(Permission::Allow)),
            (Word::Allow, false) => {}
            (Word::Ask, true) => {
                self.permission = Some(Permission::Ask);
                self.messages.extend(reason);
            }
            (Word::Ask, false) | (Word::Deny, _) => {
                self.block = reason
                    .or(self.block.take())
                    .or_else(|| Some(NO_REASON.into()));
            }
        }
    }

    /// How the journal tells it.
    pub fn summary(&self) -> (HookOutcome, String) {
        if let Some(cause) = &self.failure {
            (HookOutcome::Broken, cause.clone())
        } else if let Some(reason) = self.block.as_ref().or(self.halt.as_ref()) {
            (HookOutcome::Blocked, reason.clone())
        } else if *self == Self::default() {
            (HookOutcome::Passed, String::new())
        } else {
            let effects = [
                (self.permission == Some(Permission::Allow)).then_some("did not object"),
                (self.permission == Some(Permission::Ask)).then_some("asked for approval"),
                self.updated_input.as_ref().map(|_| "changed the input"),
                self.updated_output.as_ref().map(|_| "changed the output"),
            ];
            let mut lines = Vec::from_iter(effects.into_iter().flatten());
            let texts = self.messages.iter().chain(&self.context);
            lines.extend(texts.map(String::as_str));
            (HookOutcome::Advised, lines.join("\n"))
        }
    }
}

/// The outermost JSON objects in a text that have nothing after them on their last line.
fn objects_ending_lines(mut text: &str) -> impl Iterator<Item = Json> {
    std::iter::from_fn(move || {
        loop {
            text = &text[text.find('{')?..];
            let mut values = serde_json::Deserializer::from_str(text).into_iter();
            let object = values.next().and_then(Result::ok);
            text = &text[object.as_ref().map_or(1, |_| values.byte_offset())..];
            let rest = text.trim_start_matches([' ', '\t', '\r']);
            if object.is_some() && (rest.is_empty() || rest.starts_with('\n')) {
                return object;
            }
        }
    })
}

fn said(text: Option<String>) -> Option<String> {
    text.map(|text| text.trim().to_owned())
        .filter(|text| !text.is_empty())
}

/// Python and dash exit 2, the status that blocks, when their script is missing.
fn is_missing_script(stderr: &str) -> bool {
    let Some((program, complaint)) = stderr.split_once(": ") else {
        return false;
    };
    !program.contains(' ')
        && !complaint.contains('\n')
        && complaint.contains("No such file")
        && (complaint.starts_with("can't open file ") || complaint.starts_with("0: cannot open "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(status: i32, stdout: &str, stderr: &str) -> (HookOutcome, String) {
        Answer::from_exit(EventName::PreToolUse, status, stdout, stderr).summary()
    }

    #[test]
    fn every_way_of_refusing_blocks_with_its_reason() {
        for (status, stdout, stderr) in [
            (2, "", "no\n"),
            (2, "no", ""),
            (2, r#"{"decision":"approve"}"#, "no"),
            (2, "{broken", "no"),
            (2, r#"{"decision":"block","reason":"no"}"#, "noise"),
            (1, r#"{"decision":"block","reason":"no"}"#, ""),
            (
                0,
                "\u{feff}{\"decision\":\"deny\",\"reason\":\"no\"}\r\n",
                "",
            ),
            (
                0,
                r#"{"permissionDecision":"deny","permissionDecisionReason":"no"}"#,
                "",
            ),
            (
                0,
                r#"{"decision":"allow","hookSpecificOutput":{"permissionDecision":"deny","reason":"no"}}"#,
                "",
            ),
            (
                0,
                r#"{"hookSpecificOutput":{"decision":{"behavior":"deny","message":"no"}}}"#,
                "",
            ),
        ] {
            assert_eq!(
                outcome(status, stdout, stderr),
                (HookOutcome::Blocked, "no".into()),
                "{stdout}"
            );
        }
    }

    #[test]
    fn an_answer_that_cannot_be_trusted_is_broken() {
        for (status, stdout, stderr) in [
            (1, "", ""),
            (1, r#"{"decision":"allow"}"#, ""),
            (127, "", "bash: guard: command not found"),
            (
                2,
                "",
                "python3: can't open file '/x/guard.py': [Errno 2] No such file or directory",
            ),
            (0, r#"{"decision":"blo"#, ""),
            (0, r#"{"decision":"maybe"}"#, ""),
            (0, r#"{"continue":"no"}"#, ""),
            (0, r#"{"hookSpecificOutput":{"updatedInput":"ls"}}"#, ""),
        ] {
            assert_eq!(
                outcome(status, stdout, stderr).0,
                HookOutcome::Broken,
                "{stdout} {stderr}"
            );
        }
    }

    #[test]
    fn silence_is_not_an_approval() {
        for stdout in [
            "",
            "looks fine",
            "{}",
            r#"{"decision":null,"suppressOutput":true}"#,
        ] {
            assert_eq!(
                Answer::from_output(EventName::PreToolUse, stdout),
                Answer::default()
            );
        }
    }

    #[test]
    fn a_failed_hook_never_passes_whatever_it_prints() {
        let pieces = [
            "{",
            "}",
            "\"decision\"",
            ":",
            "\"allow\"",
            ",",
            "\"continue\"",
            "true",
            "é",
            "\n",
            " ",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let stdout: String = (0..random.usize(..8))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            let (outcome, _) = outcome(random.i32(1..256), &stdout, "");
            assert!(
                matches!(outcome, HookOutcome::Blocked | HookOutcome::Broken),
                "{stdout}"
            );
        }
    }
}
