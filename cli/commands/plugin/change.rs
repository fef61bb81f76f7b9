//! Adding, updating, installing and removing.

use skillrun_runtime::{
    base::text::printable,
    project::plugin::{Installed, Installer, Pin, Proposal, source_from_argument},
};

use super::{Plugins, consent};
use crate::report::output;

impl Plugins<'_> {
    pub fn add(&self, source: &str) -> anyhow::Result<()> {
        let scope = self.scope_to_add_to();
        let source = source_from_argument(source, self.host, scope)?;
        let installer = self.installer()?;
        self.settle(&installer, installer.propose(scope, &source, None)?)
    }

    pub fn update(&self, names: &[String]) -> anyhow::Result<()> {
        names
            .iter()
            .try_for_each(|name| self.registry_of(name).map(drop))?;
        let installer = self.installer()?;
        for registry in self.registries()? {
            for (name, source) in registry
                .plugins()
                .iter()
                .filter(|(name, _)| names.is_empty() || names.contains(name))
            {
                self.settle(
                    &installer,
                    installer.propose(registry.scope, source, Some(name))?,
                )?;
            }
        }
        Ok(())
    }

    pub fn install(&self) -> anyhow::Result<()> {
        let registries = self.registries()?;
        if registries
            .iter()
            .all(|registry| registry.plugins().is_empty())
        {
            output::tell("There are no plugins to install.");
            return Ok(());
        }
        let installer = self.installer()?;
        for registry in &registries {
            for name in registry.plugins().keys() {
                let pin = registry.pin(name)?;
                output::tell(&match installer.install(name, pin)? {
                    Installed::AlreadyThere => {
                        format!("{} is already installed.", title(name, pin))
                    }
                    Installed::Fetched => format!("Installed {}.", title(name, pin)),
                });
            }
        }
        Ok(())
    }

    /// Its files stay in the cache, where other projects and running skills may be using them.
    pub fn remove(&self, name: &str) -> anyhow::Result<()> {
        self.registry_of(name)?.remove_plugin(name)?;
        output::tell(&format!("Removed {}.", printable(name)));
        Ok(())
    }

    fn settle(&self, installer: &Installer<'_>, proposal: Proposal) -> anyhow::Result<()> {
        let title = title(&proposal.name, &proposal.pin);
        let outcome = match &proposal.previous {
            Some(previous) if *previous == proposal.pin => format!("{title} is up to date."),
            Some(_) => format!("Updated to {title}."),
            None => format!("Added {title}, for the {}.", proposal.scope),
        };
        consent::obtain(&proposal, &title, self.yes)?;
        installer.accept(proposal)?;
        output::tell(&outcome);
        Ok(())
    }
}

fn title(name: &str, pin: &Pin) -> String {
    let version = pin
        .version
        .as_ref()
        .map(|version| format!(" {version}"))
        .unwrap_or_default();
    let commit = pin
        .commit
        .as_ref()
        .map(|commit| format!(" ({commit:.12})"))
        .unwrap_or_default();
    printable(&format!("{name}{version}{commit}")).replace('\n', " ")
}
