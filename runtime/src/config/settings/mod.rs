//! Claude Code's settings files, read as they are. Keys that skillrun has no use for are ignored.

mod files;
mod limits;
mod rule_text;
mod sandbox;
mod stray_keys;

use std::{
    collections::BTreeMap,
    fmt, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Deserializer, Serialize, de::IgnoredAny};
use serde_json::Value as Json;

pub use self::{
    limits::{AutoMode, Customization, MarketplacePattern, PluginOnly, ServerPattern},
    rule_text::restriction_as_meant,
    sandbox::{Denial, DenyList, SandboxSettings},
};
use crate::config::{Host, Mode};

#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Weakest first: user, project, local, managed.
    pub layers: Vec<Layer>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SettingsScope {
    User,
    #[default]
    Project,
    Local,
    Managed,
}

impl fmt::Display for SettingsScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One settings file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object of settings")]
pub struct Layer {
    #[serde(skip)]
    pub scope: SettingsScope,
    #[serde(skip)]
    pub path: PathBuf,

    pub permissions: Permissions,
    /// Only a managed file can set this.
    pub allow_managed_permission_rules_only: Option<bool>,
    #[serde(deserialize_with = "variables")]
    pub env: BTreeMap<String, String>,
    pub model: Option<String>,
    pub api_key_helper: Option<String>,

    pub hooks: Option<Json>,
    pub disable_all_hooks: Option<bool>,
    /// Only a managed file can set this.
    pub allow_managed_hooks_only: Option<bool>,
    pub allowed_http_hook_urls: Option<Vec<String>>,
    pub http_hook_allowed_env_vars: Option<Vec<String>>,

    pub skill_overrides: BTreeMap<String, SkillOverride>,
    pub disable_skill_shell_execution: Option<bool>,

    pub claude_md_excludes: Vec<String>,
    pub auto_memory_enabled: Option<bool>,
    pub auto_memory_directory: Option<String>,

    /// By `name@marketplace`.
    pub enabled_plugins: BTreeMap<String, bool>,
    pub plugin_configs: BTreeMap<String, PluginConfig>,
    pub extra_known_marketplaces: BTreeMap<String, Json>,

    /// A project's other servers need no enabling, since the project is trusted.
    pub disabled_mcpjson_servers: Vec<String>,
    pub allowed_mcp_servers: Option<Vec<ServerPattern>>,
    pub denied_mcp_servers: Vec<ServerPattern>,

    pub sandbox: SandboxSettings,
    pub available_models: Option<Vec<String>>,
    /// The agent that a whole session runs as.
    pub agent: Option<String>,
    /// A project's files can't set this.
    pub auto_mode: AutoMode,
    #[serde(deserialize_with = "disabled")]
    pub disable_auto_mode: bool,

    // Only a managed file can set the keys of this group.
    pub allow_managed_mcp_servers_only: Option<bool>,
    #[serde(alias = "allowedMarketplaces")]
    pub strict_known_marketplaces: Option<Vec<MarketplacePattern>>,
    pub blocked_marketplaces: Vec<MarketplacePattern>,
    pub strict_plugin_only_customization: Option<PluginOnly>,
    pub disable_sideload_flags: Option<bool>,
    pub claude_md: Option<String>,
    pub force_login_method: Option<Json>,
    #[serde(rename = "forceLoginOrgUUID")]
    pub force_login_organization: Option<Json>,
    pub force_remote_settings_refresh: Option<bool>,
    pub policy_helper: Option<Json>,

    #[serde(flatten)]
    unknown: BTreeMap<String, IgnoredAny>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(
    default,
    rename_all = "camelCase",
    expecting = "an object with `allow`, `ask` and `deny` lists"
)]
pub struct Permissions {
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    pub default_mode: Option<Mode>,
    pub additional_directories: Vec<String>,
    #[serde(deserialize_with = "disabled")]
    pub disable_bypass_permissions_mode: bool,
    #[serde(deserialize_with = "disabled")]
    pub disable_auto_mode: bool,
    pub deny_instead_of_prompting: Option<bool>,
    #[serde(flatten)]
    unknown: BTreeMap<String, Json>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SkillOverride {
    On,
    NameOnly,
    UserInvocableOnly,
    Off,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct PluginConfig {
    pub options: BTreeMap<String, Json>,
}

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error(transparent)]
    Read(#[from] io::Error),
    #[error("{}: {cause}. Mend the file: to skip it would drop its deny rules and hooks", path.display())]
    Invalid {
        path: PathBuf,
        cause: serde_json::Error,
    },
}

impl Settings {
    pub fn load(host: &Host) -> Result<Self, SettingsError> {
        let mut settings = Self::default();
        for (scope, path) in files::all(host)? {
            if settings.layers.iter().any(|layer| layer.path == path) {
                continue;
            }
            let Some(text) = files::read(&path)? else {
                continue;
            };
            let layer = Layer::parse(scope, &path, &text)?;
            settings.warnings.extend(layer.warnings());
            settings.layers.push(layer);
        }
        Ok(settings)
    }

    /// A scalar, from the strongest layer that sets it.
    pub fn strongest<'a, T>(&'a self, field: impl Fn(&'a Layer) -> Option<T>) -> Option<T> {
        self.layers.iter().rev().find_map(field)
    }

    /// Whether the strongest layer that sets this switch turns it on.
    pub fn is_on(&self, switch: impl Fn(&Layer) -> Option<bool>) -> bool {
        self.strongest(switch) == Some(true)
    }

    /// Whether a managed file turns this switch on.
    pub fn managed(&self, switch: impl Fn(&Layer) -> Option<bool>) -> bool {
        self.is_on(|layer| switch(layer).filter(|_| layer.is_managed()))
    }

    /// The entries of a list in every layer, weakest first.
    pub fn all<'a, L: IntoIterator>(
        &'a self,
        list: impl Fn(&'a Layer) -> L,
    ) -> impl Iterator<Item = L::Item> {
        self.layers.iter().flat_map(list)
    }

    /// An allowlist, added up over the layers that count. None if none of them has one.
    pub fn allowlist<'a, T: Clone + 'a>(
        &'a self,
        managed_only: bool,
        list: impl Fn(&'a Layer) -> &'a Option<Vec<T>>,
    ) -> Option<Vec<T>> {
        let layers = self.layers_that_count(managed_only);
        let lists = layers.filter_map(|layer| list(layer).clone());
        lists.reduce(|all, more| [all, more].concat())
    }

    /// As [`Self::allowlist`], where nobody widens the administrator's.
    pub fn strictest_allowlist<T: Clone>(
        &self,
        list: fn(&Layer) -> &Option<Vec<T>>,
    ) -> Option<Vec<T>> {
        let managed = self.allowlist(true, list);
        managed.or_else(|| self.allowlist(false, list))
    }

    /// Every layer, or only the managed ones.
    pub fn layers_that_count(&self, managed_only: bool) -> impl Iterator<Item = &Layer> {
        self.layers
            .iter()
            .filter(move |layer| !managed_only || layer.is_managed())
    }

    /// Whether users and projects are barred from bringing their own of this kind.
    pub fn is_plugin_only(&self, kind: Customization) -> bool {
        self.managed(|layer| {
            let setting = layer.strict_plugin_only_customization.as_ref()?;
            Some(setting.covers(kind))
        })
    }

    /// The user's and the administrator's `autoMode`.
    pub fn auto_modes(&self) -> impl Iterator<Item = &AutoMode> {
        let own = self.layers.iter().filter(|layer| !layer.is_projects());
        own.map(|layer| &layer.auto_mode)
    }

    pub fn model(&self) -> Option<&str> {
        self.strongest(|layer| layer.model.as_deref())
    }

    pub fn env(&self) -> BTreeMap<String, String> {
        self.all(|layer| layer.env.clone()).collect()
    }
}

impl Layer {
    pub fn parse(scope: SettingsScope, path: &Path, text: &str) -> Result<Self, SettingsError> {
        let mut layer: Self =
            serde_json::from_str(if text.trim().is_empty() { "{}" } else { text }).map_err(
                |cause| SettingsError::Invalid {
                    path: path.into(),
                    cause,
                },
            )?;
        for rules in [&mut layer.permissions.deny, &mut layer.permissions.ask] {
            *rules = rules
                .iter()
                .flat_map(|rule| restriction_as_meant(rule))
                .collect();
        }
        Ok(Self {
            scope,
            path: path.into(),
            ..layer
        })
    }

    /// Whether it lies in the checkout, where it may not decide what only the user and the administrator may.
    pub fn is_projects(&self) -> bool {
        matches!(self.scope, SettingsScope::Project | SettingsScope::Local)
    }

    pub fn is_managed(&self) -> bool {
        self.scope == SettingsScope::Managed
    }

    /// The folder that holds its `.claude`, if it is a project's. That may lie above the workspace.
    pub fn project_dir(&self) -> Option<&Path> {
        self.path.ancestors().nth(2).filter(|_| self.is_projects())
    }

    fn warnings(&self) -> impl Iterator<Item = String> {
        let stray = self
            .unknown
            .keys()
            .filter_map(|key| stray_keys::warning(key));
        let unknown = self.permissions.unknown.keys().map(|key| {
            format!(
                "`permissions.{key}` is not a known key; rules go under `allow`, `ask` and `deny`"
            )
        });
        stray
            .chain(unknown)
            .map(|warning| format!("{}: {warning}", self.path.display()))
    }
}

/// People write `"PORT": 8080` as often as `"PORT": "8080"`.
fn variables<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let variable = |(name, value)| match value {
        Json::String(text) => Ok((name, text)),
        Json::Number(_) | Json::Bool(_) => Ok((name, value.to_string())),
        _ => Err(serde::de::Error::custom(format!(
            "`env.{name}` must be a string"
        ))),
    };
    BTreeMap::<String, Json>::deserialize(deserializer)?
        .into_iter()
        .map(variable)
        .collect()
}

/// The documented value is the word "disable".
fn disabled<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    match Json::deserialize(deserializer)? {
        Json::Bool(disabled) => Ok(disabled),
        Json::String(word) if word == "disable" => Ok(true),
        other => Err(serde::de::Error::custom(format!(
            "expected \"disable\", found {other}"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(files: &[(&str, &str)], project_config: bool) -> Result<Settings, SettingsError> {
        let dir = tempfile::tempdir().unwrap();
        for (path, text) in [("work/.claude/keep", "")].iter().chain(files) {
            fs_err::create_dir_all(dir.path().join(path).parent().unwrap()).unwrap();
            fs_err::write(dir.path().join(path), text).unwrap();
        }
        let mut host = Host::new(
            &dir.path().join("work"),
            [("HOME".into(), dir.path().into())],
        )
        .unwrap();
        host.project_config = project_config;
        Settings::load(&host)
    }

    #[test]
    fn stronger_layers_win_and_the_projects_can_be_left_out() {
        let files = [
            (
                ".claude/settings.json",
                r#"{"model": "user", "env": {"A": 1, "B": "user"}}"#,
            ),
            (
                "work/.claude/settings.json",
                "\u{feff}{\r\n\"model\": \"project\", \"theme\": []}",
            ),
            (
                "work/.claude/settings.local.json",
                r#"{"env": {"B": "local"}}"#,
            ),
        ];
        let settings = load(&files, true).unwrap();
        assert_eq!(settings.model(), Some("project"));
        assert_eq!(
            settings.env().into_values().collect::<Vec<_>>(),
            ["1", "local"]
        );
        assert_eq!(load(&files, false).unwrap().model(), Some("user"));
    }

    #[test]
    fn a_broken_file_is_an_error_with_its_line() {
        for text in [
            "{\n\"permissions\": {,}}",
            "{\n\"permissions\": {\"deny\": \"Bash\"}}",
        ] {
            let error = load(&[("work/.claude/settings.json", text)], true)
                .unwrap_err()
                .to_string();
            assert!(
                error.contains("settings.json") && error.contains("line 2"),
                "{error}"
            );
        }
    }

    #[test]
    fn misplaced_rules_are_warned_of() {
        let text = r#"{"deny": ["Bash"], "permissions": {"denied": ["Bash"]}}"#;
        assert_eq!(
            load(&[("work/.claude/settings.json", text)], true)
                .unwrap()
                .warnings
                .len(),
            2
        );
    }
}
