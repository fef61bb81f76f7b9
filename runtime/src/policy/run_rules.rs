//! The rules that hold for a whole run, gathered from its settings and its command line.

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

use serde::{Deserialize, Serialize};

use super::{Rule, RuleError, guards::Guards, logins::StoredLogins, paths::PathPattern};
use crate::{
    base::path::resolve,
    config::{
        Config, Host, Mode,
        settings::{Layer, Settings, SettingsScope, restriction_as_meant},
    },
};

/// What the command line says.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PolicyOptions {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub add_dirs: Vec<PathBuf>,
    pub mode: Option<Mode>,
}

/// What holds for the whole run.
pub(super) struct RunRules {
    pub workspace: PathBuf,
    pub home: PathBuf,
    state_dir: PathBuf,
    real_state_dir: OnceLock<PathBuf>,
    real_home: OnceLock<PathBuf>,
    pub add_dirs: Vec<PathBuf>,
    pub mode: Mode,
    pub never_asks: bool,
    pub deny: Vec<Rules>,
    pub ask: Vec<Rules>,
    pub allow: Vec<Rules>,
    /// From `--allow`.
    pub flags: Rules,
    /// An administrator has ruled out every grant but their own.
    pub managed_only: bool,
    pub guards: Guards,
    pub logins: StoredLogins,
    /// In `auto` mode, no rule spares a command the classifier.
    pub classifies_all_commands: bool,
}

/// Rules that are written in one place.
pub(super) struct Rules {
    pub source: String,
    /// Where `/path` starts, if not at the workspace.
    pub base: Option<PathBuf>,
    /// The folder above the workspace whose settings they are. Every relative path starts there.
    pub outer_dir: Option<PathBuf>,
    pub rules: Vec<Rule>,
}

impl Rules {
    pub fn listed(source: &str, texts: &[String]) -> Result<Self, RuleError> {
        let mut rules = Vec::new();
        for text in texts {
            rules.extend(Rule::parse_list(text).map_err(|error| error.at(source))?);
        }
        Ok(Self {
            source: source.into(),
            base: None,
            outer_dir: None,
            rules,
        })
    }

    /// As `listed`, for rules that deny.
    pub fn denying(source: &str, texts: &[String]) -> Result<Self, RuleError> {
        let written = texts
            .iter()
            .flat_map(|text| skillrun_grammar::split_tools(text));
        let meant = Vec::from_iter(written.flat_map(|rule| restriction_as_meant(&rule)));
        Self::listed(source, &meant)
    }

    /// The patterns with `!` that follow one of its rules, for the same kind of tool.
    pub fn exceptions_to<'a>(&'a self, rule: &'a Rule) -> impl Iterator<Item = &'a PathPattern> {
        let later = self
            .rules
            .iter()
            .skip_while(move |it| !std::ptr::eq(*it, rule));
        later.filter_map(|it| it.exception_to(rule))
    }

    fn of_layer(host: &Host, layer: &Layer, rules: Vec<Rule>) -> Self {
        let outer_dir = layer.project_dir().filter(|dir| *dir != host.workspace);
        Self {
            source: host.relative(&layer.path).display().to_string(),
            base: (layer.scope == SettingsScope::User).then(|| host.claude_dir()),
            outer_dir: outer_dir.map(Path::to_owned),
            rules,
        }
    }

    pub fn any(&self, test: impl FnMut(&Rule) -> bool) -> bool {
        self.rules.iter().any(test)
    }

    pub fn names(&self, tool: &str) -> bool {
        self.any(|rule| rule.names(tool))
    }
}

impl RunRules {
    pub fn new(
        host: &Host,
        settings: &Settings,
        config: &Config,
        options: &PolicyOptions,
    ) -> Result<Self, RuleError> {
        let mode = choose_mode(settings, options)?;
        let managed_only = settings.managed(|layer| layer.allow_managed_permission_rules_only);
        let mut deny = vec![Rules::denying("--deny", &options.deny)?];
        let mut ask = Vec::new();
        let mut allow = Vec::new();
        let mut add_dirs = Vec::new();
        for layer in &settings.layers {
            let permissions = &layer.permissions;
            for (texts, into) in [(&permissions.deny, &mut deny), (&permissions.ask, &mut ask)] {
                let rules: Result<_, _> = texts.iter().map(|text| Rule::parse(text)).collect();
                let rules = rules.map_err(|error| error.at(layer.path.display()))?;
                into.push(Rules::of_layer(host, layer, rules));
            }
            if !managed_only || layer.is_managed() {
                // An allow rule that is left out can only narrow the run. `doctor` reports it.
                let rules = permissions.allow.iter().map(|text| Rule::parse(text));
                let rules = rules
                    .filter_map(Result::ok)
                    .filter(Rule::counts_in_settings)
                    .collect();
                allow.push(Rules::of_layer(host, layer, rules));
            }
            let base = layer.project_dir().unwrap_or(&host.workspace);
            for dir in &permissions.additional_directories {
                add_dirs.extend(host.locate(dir, base).canonicalize().ok());
            }
        }
        for dir in &options.add_dirs {
            let real = host
                .workspace
                .join(dir)
                .canonicalize()
                .ok()
                .filter(|real| real.is_dir());
            add_dirs.push(real.ok_or_else(|| RuleError::NoFolder(dir.display().to_string()))?);
        }
        Ok(Self {
            workspace: host.workspace.clone(),
            home: host.home.clone(),
            state_dir: host.state_dir(),
            real_state_dir: OnceLock::new(),
            real_home: OnceLock::new(),
            add_dirs,
            mode,
            never_asks: mode == Mode::DontAsk
                || settings.is_on(|layer| layer.permissions.deny_instead_of_prompting),
            deny,
            ask,
            allow,
            flags: Rules::listed("--allow", if managed_only { &[] } else { &options.allow })?,
            managed_only,
            logins: StoredLogins::new(host, &config.sandbox),
            classifies_all_commands: settings
                .auto_modes()
                .any(|auto| auto.classify_all_shell == Some(true)),
            guards: Guards::new(&config.guards, &host.workspace)?,
        })
    }

    pub fn real_home(&self) -> &Path {
        self.real_home.get_or_init(|| resolve(&self.home))
    }

    pub fn state_dir(&self) -> &Path {
        self.real_state_dir.get_or_init(|| resolve(&self.state_dir))
    }
}

pub(super) fn each_rule<'a>(
    sets: impl IntoIterator<Item = &'a Rules>,
) -> impl Iterator<Item = (&'a Rules, &'a Rule)> {
    sets.into_iter()
        .flat_map(|rules| rules.rules.iter().map(move |rule| (rules, rule)))
}

fn choose_mode(settings: &Settings, options: &PolicyOptions) -> Result<Mode, RuleError> {
    let mode = options
        .mode
        .or_else(|| settings.strongest(|layer| layer.permissions.default_mode))
        .unwrap_or_default();
    let disables = |layer: &&Layer| match mode {
        Mode::BypassPermissions => layer.permissions.disable_bypass_permissions_mode,
        Mode::Auto => layer.permissions.disable_auto_mode || layer.disable_auto_mode,
        _ => false,
    };
    match settings.layers.iter().find(disables) {
        Some(layer) => Err(RuleError::ModeDisabled {
            mode,
            file: layer.path.display().to_string(),
        }),
        None => Ok(mode),
    }
}
