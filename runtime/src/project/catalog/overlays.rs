//! Finding the skill that an overlay extends.

use skillrun_grammar::{Source, extended_name};

use super::{Catalog, CatalogError, SkillFile};

impl Catalog {
    /// The text that is checked for this file: for an overlay, the skill below it too.
    pub fn with_base(&self, source: &Source) -> Source {
        match self.base_of(source, &[]) {
            Ok(Some(base)) => base.source.with_overlay(source),
            Ok(None) | Err(_) => source.clone(),
        }
    }

    /// An overlay keeps its name and path, and takes the folder and plugin that the skill's text refers to.
    /// One whose skill is missing stays as it is, for the checker to report. `above` are the overlays on it.
    pub(super) fn overlaid(
        &self,
        file: SkillFile,
        above: &[&str],
    ) -> Result<SkillFile, CatalogError> {
        let Some(base) = self.base_of(&file.source, above)? else {
            return Ok(file);
        };
        Ok(SkillFile {
            source: base.source.with_overlay(&file.source),
            dir: base.dir,
            plugin: base.plugin,
            shell_disabled: base.shell_disabled,
            ..file
        })
    }

    /// An overlay may have the name of the skill that it extends, which is then the one that it shadows.
    fn base_of(&self, overlay: &Source, above: &[&str]) -> Result<Option<SkillFile>, CatalogError> {
        let Some(name) = extended_name(overlay) else {
            return Ok(None);
        };
        let above = [above, &[overlay.name()]].concat();
        let named = std::iter::once_with(|| self.entries())
            .flatten()
            .filter(|entry| {
                let label = || {
                    self.read(entry)
                        .ok()
                        .as_ref()
                        .and_then(super::skills::label_of)
                };
                entry.key == name || entry.plugin.is_some() && entry.name(label) == name
            });
        for entry in self.probe_name(&name)?.into_iter().chain(named) {
            let base = self.open_alone(&entry)?;
            if !above.contains(&base.source.name()) {
                return self.overlaid(base, &above).map(Some);
            }
        }
        Ok(None)
    }
}
