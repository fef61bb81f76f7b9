//! The dangerous commands in these tests are only judged, never run.

mod files;
mod guards;
mod modes;
mod properties;
mod reserved;
mod rules;
mod shell;

use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::*;
use crate::{
    config::{
        Config, Host, Mode,
        settings::{Layer, Settings, SettingsScope},
    },
    policy::Access,
};

/// A scratch workspace and home, with the rules that a run would start from.
struct Scene {
    _dir: tempfile::TempDir,
    host: Host,
    settings: Settings,
    config: Config,
    options: PolicyOptions,
}

#[derive(Debug, PartialEq, Clone, Copy)]
enum Answer {
    Allow,
    Ask,
    Classify,
    Deny,
}

impl Scene {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().canonicalize().unwrap();
        fs_err::create_dir(top.join("work")).unwrap();
        let host = Host::new(
            &top.join("work"),
            [("HOME".into(), top.join("home").into())],
        )
        .unwrap();
        let scene = Self {
            _dir: dir,
            host,
            settings: Settings::default(),
            config: Config::default(),
            options: PolicyOptions::default(),
        };
        scene
            .file("README.md", "")
            .file("src/a.rs", "")
            .file("../home/notes", "")
            .file("../outside/x", "")
    }

    fn file(self, path: &str, text: &str) -> Self {
        let path = self.path(path);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(path, text).unwrap();
        self
    }

    fn link(self, path: &str, target: &str) -> Self {
        std::os::unix::fs::symlink(target, self.path(path)).unwrap();
        self
    }

    fn permissions(self, permissions: Json) -> Self {
        self.layer(
            SettingsScope::Project,
            json!({ "permissions": permissions }),
        )
    }

    fn layer(mut self, scope: SettingsScope, settings: Json) -> Self {
        let path = self.path(".claude/settings.json");
        self.settings
            .layers
            .push(Layer::parse(scope, &path, &settings.to_string()).unwrap());
        self
    }

    fn allow(mut self, rules: &str) -> Self {
        self.options.allow.push(rules.into());
        self
    }

    fn deny(mut self, rules: &str) -> Self {
        self.options.deny.push(rules.into());
        self
    }

    fn mode(mut self, mode: Mode) -> Self {
        self.options.mode = Some(mode);
        self
    }

    fn path(&self, path: &str) -> PathBuf {
        self.host.workspace.join(path)
    }

    fn rights(&self) -> Rights {
        Rights::new(&self.host, &self.settings, &self.config, &self.options).unwrap()
    }

    /// A call is a tool's name and then its path, URL, agent or command.
    fn decide(&self, rights: &Rights, call: &str) -> Decision {
        let (tool, rest) = call.split_once(' ').unwrap_or((call, ""));
        let access = match tool {
            "Bash" => Access::Shell {
                command: rest.into(),
                cwd: self.host.workspace.clone(),
            },
            "Read" | "Grep" | "Glob" => Access::Read(self.path(rest)),
            "Write" | "Edit" => Access::Write {
                path: self.path(rest),
                text: String::new(),
            },
            "WebFetch" => Access::Fetch(rest.parse().unwrap()),
            "Agent" | "Skill" => Access::Delegate(rest.into()),
            "TodoWrite" => Access::Inert,
            _ => Access::Opaque,
        };
        rights.decide(tool, &json!({}), &access)
    }

    #[track_caller]
    fn expect_of(&self, rights: &Rights, answer: Answer, calls: &[&str]) {
        let decisions = calls.iter().map(|call| (call, self.decide(rights, call)));
        let wrong: Vec<_> = decisions
            .filter(|(_, decision)| split(decision).0 != answer)
            .map(|wrong| format!("{wrong:?}"))
            .collect();
        assert!(
            wrong.is_empty(),
            "expected {answer:?}:\n{}",
            wrong.join("\n")
        );
    }

    #[track_caller]
    fn expect(&self, answer: Answer, calls: &[&str]) -> &Self {
        self.expect_of(&self.rights(), answer, calls);
        self
    }

    #[track_caller]
    fn commands(&self, answer: Answer, commands: &[&str]) -> &Self {
        self.commands_of(&self.rights(), answer, commands);
        self
    }

    #[track_caller]
    fn commands_of(&self, rights: &Rights, answer: Answer, commands: &[&str]) {
        let calls: Vec<_> = commands
            .iter()
            .map(|command| format!("Bash {command}"))
            .collect();
        self.expect_of(
            rights,
            answer,
            &calls.iter().map(String::as_str).collect::<Vec<_>>(),
        );
    }

    #[track_caller]
    fn refusal(&self, rights: &Rights, call: &str) -> Refusal {
        split(&self.decide(rights, call))
            .1
            .expect("a refusal")
            .clone()
    }
}

fn split(decision: &Decision) -> (Answer, Option<&Refusal>) {
    match decision {
        Decision::Allow => (Answer::Allow, None),
        Decision::Ask(refusal) => (Answer::Ask, Some(refusal)),
        Decision::Classify(refusal) => (Answer::Classify, Some(refusal)),
        Decision::Deny(refusal) => (Answer::Deny, Some(refusal)),
    }
}

fn skill(rights: &Rights, tools: &str) -> Rights {
    let only = Some(vec![tools.into()]);
    rights
        .restrict(Restriction {
            source: "allowed-tools".into(),
            only,
            grants: true,
            ..Restriction::default()
        })
        .unwrap()
}

fn exactly(rights: &Rights, tools: &str, grants: bool) -> Rights {
    let only = Some(vec![tools.into()]);
    rights
        .restrict(Restriction {
            source: "tools".into(),
            only,
            grants,
            exact: true,
            denied: Vec::new(),
        })
        .unwrap()
}
