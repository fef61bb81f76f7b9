//! The hooks in force at one point of a run.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value as Json;
use skillrun_grammar::Frontmatter;

use super::{
    HookCheck, HookEvent, command,
    hook::{Action, Hook, Scope},
    http::HttpLimits,
};
use crate::{
    config::{
        hooks::{self, EventName, Handler, HookError, Matcher, OnFailure},
        settings::{Customization, Settings},
    },
    policy::misspelt_tools,
    project::{
        catalog::{Agent, SkillFile},
        plugin::Plugin,
    },
};

/// Each builder returns a larger copy, so a scope's hooks end when its copy is dropped.
#[derive(Clone, Default)]
pub struct HookSet {
    hooks: Vec<Arc<Hook>>,
    /// The setting that turns off all hooks but the administrator's and `hook` statements.
    switched_off: Option<&'static str>,
    warnings: Vec<String>,
    pub(super) http: Arc<HttpLimits>,
    pub(super) worktree: Option<PathBuf>,
    /// The id and name of the subagent that makes the calls.
    pub(super) subagent: Option<(String, String)>,
}

impl HookSet {
    pub fn from_settings(settings: &Settings) -> Result<Self, HookError> {
        let mut set = Self {
            http: Arc::new(HttpLimits::new(settings)),
            ..Self::default()
        };
        if settings.managed(|layer| layer.allow_managed_hooks_only) {
            set.switched_off = Some("allowManagedHooksOnly");
        } else if settings.is_on(|layer| layer.disable_all_hooks) {
            set.switched_off = Some("disableAllHooks");
        }
        let keeps_managed = !settings.managed(|layer| layer.disable_all_hooks);
        for layer in &settings.layers {
            let wanted = if layer.is_managed() {
                keeps_managed
            } else {
                set.switched_off.is_none() && !settings.is_plugin_only(Customization::Hooks)
            };
            if let Some(hooks) = layer.hooks.as_ref().filter(|_| wanted) {
                let dir = layer.project_dir().map(Path::to_owned);
                let scope = Arc::new(Scope::Settings(layer.scope, dir));
                set.add(&layer.path.display().to_string(), &scope, hooks)?;
            }
        }
        Ok(set)
    }

    pub fn with_plugin(&self, plugin: &Plugin) -> Result<Self, HookError> {
        self.with_scope(Scope::Plugin(Box::new(plugin.clone())), &plugin.hooks)
    }

    /// Adds the hooks in the frontmatter of the skill that goes by this name.
    pub fn with_skill(
        &self,
        name: &str,
        file: &SkillFile,
        front: &Frontmatter,
    ) -> Result<Self, HookError> {
        let scope = Scope::Skill {
            name: name.to_owned(),
            plugin: file.plugin.clone().map(Box::new),
            dir: file.dir.clone(),
        };
        self.with_scope(scope, front.hooks.as_slice())
    }

    pub fn with_agent(&self, agent: &Agent) -> Result<Self, HookError> {
        self.with_scope(Scope::Agent(agent.name.clone()), agent.hooks.as_slice())
    }

    /// Adds a guard that works as a hook.
    pub fn with_guard(&self, name: &'static str, hooks: Json) -> Result<Self, HookError> {
        self.with_scope(Scope::Guard(name), &[hooks])
    }

    /// Adds a `hook` statement. It is one of the skill's checks, so no setting turns it off.
    pub fn with_check(
        &self,
        label: String,
        event: &str,
        matcher: Option<&str>,
        check: Arc<dyn HookCheck>,
    ) -> Result<Self, HookError> {
        let error = |cause| HookError {
            place: format!("hook {event} {label}"),
            cause,
        };
        let event = EventName::parse(event)
            .ok_or_else(|| error(format!("skillrun never fires `{event}`")))?;
        let matcher = Matcher::parse(matcher).map_err(error)?;
        let mut set = self.clone();
        set.warnings.extend(misspelt_tools(&label, event, &matcher));
        set.hooks.push(Arc::new(Hook {
            event,
            matcher,
            condition: None,
            action: Action::Check { label, check },
            timeout: event.default_timeout(),
            once: false,
            on_failure: OnFailure::Block,
            scope: Arc::new(Scope::Statement),
        }));
        Ok(set)
    }

    /// The same hooks, run in a worktree instead of the workspace.
    pub fn rooted(&self, worktree: &Path) -> Self {
        Self {
            worktree: Some(worktree.to_owned()),
            ..self.clone()
        }
    }

    /// The same hooks, told that a subagent makes the calls.
    pub fn in_subagent(&self, id: &str, name: &str) -> Self {
        Self {
            subagent: Some((id.to_owned(), name.to_owned())),
            ..self.clone()
        }
    }

    /// Without the settings' hooks for the start and the end of a conversation, which Claude Code runs itself.
    pub fn without_claudes_session_hooks(&self) -> Self {
        use EventName::{SessionEnd, Stop, UserPromptExpansion, UserPromptSubmit};
        self.without(|hook| {
            let event = hook.event;
            let is_fired = event.is_start()
                || matches!(
                    event,
                    SessionEnd | Stop | UserPromptExpansion | UserPromptSubmit
                );
            is_fired && matches!(*hook.scope, Scope::Settings(..))
        })
    }

    /// Without those that Claude Code runs for its model's calls: the settings', and those of a skill that it has loaded.
    pub fn without_claudes_call_hooks(&self, loaded: Option<&str>) -> Self {
        self.without(|hook| match &*hook.scope {
            Scope::Settings(..) => true,
            Scope::Skill { name, .. } => Some(name.as_str()) == loaded,
            _ => false,
        })
    }

    fn without(&self, is_dropped: impl Fn(&Hook) -> bool) -> Self {
        let mut set = self.clone();
        set.hooks.retain(|hook| !is_dropped(hook));
        set
    }

    /// No hooks, but the same settings.
    pub fn emptied(&self) -> Self {
        Self {
            hooks: Vec::new(),
            warnings: Vec::new(),
            ..self.clone()
        }
    }

    /// Whether firing `event` could have any effect.
    pub fn listens(&self, event: EventName) -> bool {
        self.hooks.iter().any(|hook| {
            hook.event == event || (hook.background().is_some() && event.precedes_a_turn())
        })
    }

    pub fn needs_model(&self) -> bool {
        self.hooks.iter().any(|hook| {
            matches!(
                hook.handler(),
                Some(Handler::Prompt { .. } | Handler::Agent { .. })
            )
        })
    }

    /// What was declared and will not work as its author expects.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The shell text of the command hooks, so that the scripts they call can be protected.
    pub fn commands(&self, workspace: &Path) -> Vec<String> {
        self.hooks
            .iter()
            .filter_map(|hook| command::shell_text(hook, workspace))
            .collect()
    }

    /// As [`Self::commands`], for those that `event` would run.
    pub fn commands_for(&self, event: &HookEvent<'_>, workspace: &Path) -> Vec<String> {
        let hooks = self.matching(event, self.worktree.as_deref().unwrap_or(workspace));
        hooks
            .into_iter()
            .filter_map(|hook| command::shell_text(hook, workspace))
            .collect()
    }

    /// Each command hook's name, and its shell text with every folder filled in.
    pub fn named_commands(&self, workspace: &Path) -> Vec<(String, String)> {
        self.hooks
            .iter()
            .filter_map(|hook| Some((hook.name(), command::full_text(hook, workspace)?)))
            .collect()
    }

    /// The hooks to run, in the order declared. Of two copies of a handler, the stricter is kept.
    pub(super) fn matching(&self, event: &HookEvent<'_>, root: &Path) -> Vec<&Arc<Hook>> {
        let name = event.name();
        let mut found: Vec<&Arc<Hook>> = Vec::new();
        for hook in self.hooks.iter().filter(|hook| hook.event == name) {
            let named = event
                .subject()
                .is_none_or(|subject| hook.matcher.matches(&subject));
            let wanted = named
                && hook.condition.as_ref().is_none_or(|rule| {
                    event
                        .tool()
                        .is_some_and(|tool| rule.touches(tool.name, tool.input, tool.access, root))
                });
            if !wanted {
                continue;
            }
            match found.iter_mut().find(|earlier| earlier.repeats(hook)) {
                Some(earlier) if hook.fails_closed() => *earlier = hook,
                Some(_) => {}
                None => found.push(hook),
            }
        }
        found
    }

    fn with_scope(&self, scope: Scope, objects: &[Json]) -> Result<Self, HookError> {
        let mut set = self.clone();
        let scope = Arc::new(scope);
        match self.switched_off {
            Some(switch) if !objects.is_empty() => {
                set.warnings.push(format!(
                    "the hooks of {scope} don't run, because the settings have `{switch}`"
                ));
            }
            _ => objects
                .iter()
                .try_for_each(|hooks| set.add(&scope.to_string(), &scope, hooks))?,
        }
        Ok(set)
    }

    fn add(&mut self, source: &str, scope: &Arc<Scope>, hooks: &Json) -> Result<(), HookError> {
        for declared in hooks::read(source, hooks, &mut self.warnings)? {
            let misspelt = misspelt_tools(source, declared.event, &declared.matcher);
            self.warnings.extend(misspelt);
            let hook = Hook::declared(declared, scope.clone());
            self.hooks.push(Arc::new(hook));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::config::settings::{Layer, SettingsScope};

    /// The scopes whose hooks run, when the managed and the project's settings add these keys.
    fn scopes(mut managed: Json, mut project: Json) -> Vec<String> {
        let layer = |scope: SettingsScope, keys: &mut Json| {
            keys["hooks"] =
                json!({"Setup": [{"hooks": [{"type": "command", "command": scope.to_string()}]}]});
            Layer::parse(scope, Path::new("settings.json"), &keys.to_string()).unwrap()
        };
        let layers = vec![
            layer(SettingsScope::Project, &mut project),
            layer(SettingsScope::Managed, &mut managed),
        ];
        let set = HookSet::from_settings(&Settings {
            layers,
            warnings: Vec::new(),
        })
        .unwrap();
        set.matching(&HookEvent::Setup, Path::new("/"))
            .iter()
            .map(|hook| hook.label())
            .collect()
    }

    #[test]
    fn only_the_administrator_can_turn_off_managed_hooks() {
        let off = json!({"disableAllHooks": true});
        let only = json!({"allowManagedHooksOnly": true});
        assert_eq!(scopes(json!({}), json!({})), ["project", "managed"]);
        assert_eq!(scopes(json!({}), off.clone()), ["managed"]);
        assert_eq!(scopes(json!({}), only.clone()), ["project", "managed"]);
        assert_eq!(scopes(only, json!({})), ["managed"]);
        assert!(scopes(off, json!({"disableAllHooks": false})).is_empty());
    }
}
