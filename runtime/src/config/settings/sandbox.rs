//! The `sandbox` key of Claude Code's settings, and what it means for skillrun's own sandbox.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Layer, Settings, SettingsScope};
use crate::{
    base::path::normalize,
    config::{Host, SandboxConfig},
};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, expecting = "an object such as {\"enabled\": true}")]
pub struct SandboxSettings {
    pub enabled: Option<bool>,
    filesystem: Filesystem,
    pub network: Network,
    credentials: Credentials,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Filesystem {
    allow_write: Vec<String>,
    deny_write: Vec<String>,
    allow_read: Vec<String>,
    deny_read: Vec<String>,
    allow_managed_read_paths_only: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Network {
    pub allowed_domains: Option<Vec<String>>,
    pub denied_domains: Vec<String>,
    pub http_proxy_port: Option<u16>,
    pub socks_proxy_port: Option<u16>,
    strict_allowlist: Option<bool>,
    allow_managed_domains_only: Option<bool>,
    allow_unix_sockets: Vec<String>,
    allow_all_unix_sockets: Option<bool>,
}

/// An entry's `mode` is not read: what Claude Code would mask, skillrun withholds.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Credentials {
    files: Vec<CredentialFile>,
    env_vars: Vec<CredentialVariable>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
struct CredentialFile {
    path: String,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
struct CredentialVariable {
    name: String,
}

/// One entry of a list that keeps commands from a path.
pub struct Denial<'a> {
    pub layer: &'a Layer,
    pub list: DenyList,
    pub written: &'a str,
    /// `None` if it has wildcards.
    pub path: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DenyList {
    Read,
    Write,
    Credentials,
    /// Claude Code hands its `Read(…)` deny rules to its sandbox too.
    ReadRules,
    /// And its `Edit(…)` ones.
    EditRules,
}

impl DenyList {
    pub fn key(self) -> &'static str {
        match self {
            Self::Read => "sandbox.filesystem.denyRead",
            Self::Write => "sandbox.filesystem.denyWrite",
            Self::Credentials => "sandbox.credentials.files",
            Self::ReadRules | Self::EditRules => "permissions.deny",
        }
    }
}

impl Settings {
    /// The layer that turns Claude Code's sandbox on. Without one, no other `sandbox` key counts.
    pub fn sandbox_switch(&self) -> Option<&Layer> {
        let (layer, is_on) = self.strongest(|layer| Some((layer, layer.sandbox.enabled?)))?;
        is_on.then_some(layer)
    }

    /// The only hosts that commands may reach, if the settings limit them.
    pub fn allowed_domains(&self) -> Option<Vec<String>> {
        let managed_only = self.managed(|layer| layer.sandbox.network.allow_managed_domains_only);
        let is_strict = self.is_on(|layer| layer.sandbox.network.strict_allowlist);
        let listed = self.allowlist(managed_only, |layer| &layer.sandbox.network.allowed_domains);
        listed.or((managed_only || is_strict).then(Vec::new))
    }

    pub fn closes_network(&self) -> bool {
        self.sandbox_switch().is_some()
            && self.allowed_domains().is_some_and(|hosts| hosts.is_empty())
    }

    pub fn denials(&self, host: &Host) -> Vec<Denial<'_>> {
        let mut denials = Vec::new();
        for layer in &self.layers {
            let sandbox = &layer.sandbox;
            let mut add = |list, written| {
                denials.push(Denial {
                    layer,
                    list,
                    written,
                    path: locate(written, layer, host),
                });
            };
            for written in &sandbox.filesystem.deny_read {
                add(DenyList::Read, written);
            }
            for written in &sandbox.filesystem.deny_write {
                add(DenyList::Write, written);
            }
            for file in &sandbox.credentials.files {
                add(DenyList::Credentials, &file.path);
            }
            for rule in &layer.permissions.deny {
                denials.extend(denial_of_rule(rule, layer, host));
            }
        }
        denials
    }

    /// Adds to `config` as much of Claude Code's sandbox as it can express.
    pub fn apply_sandbox(&self, host: &Host, config: &mut SandboxConfig) {
        if self.sandbox_switch().is_none() {
            return;
        }
        let located = |layer: &Layer, list: &[String]| -> Vec<PathBuf> {
            list.iter()
                .filter_map(|written| locate(written, layer, host))
                .collect()
        };
        let denied = &mut config.denied;
        for Denial { list, path, .. } in self.denials(host) {
            match list {
                DenyList::Write | DenyList::EditRules => denied.writes.extend(path),
                DenyList::Read | DenyList::Credentials | DenyList::ReadRules => {
                    denied.reads.extend(path)
                }
            }
        }
        let managed_only =
            self.managed(|layer| layer.sandbox.filesystem.allow_managed_read_paths_only);
        for layer in self.layers_that_count(managed_only) {
            denied
                .reads_except
                .extend(located(layer, &layer.sandbox.filesystem.allow_read));
        }
        let variables = self.all(|layer| &layer.sandbox.credentials.env_vars);
        denied.variables.extend(variables.map(|it| it.name.clone()));
        for path in self.all(|layer| located(layer, &layer.sandbox.filesystem.allow_write)) {
            config.writable.push(path.display().to_string());
        }
        if !self.is_on(|layer| layer.sandbox.network.allow_all_unix_sockets) {
            let sockets = self.all(|it| located(it, &it.sandbox.network.allow_unix_sockets));
            denied.unix_sockets_except = Some(sockets.collect());
        }
        config.network &= !self.closes_network();
    }
}

/// The folder that a layer's relative paths start from.
fn base<'a>(layer: &'a Layer, host: &'a Host) -> &'a Path {
    let own = layer
        .path
        .parent()
        .filter(|_| layer.scope == SettingsScope::User);
    own.or(layer.project_dir()).unwrap_or(&host.workspace)
}

fn locate(written: &str, layer: &Layer, host: &Host) -> Option<PathBuf> {
    let written = written.strip_suffix("/**").unwrap_or(written);
    (!written.contains(['*', '?', '[']))
        .then(|| normalize(&host.locate(written, base(layer, host))))
}

/// In a rule, `//` starts an absolute path and `/` a relative one, and a bare name holds at any depth.
fn denial_of_rule<'a>(rule: &'a str, layer: &'a Layer, host: &Host) -> Option<Denial<'a>> {
    let (list, pattern) = match rule.strip_suffix(')')?.split_once('(')? {
        (_, pattern) if pattern.starts_with('!') => return None,
        ("Read", pattern) => (DenyList::ReadRules, pattern),
        ("Edit", pattern) => (DenyList::EditRules, pattern),
        _ => return None,
    };
    let path = match pattern.strip_prefix('/') {
        Some(rest) => locate(rest, layer, host),
        None if !pattern.contains('/') => None,
        None => {
            let from = layer.project_dir().unwrap_or(&host.workspace);
            locate(&host.locate(pattern, from).to_string_lossy(), layer, host)
        }
    };
    Some(Denial {
        layer,
        list,
        written: rule,
        path,
    })
}
