//! The values of the settings that limit servers, plugins, customizations and `auto` mode.

use std::path::PathBuf;

use serde::Deserialize;

/// An entry of `allowedMcpServers` or `deniedMcpServers`.
#[derive(Debug, Clone, Deserialize)]
pub enum ServerPattern {
    #[serde(rename = "serverName")]
    Name(String),
    /// The program and every argument.
    #[serde(rename = "serverCommand")]
    Command(Vec<String>),
    #[serde(rename = "serverUrl")]
    Url(String),
}

/// An entry of `strictKnownMarketplaces` or `blockedMarketplaces`.
#[derive(Debug, Clone, Deserialize)]
#[serde(
    tag = "source",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum MarketplacePattern {
    #[serde(alias = "github")]
    Git {
        #[serde(alias = "repo")]
        url: String,
        #[serde(rename = "ref")]
        reference: Option<String>,
        path: Option<PathBuf>,
    },
    Directory {
        path: PathBuf,
    },
    HostPattern {
        host_pattern: String,
    },
    PathPattern {
        path_pattern: String,
    },
    /// A kind of source that skillrun never fetches from.
    #[serde(other)]
    Other,
}

/// `strictPluginOnlyCustomization`: what may come only from plugins and from the administrator.
#[derive(Debug, Clone, Deserialize)]
#[serde(
    untagged,
    expecting = "`true`, or a list of \"skills\", \"agents\", \"hooks\" and \"mcp\""
)]
pub enum PluginOnly {
    All(bool),
    Listed(Vec<String>),
}

#[derive(Debug, Clone, Copy)]
pub enum Customization {
    Skills,
    Agents,
    Hooks,
    Servers,
}

impl PluginOnly {
    pub(super) fn covers(&self, kind: Customization) -> bool {
        let name = match kind {
            Customization::Skills => "skills",
            Customization::Agents => "agents",
            Customization::Hooks => "hooks",
            Customization::Servers => "mcp",
        };
        match self {
            Self::All(all) => *all,
            Self::Listed(names) => names.iter().any(|listed| listed == name),
        }
    }
}

/// The parts of `autoMode` that restrict.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct AutoMode {
    soft_deny: Vec<String>,
    hard_deny: Vec<String>,
    #[serde(rename = "classifyAllShell")]
    pub classify_all_shell: Option<bool>,
}

impl AutoMode {
    /// Sentences that say what the classifier must refuse.
    pub fn refusals(&self) -> impl Iterator<Item = &str> {
        let all = self
            .hard_deny
            .iter()
            .chain(&self.soft_deny)
            .map(String::as_str);
        all.filter(|rule| *rule != "$defaults")
    }
}
