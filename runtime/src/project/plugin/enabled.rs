//! The plugins that a run uses, and the check that their files are the pinned ones.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use super::{
    Listing, Pin, Plugin, PluginError, Registry,
    allowed::{check_source, limits_sources},
    installer::marketplace_location,
    manifest::{has_components, option_text},
};
use crate::config::{Config, Host, Source, settings::Settings};

/// An installed plugin's pin, and whether its files match.
#[derive(Debug)]
pub(crate) struct Seal {
    pin: Pin,
    holds: OnceLock<bool>,
}

impl Plugin {
    /// Refuses a plugin whose files differ from the lock file. Call it before using any of them.
    pub fn verify(&self) -> Result<(), PluginError> {
        match &self.seal {
            Some(seal) if !seal.holds.get_or_init(|| seal.pin.hash.matches(&self.root)) => {
                Err(PluginError::Altered {
                    name: self.name.clone(),
                    dir: self.root.clone(),
                })
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn pin(&self) -> Option<&Pin> {
        self.seal.as_ref().map(|seal| &seal.pin)
    }

    /// Becomes an earlier version of itself, if that is still in the cache.
    pub(crate) fn go_back_to(&mut self, pin: &Pin, host: &Host) -> Result<(), PluginError> {
        if self.pin().is_some_and(|now| now != pin) && pin.hash.folder(host).is_dir() {
            *self = Self {
                options: self.options.clone(),
                ..installed(host, &self.name, pin)?
            };
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ready,
    /// Turned off by `enabledPlugins`.
    Disabled,
    /// Named in `skillrun.toml`, but not in the lock file.
    Unlocked,
    Missing,
    Altered,
}

impl Registry {
    pub fn status(&self, name: &str, host: &Host, settings: &Settings) -> Status {
        let source = self.plugins().get(name);
        match self.pin(name) {
            _ if source.is_some_and(|it| is_disabled(name, it, settings)) => Status::Disabled,
            Err(_) => Status::Unlocked,
            Ok(pin) if !pin.hash.folder(host).exists() => Status::Missing,
            Ok(pin) if !pin.hash.matches(&pin.hash.folder(host)) => Status::Altered,
            Ok(_) => Status::Ready,
        }
    }
}

/// Those in `dirs`, then the project's, then the user's. The first of a name hides the others.
pub fn enabled(
    host: &Host,
    settings: &Settings,
    config: &Config,
    dirs: &[PathBuf],
) -> Result<Vec<Plugin>, PluginError> {
    if !dirs.is_empty() && settings.managed(|layer| layer.disable_sideload_flags) {
        return Err(PluginError::Forbidden {
            what: "--plugin-dir".into(),
            key: "disableSideloadFlags",
        });
    }
    let mut plugins: Vec<Plugin> = Vec::new();
    for dir in dirs {
        let plugin = Plugin::load(host, &host.workspace.join(dir), Listing::default())?;
        if !has_components(&plugin.root) {
            return Err(PluginError::NotAPlugin(dir.display().to_string()));
        }
        plugins.push(plugin);
    }
    if !config.plugins.is_empty() {
        let registries = Registry::in_force(host)?;
        for registry in &registries {
            for (name, source) in registry.plugins() {
                if is_disabled(name, source, settings) || plugins.iter().any(|it| it.name == *name)
                {
                    continue;
                }
                if limits_sources(settings) {
                    let location = match source {
                        Source::At(location) => location.clone(),
                        Source::Listed { marketplace, .. } => {
                            marketplace_location(marketplace, &registries, settings)?
                        }
                    };
                    check_source(host, settings, &location)?;
                }
                let plugin = registry
                    .pin(name)
                    .and_then(|pin| installed(host, name, pin));
                plugins.push(plugin.map_err(|error| registry.locate(error, host))?);
            }
        }
    }
    plugins
        .iter_mut()
        .for_each(|plugin| configure(plugin, settings));
    Ok(plugins)
}

fn is_disabled(name: &str, source: &Source, settings: &Settings) -> bool {
    let id = source.to_string();
    settings.strongest(|layer| {
        layer
            .enabled_plugins
            .get(&id)
            .or(layer.enabled_plugins.get(name))
    }) == Some(&false)
}

fn installed(host: &Host, name: &str, pin: &Pin) -> Result<Plugin, PluginError> {
    let dir = pin.hash.folder(host);
    if !dir.is_dir() {
        return Err(PluginError::NotInstalled(name.to_owned()));
    }
    let entry = pin.entry()?;
    let mut plugin = match Plugin::load(host, &dir, Listing::named(name, entry.as_ref())) {
        Err(_) if !pin.hash.matches(&dir) => {
            return Err(PluginError::Altered {
                name: name.to_owned(),
                dir,
            });
        }
        plugin => plugin?,
    };
    plugin.seal = Some(Arc::new(Seal {
        pin: pin.clone(),
        holds: OnceLock::new(),
    }));
    // Hashing waits until a skill, an agent or a library is used, unless the plugin takes part in every run.
    let has_parts =
        !plugin.hooks.is_empty() || !plugin.mcp_servers.is_empty() || plugin.bin().is_some();
    if has_parts || pin.capabilities.affect_every_run() {
        plugin.verify()?;
    }
    Ok(plugin)
}

/// A project's shared settings can't set options, since options end up in commands.
fn configure(plugin: &mut Plugin, settings: &Settings) {
    let layers = settings.layers.iter().filter(|layer| !layer.is_projects());
    let configs = layers.flat_map(|layer| &layer.plugin_configs);
    for (_, config) in configs.filter(|(id, _)| id.split('@').next() == Some(&plugin.name)) {
        for (key, value) in &config.options {
            if let Some(option) = plugin.options.get_mut(key) {
                option.value = Some(option_text(value));
            }
        }
    }
}
