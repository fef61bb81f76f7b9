//! A tool call whose input is valid, on its way through the gate.

use std::{path::Path, sync::OnceLock, time::Instant};

use serde_json::Value;

use crate::{
    policy::{Access, Decision, Refusal, Rights},
    system::workspace::SnapshotId,
    worker::{agent::Callable, hooks::ToolUse, tools::ToolContext},
};

pub(crate) struct Call {
    /// None for a call that an outside agent makes itself.
    pub tool: Option<Callable>,
    pub name: String,
    pub id: String,
    pub started: Instant,
    pub input: Value,
    pub access: Access,
    /// A hook wrote the input, not the model.
    pub is_rewritten: bool,
    /// What hooks had to add.
    pub context: Vec<String>,
    /// The text of the file that it writes, as it was, if someone watches.
    pub(super) text_before: OnceLock<String>,
    /// The same for a shell command, which may write any file.
    pub files_before: Option<SnapshotId>,
}

impl Call {
    pub fn new(name: String, id: &str, input: Value, access: Access) -> Self {
        Self {
            tool: None,
            name,
            id: id.to_owned(),
            started: Instant::now(),
            input,
            access,
            is_rewritten: false,
            context: Vec::new(),
            text_before: OnceLock::new(),
            files_before: None,
        }
    }

    pub fn for_hooks(&self) -> ToolUse<'_> {
        ToolUse {
            name: &self.name,
            id: &self.id,
            input: &self.input,
            access: &self.access,
        }
    }

    pub fn decide(&self, rights: &Rights) -> Decision {
        rights.decide(&self.name, &self.input, &self.access)
    }

    /// Takes the input that a hook put in its place, which is checked like the model's.
    pub(super) fn rewrite(
        &mut self,
        input: Option<Value>,
        cx: &ToolContext,
    ) -> Result<(), Refusal> {
        let Some(mut input) = input.filter(|input| self.tool.is_some() || *input != self.input)
        else {
            return Ok(());
        };
        let invalid = |reason| Refusal {
            rule: "a hook's updatedInput".into(),
            reason,
            allow: None,
        };
        let tool = self.tool.as_ref().ok_or_else(|| {
            invalid(format!(
                "an outside agent's call can't be rewritten; make this one instead: {input}"
            ))
        })?;
        self.access = tool.prepare(&mut input, cx).map_err(invalid)?;
        self.input = input;
        self.is_rewritten = true;
        Ok(())
    }

    /// What a person is asked to permit: the subject, and for a file the text that would go and come.
    pub fn proposal(&self, root: &Path) -> String {
        let subject = self.subject(root);
        let Access::Write { text, .. } = &self.access else {
            return subject;
        };
        let old = self.input["old_string"].as_str().unwrap_or_default();
        let removed = old.lines().map(|line| format!("\n-{line}"));
        let added = text.lines().map(|line| format!("\n+{line}"));
        subject + &removed.chain(added).collect::<String>()
    }

    /// The command, path or name that the call is about.
    pub fn subject(&self, root: &Path) -> String {
        match (&self.access, self.input["pattern"].as_str()) {
            (Access::Read(_), Some(pattern)) => pattern.to_owned(),
            (Access::Read(path) | Access::Write { path, .. }, _) => path
                .strip_prefix(root)
                .unwrap_or(path)
                .display()
                .to_string(),
            // To have started is not to have succeeded, so the record keeps the two apart.
            (Access::Shell { command, .. }, _) if self.input["run_in_background"] == true => {
                format!("{command} &")
            }
            (
                Access::Shell { command: text, .. } | Access::Delegate(text) | Access::Search(text),
                _,
            ) => text.clone(),
            (Access::Fetch(url), _) => url.to_string(),
            (Access::Inert, _) => self.input["bash_id"].as_str().unwrap_or_default().into(),
            (Access::Opaque, _) => String::new(),
        }
    }
}
