//! One hook, ready to run, and the scope that it came from.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use serde_json::Value as Json;

use super::http;
use crate::{
    base::text::one_line,
    config::{
        hooks::{Command, Declaration, EventName, Handler, Matcher, OnFailure},
        settings::SettingsScope,
    },
    policy::Rule,
    project::plugin::Plugin,
};

/// The body of a `hook` statement.
#[async_trait]
pub trait HookCheck: Send + Sync {
    /// `None` if it holds, feedback if it blocks, and an error if it could not be decided.
    async fn holds(&self, event: &Json) -> Result<Option<String>, String>;
}

pub(super) enum Scope {
    /// With the folder of a project's settings.
    Settings(SettingsScope, Option<PathBuf>),
    Plugin(Box<Plugin>),
    Skill {
        name: String,
        plugin: Option<Box<Plugin>>,
        dir: Option<PathBuf>,
    },
    Agent(String),
    Guard(&'static str),
    Statement,
}

pub(super) struct Hook {
    pub event: EventName,
    pub matcher: Matcher,
    pub condition: Option<Rule>,
    pub action: Action,
    pub timeout: Duration,
    pub once: bool,
    pub on_failure: OnFailure,
    pub scope: Arc<Scope>,
}

pub(super) enum Action {
    Handler(Handler),
    /// The commands and judgements in a check have their own deadlines.
    Check {
        label: String,
        check: Arc<dyn HookCheck>,
    },
}

impl Hook {
    pub fn declared(declared: Declaration<Rule>, scope: Arc<Scope>) -> Self {
        Self {
            event: match (&*scope, declared.event) {
                (Scope::Agent(_), EventName::Stop) => EventName::SubagentStop,
                (_, event) => event,
            },
            matcher: declared.matcher,
            condition: declared.condition,
            action: Action::Handler(declared.handler),
            timeout: declared.timeout,
            once: declared.once && matches!(*scope, Scope::Skill { .. }),
            on_failure: declared.on_failure,
            scope,
        }
    }

    pub fn handler(&self) -> Option<&Handler> {
        match &self.action {
            Action::Handler(handler) => Some(handler),
            Action::Check { .. } => None,
        }
    }

    /// Its command, if the run goes on without waiting for it.
    pub fn background(&self) -> Option<&Command> {
        match self.handler()? {
            Handler::Command(command) if command.r#async || command.async_rewake => Some(command),
            _ => None,
        }
    }

    /// Whether its own failure blocks the event.
    pub fn fails_closed(&self) -> bool {
        let is_users_own = matches!(*self.scope, Scope::Settings(SettingsScope::User, _));
        self.event.can_block()
            && self.on_failure == OnFailure::Block
            && self.background().is_none()
            && !(self.event.is_stop() && is_users_own)
    }

    /// Settings files share their handlers; each plugin, skill and agent has its own.
    pub fn repeats(&self, other: &Self) -> bool {
        let same_scope = match (&*self.scope, &*other.scope) {
            (Scope::Settings(_, Some(dir)), Scope::Settings(_, Some(other))) => dir == other,
            (Scope::Settings(..), Scope::Settings(..)) => true,
            (Scope::Statement, _) => false,
            _ => Arc::ptr_eq(&self.scope, &other.scope),
        };
        same_scope && self.handler() == other.handler()
    }

    /// Stays the same each time its skill is loaded.
    pub fn identity(&self) -> String {
        format!(
            "{} {} {:?} {:?}",
            self.scope,
            self.event,
            self.matcher,
            self.handler()
        )
    }

    /// How messages speak of it.
    pub fn name(&self) -> String {
        format!("`{}` ({})", self.label(), self.scope)
    }

    pub fn label(&self) -> String {
        if let Scope::Guard(name) = *self.scope {
            return name.into();
        }
        let label = match &self.action {
            Action::Check { label, .. } => label.clone(),
            Action::Handler(Handler::Command(Command { command, args, .. })) => args
                .iter()
                .flatten()
                .fold(command.clone(), |line, argument| line + " " + argument),
            Action::Handler(Handler::Http(request)) => {
                format!("POST {}", http::public_part(&request.url))
            }
            Action::Handler(Handler::Prompt { prompt, .. }) => format!("prompt: {prompt}"),
            Action::Handler(Handler::Agent { prompt, .. }) => format!("agent: {prompt}"),
            Action::Handler(Handler::McpTool { server, tool, .. }) => {
                format!("mcp__{server}__{tool}")
            }
        };
        one_line(&label, 80)
    }
}

impl Scope {
    /// The folder above `workspace` whose settings declare the hook. Its commands were written to run there.
    pub fn outer_dir(&self, workspace: &Path) -> Option<&Path> {
        match self {
            Self::Settings(_, Some(dir)) if dir != workspace && workspace.starts_with(dir) => {
                Some(dir)
            }
            _ => None,
        }
    }

    pub fn plugin(&self) -> Option<&Plugin> {
        match self {
            Self::Plugin(plugin) => Some(plugin),
            Self::Skill { plugin, .. } => plugin.as_deref(),
            _ => None,
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Settings(scope, _) => write!(f, "{scope} settings"),
            Self::Plugin(plugin) => write!(f, "plugin {}", plugin.name),
            Self::Skill { name, .. } => write!(f, "skill {name}"),
            Self::Agent(name) => write!(f, "agent {name}"),
            Self::Guard(_) => f.write_str("guard"),
            Self::Statement => f.write_str("hook statement"),
        }
    }
}
