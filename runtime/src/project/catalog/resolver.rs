//! What the checker may look up: libraries, other skills and agents.

use skillrun_grammar::{Compiled, Options, Resolver, Source, compile};
use skillrun_stdlib::libraries;

use super::{Catalog, CatalogError, SkillFile, read_source};
use crate::project::plugin::Plugin;

impl Catalog {
    /// Checks a skill. One from a plugin finds that plugin's skills and agents before any others.
    pub fn compile(&self, skill: &SkillFile, options: Options) -> Result<Compiled, CatalogError> {
        let own_view = skill.plugin.clone().map(|plugin| self.with_plugin(plugin));
        let resolver = own_view.as_ref().unwrap_or(self);
        let compiled = compile(&skill.name, skill.source.clone(), resolver, options);
        if compiled.graph.is_none() {
            // To the checker, what an altered plugin offers is merely unknown.
            self.plugins.iter().try_for_each(Plugin::verify)?;
        }
        Ok(compiled)
    }

    /// A plugin's `lib/*.skill` files are one library.
    pub fn library_of(&self, plugin: &Plugin) -> Result<Option<Source>, CatalogError> {
        plugin.verify()?;
        let files = plugin.library_files();
        let sources = files
            .iter()
            .map(|file| read_source(file, &self.host.workspace));
        Ok(match sources.collect::<Result<Vec<_>, _>>()?.as_slice() {
            [] => None,
            [one] => Some(one.clone()),
            several => {
                let texts: Vec<_> = several.iter().map(Source::text).collect();
                let name = plugin.root.join("lib/*.skill").display().to_string();
                Some(Source::new(name, &texts.join("\n\n")))
            }
        })
    }
}

impl Resolver for Catalog {
    /// No plugin can replace a standard library.
    fn library(&self, namespace: &str) -> Option<Source> {
        match libraries::ALL.iter().find(|(name, _)| *name == namespace) {
            Some((name, text)) => Some(Source::new(format!("<stdlib>/{name}.skill"), text)),
            None => {
                let plugin = self.plugins.iter().find(|it| it.namespace() == namespace)?;
                self.library_of(plugin).ok()?
            }
        }
    }

    fn skill(&self, name: &str) -> Option<Source> {
        let found = self.find(name).ok();
        let copy = self
            .copies
            .get(name)
            .filter(|_| self.prefers_copies || found.is_none());
        copy.cloned().or(found.map(|skill| skill.source))
    }

    fn has_agent(&self, name: &str) -> bool {
        !matches!(
            self.agent_file(name),
            Err(CatalogError::UnknownAgent { .. })
        )
    }

    fn libraries(&self) -> Vec<String> {
        let plugins = self
            .plugins
            .iter()
            .filter(|plugin| !plugin.library_files().is_empty());
        libraries::ALL
            .iter()
            .map(|(name, _)| name.to_string())
            .chain(plugins.map(Plugin::namespace))
            .collect()
    }

    fn skills(&self) -> Vec<String> {
        Catalog::skills(self)
            .into_iter()
            .map(|skill| skill.name)
            .collect()
    }

    fn agents(&self) -> Vec<String> {
        self.agent_names()
    }
}
