//! Checking a plugin or a marketplace in its folder, for its author.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use skillrun_grammar::check_library;

use super::{
    Listing, MANIFEST, MARKETPLACE, Marketplace, Plugin, PluginError, content::Content,
    manifest::has_components,
};
use crate::{
    config::{Base, Host, Location, SandboxConfig, hooks},
    policy::Rule,
    project::{
        catalog::{Catalog, SkillFile},
        mcp_servers,
    },
    system::process::Processes,
};

#[derive(Debug, Default)]
pub struct Validation {
    /// Not checked yet: give each to [`Catalog::compile`].
    pub skills: Vec<SkillFile>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub path: PathBuf,
    pub message: String,
    /// Otherwise a warning.
    pub error: bool,
}

/// The folder may be a plugin, a marketplace with plugins inside it, or both.
pub fn validate(host: &Host, catalog: &Catalog, dir: &Path) -> Validation {
    let mut validator = Validator {
        host,
        catalog,
        found: Validation::default(),
    };
    match Marketplace::read(dir) {
        Ok(Some(marketplace)) => validator.marketplace(dir, &marketplace),
        Ok(None) => validator.plugin(dir, dir, Listing::default()),
        Err(error) => validator.failed(&dir.join(MARKETPLACE), error),
    }
    validator.found
}

impl Plugin {
    /// Hooks take part in every run, so a fault in them would stop every run. Gives their warnings.
    pub(super) fn check_hooks(&self) -> Result<Vec<String>, PluginError> {
        let owner = format!("plugin {}", self.name);
        let mut warnings = Vec::new();
        for declared in &self.hooks {
            hooks::read::<Rule>(&owner, declared, &mut warnings)
                .map_err(|error| PluginError::invalid(&self.root, error))?;
        }
        Ok(warnings)
    }
}

struct Validator<'a> {
    host: &'a Host,
    catalog: &'a Catalog,
    found: Validation,
}

impl Validator<'_> {
    fn marketplace(&mut self, dir: &Path, marketplace: &Marketplace) {
        let file = dir.join(MARKETPLACE);
        let own = Location::from(Base::Folder(dir.to_owned()));
        let mut lists_itself = false;
        for entry in &marketplace.plugins {
            let subfolder = match marketplace.locate(entry, &own) {
                Ok(location) if location.base == own.base => location.subfolder,
                Ok(_) => continue,
                Err(error) => {
                    self.failed(&file, error);
                    continue;
                }
            };
            if !dir.join(&subfolder).is_dir() {
                let folder = subfolder.display();
                let message = format!("the folder of `{}`, {folder}, is missing", entry.name);
                self.report(&file, message, true);
                continue;
            }
            lists_itself |= subfolder.as_os_str().is_empty();
            let fields = entry.loaded_fields();
            let listing = Listing::named(&entry.name, fields.as_ref());
            self.plugin(&dir.join(subfolder), dir, listing);
        }
        if !lists_itself && dir.join(MANIFEST).exists() {
            self.plugin(dir, dir, Listing::default());
        }
    }

    fn plugin(&mut self, dir: &Path, boundary: &Path, listing: Listing<'_>) {
        let manifest = dir.join(MANIFEST);
        let plugin = match Plugin::load(self.host, dir, listing) {
            Ok(plugin) => plugin,
            Err(error) => return self.failed(&manifest, error),
        };
        if listing.name.is_none() && !has_components(dir) {
            self.failed(dir, PluginError::NotAPlugin(dir.display().to_string()));
        }
        if let Err(error) = Content::list(dir, boundary, None) {
            self.failed(dir, error);
        }
        self.layout(dir, &plugin);
        match plugin.check_hooks() {
            Ok(warnings) => warnings
                .iter()
                .for_each(|warning| self.report(dir, warning, false)),
            Err(error) => self.failed(dir, error),
        }
        let processes = Processes::new(self.host, &SandboxConfig::default(), &[]);
        for fault in mcp_servers::faults_in(&plugin, &processes) {
            self.report(dir, fault, true);
        }
        let own_view = self.catalog.with_plugin(plugin.clone());
        for error in own_view
            .agents_of(&plugin)
            .into_iter()
            .filter_map(Result::err)
        {
            self.report(dir, error, true);
        }
        for fault in check_library(&plugin.namespace(), &own_view) {
            let message = format!("line {}: {fault}", fault.line());
            let file = Path::new(fault.source_file.name());
            self.report(file, message, fault.is_error());
        }
        for skill in self.catalog.files_of(&plugin) {
            match skill {
                Ok(skill) => self.found.skills.push(skill),
                Err(error) => self.report(dir, error, true),
            }
        }
    }

    /// Folders that are named and missing, and those that are where nothing looks for them.
    fn layout(&mut self, dir: &Path, plugin: &Plugin) {
        let named = plugin
            .skills
            .iter()
            .chain(&plugin.commands)
            .chain(&plugin.agents);
        for missing in named.filter(|path| !path.exists()) {
            let path = missing.strip_prefix(&plugin.root).unwrap_or(missing);
            let message = format!("it names ./{}, which is missing", path.display());
            self.report(&dir.join(MANIFEST), message, true);
        }
        for name in ["skills", "commands", "agents", "hooks"] {
            let misplaced = dir.join(".claude-plugin").join(name);
            if misplaced.exists() {
                let message = "nothing is loaded from here; move it up to the plugin's own folder";
                self.report(&misplaced, message, false);
            }
        }
    }

    fn failed(&mut self, path: &Path, error: PluginError) {
        match error {
            PluginError::Invalid { path, cause } => self.report(&path, cause, true),
            other => self.report(path, other, true),
        }
    }

    fn report(&mut self, path: &Path, message: impl fmt::Display, error: bool) {
        self.found.findings.push(Finding {
            path: self.host.relative(path).to_owned(),
            message: message.to_string(),
            error,
        });
    }
}
