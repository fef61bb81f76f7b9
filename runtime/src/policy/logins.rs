//! Which of a model's calls may see a stored login.

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

use serde_json::Value as Json;

use super::{Access, Rights, command_pattern::AllowCandidate, need::Call, rule::Specifier};
use crate::{
    base::{
        path::{is_under, resolve_all},
        shell::{Clarity, Script, Simple, Use},
    },
    config::{Host, SandboxConfig},
    system::sandbox::logins,
};

/// The logins that the sandbox closes, so that the file tools can refuse the same.
pub(super) struct StoredLogins {
    host: Host,
    readable: Vec<PathBuf>,
    /// The closed paths and the open ones among them, found at the first path outside the working folders.
    found: OnceLock<(Vec<PathBuf>, Vec<PathBuf>)>,
}

impl StoredLogins {
    pub fn new(host: &Host, config: &SandboxConfig) -> Self {
        Self {
            host: host.clone(),
            readable: config
                .readable
                .iter()
                .map(|path| host.locate(path, &host.workspace))
                .collect(),
            found: OnceLock::new(),
        }
    }

    /// `path` holds no link.
    pub fn contain(&self, path: &Path) -> bool {
        let (closed, open) = self.found.get_or_init(|| {
            let open = [logins::public_parts(&self.host), self.readable.clone()].concat();
            // A later step may log in.
            let closed = Vec::from_iter(logins::places(&self.host));
            (resolve_all(&closed), resolve_all(&open))
        });
        is_under(path, closed) && !is_under(path, open)
    }
}

impl Rights {
    /// What the sandbox opens for a model's command: its program's login, and the parts of the record that it may
    /// read and asks for.
    pub fn opened_for(&self, command: &str) -> Vec<PathBuf> {
        let state = self.run.state_dir();
        let mut opened = Vec::new();
        if logins::may_name_a_program(command)
            && let Some(lone) = self.lone_named_command(command)
        {
            opened.extend(logins::used_by(&self.run.logins.host, &lone));
        }
        if let Some(name) = state.file_name()
            && command.contains(&*name.to_string_lossy())
        {
            let in_record = |dir: &&PathBuf| dir.starts_with(state) && dir.exists();
            opened.extend(self.reading.iter().filter(in_record).cloned());
        }
        opened
    }

    /// The one program that `text` runs, if a rule that grants spells it out and nothing else could read along.
    fn lone_named_command(&self, text: &str) -> Option<Simple> {
        let script = Script::parse(text, &self.root, &self.run.home);
        let outermost = Vec::from_iter(script.commands.iter().filter(|it| !it.inner));
        let [outer] = outermost[..] else { return None };
        let command = outer.unwrapped().unwrap_or_else(|| outer.clone());
        let program = &command.words.first()?.text;
        let is_alone = script.clarity == Clarity::Clear
            && script.commands.iter().filter(|it| !it.only_wraps()).count() == 1
            && !program.contains('/')
            && command.assigns_harmlessly()
            && outer
                .redirections
                .iter()
                .all(|(purpose, _)| *purpose == Use::Write);

        let grantable = AllowCandidate::new(outer);
        let is_named = self.grants().chain(self.listed_rules()).any(|rule| {
            matches!(&rule.specifier, Specifier::Command(pattern)
                if pattern.written.stem().split_whitespace().next() == Some(program) && grantable.matches(pattern))
        });
        let call = Call {
            tool: "Bash",
            input: &Json::Null,
            access: &Access::Shell {
                command: text.into(),
                cwd: self.root.clone(),
            },
        };
        (is_alone && is_named && self.against_reserved(call, &script).is_none()).then_some(command)
    }
}
