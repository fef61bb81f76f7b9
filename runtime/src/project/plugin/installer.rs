//! Adding, updating and installing. None of it runs a plugin's code.

use super::{
    Capabilities, Entry, Listing, Marketplace, Pin, Plugin, PluginError, Registry, Scope,
    allowed::{check_source, limits_sources},
    content::{self, Staged},
    fetch::Fetched,
    manifest::has_components,
    marketplace::{MARKETPLACE, known_location},
};
use crate::{
    config::{Base, Host, Location, Source, SourceError, settings::Settings},
    project::catalog::{Catalog, Nearest},
};

pub struct Installer<'a> {
    host: &'a Host,
    settings: &'a Settings,
    /// Finds the skills and libraries that a plugin's skills may use.
    catalog: Catalog,
    /// Two installers take turns, since they share the cache and the lock files.
    _turn: fs_err::File,
}

/// A plugin that has been fetched and waits for consent.
#[derive(Debug)]
pub struct Proposal {
    pub name: String,
    pub description: Option<String>,
    pub scope: Scope,
    pub pin: Pin,
    /// The pin that it would replace.
    pub previous: Option<Pin>,
    staged: Staged,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Installed {
    AlreadyThere,
    Fetched,
}

impl<'a> Installer<'a> {
    pub fn new(
        host: &'a Host,
        settings: &'a Settings,
        catalog: Catalog,
    ) -> Result<Self, PluginError> {
        fs_err::create_dir_all(host.cache_dir())?;
        let turn = fs_err::File::create(host.cache_dir().join("plugins.lock"))?;
        turn.file().lock()?;
        content::sweep(host)?;
        Ok(Self {
            host,
            settings,
            catalog,
            _turn: turn,
        })
    }

    /// Fetches what `source` holds now. Without a `name`, the plugin's own is used.
    pub fn propose(
        &self,
        scope: Scope,
        source: &Source,
        name: Option<&str>,
    ) -> Result<Proposal, PluginError> {
        let (location, entry) = self.locate(source)?;
        let fetched = Fetched::new(self.host, &location)?;
        if entry.is_none() && !has_components(&fetched.path()) {
            return Err(match Marketplace::read(&fetched.path())? {
                Some(marketplace) => PluginError::IsMarketplace {
                    text: source.to_string(),
                    name: marketplace.name,
                },
                None => PluginError::NotAPlugin(source.to_string()),
            });
        }
        let staged = fetched.stage(self.host)?;
        let fields = entry.as_ref().and_then(Entry::loaded_fields);
        let listing = Listing {
            name: name.or(entry.as_ref().map(|entry| entry.name.as_str())),
            fallback_name: location.last_name(),
            entry: fields.as_ref(),
        };
        let located = |error: PluginError| error.within(staged.path(), source);
        let plugin = Plugin::load(self.host, staged.path(), listing).map_err(located)?;
        plugin.check_hooks().map_err(located)?;
        let mut location = fetched.location.clone();
        let commit = match &mut location.base {
            Base::Git { reference, .. } => reference.take(),
            Base::Folder(_) => None,
        };
        let pin = Pin {
            source: source.clone(),
            version: plugin.version.clone().or_else(|| entry?.version),
            location,
            commit,
            hash: staged.hash,
            entry: fields.map(|fields| fields.to_string()),
            capabilities: Capabilities::of(&plugin, &self.catalog.with_plugin(plugin.clone())),
        };
        let registry = Registry::read(self.host, scope)?;
        require_free(&plugin.name, registry.plugins().get(&plugin.name), source)?;
        let previous = registry.pin(&plugin.name).ok().cloned();
        Ok(Proposal {
            name: plugin.name,
            description: plugin.description,
            scope,
            pin,
            previous,
            staged,
        })
    }

    pub fn accept(&self, proposal: Proposal) -> Result<(), PluginError> {
        proposal.staged.install(self.host)?;
        Registry::read(self.host, proposal.scope)?.add_plugin(&proposal.name, proposal.pin)
    }

    /// Puts exactly the pinned files in the cache.
    pub fn install(&self, name: &str, pin: &Pin) -> Result<Installed, PluginError> {
        if pin.hash.matches(&pin.hash.folder(self.host)) {
            return Ok(Installed::AlreadyThere);
        }
        self.check_allowed(name, pin)?;
        let location = pin.exact_location()?;
        let staged = Fetched::new(self.host, &location)?.stage(self.host)?;
        if staged.hash != pin.hash {
            return Err(PluginError::Mismatch {
                name: name.to_owned(),
                location: location.to_string(),
            });
        }
        staged.install(self.host)?;
        Ok(Installed::Fetched)
    }

    /// An edited lock file must not lead past the sources that an administrator allows.
    fn check_allowed(&self, name: &str, pin: &Pin) -> Result<(), PluginError> {
        if !limits_sources(self.settings) {
            return Ok(());
        }
        let (location, _) = self.locate(&pin.source)?;
        match pin.is_at(&location) {
            true => Ok(()),
            false => Err(PluginError::Moved {
                name: name.to_owned(),
                pinned: pin.location.to_string(),
            }),
        }
    }

    /// Where an allowed source leads now, and its entry if a marketplace lists it.
    fn locate(&self, source: &Source) -> Result<(Location, Option<Entry>), PluginError> {
        match source {
            Source::At(location) => {
                check_source(self.host, self.settings, location)?;
                Ok((location.clone(), None))
            }
            Source::Listed {
                plugin,
                marketplace,
            } => {
                let (marketplace, own_location) = self.marketplace(marketplace)?;
                let entry = marketplace.entry(plugin)?;
                let location = marketplace.locate(entry, &own_location)?;
                Ok((location, Some(entry.clone())))
            }
        }
    }

    pub fn add_marketplace(
        &self,
        scope: Scope,
        location: &Location,
    ) -> Result<Marketplace, PluginError> {
        let (marketplace, _) = self.fetch_marketplace(location)?;
        let registry = Registry::read(self.host, scope)?;
        let added = registry.marketplaces();
        require_free(&marketplace.name, added.get(&marketplace.name), location)?;
        registry.add_marketplace(&marketplace.name, location)?;
        Ok(marketplace)
    }

    /// What the marketplace of that name lists now, and its exact location.
    pub fn marketplace(&self, name: &str) -> Result<(Marketplace, Location), PluginError> {
        let registries = Registry::all(self.host)?;
        self.fetch_marketplace(&marketplace_location(name, &registries, self.settings)?)
    }

    fn fetch_marketplace(
        &self,
        location: &Location,
    ) -> Result<(Marketplace, Location), PluginError> {
        check_source(self.host, self.settings, location)?;
        let fetched = Fetched::new(self.host, location)?;
        match Marketplace::read(&fetched.path())
            .map_err(|error| error.within(&fetched.path(), location))?
        {
            Some(marketplace) => Ok((marketplace, fetched.location)),
            None => Err(SourceError::new(location, format!("it has no {MARKETPLACE}")).into()),
        }
    }
}

/// Where the marketplace of that name is, by `skillrun.toml` or else by the settings.
pub(super) fn marketplace_location(
    name: &str,
    registries: &[Registry],
    settings: &Settings,
) -> Result<Location, PluginError> {
    if let Some(location) = registries
        .iter()
        .find_map(|registry| registry.marketplaces().get(name))
    {
        return Ok(location.clone());
    }
    match settings.strongest(|layer| layer.extra_known_marketplaces.get(name)) {
        Some(setting) => known_location(name, setting),
        None => {
            let known = registries
                .iter()
                .flat_map(|registry| registry.marketplaces().keys());
            Err(PluginError::UnknownMarketplace {
                name: name.to_owned(),
                hint: Nearest::among(name, known.map(String::as_str)),
            })
        }
    }
}

/// Fails if the name has been added from another source than this one.
fn require_free<S: PartialEq + ToString>(
    name: &str,
    added: Option<&S>,
    source: &S,
) -> Result<(), PluginError> {
    match added.filter(|other| *other != source) {
        Some(other) => Err(PluginError::Taken {
            name: name.to_owned(),
            other: other.to_string(),
        }),
        None => Ok(()),
    }
}
