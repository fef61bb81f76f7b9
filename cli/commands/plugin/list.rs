//! `skillrun plugin list`

use serde::Serialize;
use skillrun_runtime::{
    base::text::one_line,
    config::Source,
    project::plugin::{Capabilities, ContentHash, Scope, Status},
};

use super::Plugins;
use crate::report::{
    history::ListFormat,
    output::{self, Ink},
    table::table,
};

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    scope: Scope,
    status: Status,
    source: &'a Source,
    version: Option<&'a str>,
    commit: Option<&'a str>,
    hash: Option<ContentHash>,
    path: Option<std::path::PathBuf>,
    capabilities: Option<&'a Capabilities>,
}

impl Plugins<'_> {
    pub fn list(&self, format: ListFormat) -> anyhow::Result<()> {
        let registries = self.registries()?;
        let mut rows = Vec::new();
        for registry in &registries {
            for (name, source) in registry.plugins() {
                let pin = registry.pin(name).ok();
                rows.push(Row {
                    name,
                    scope: registry.scope,
                    status: registry.status(name, self.host, &self.settings),
                    source,
                    version: pin.and_then(|pin| pin.version.as_deref()),
                    commit: pin.and_then(|pin| pin.commit.as_deref()),
                    hash: pin.map(|pin| pin.hash),
                    path: pin.map(|pin| pin.hash.folder(self.host)),
                    capabilities: pin.map(|pin| &pin.capabilities),
                });
            }
        }
        match format {
            ListFormat::Json => output::print_json(&rows)?,
            ListFormat::Text if rows.is_empty() => {
                output::tell("No plugins. Add one with `skillrun plugin add SOURCE`.")
            }
            ListFormat::Text => {
                let headings = ["PLUGIN", "VERSION", "COMMIT", "SCOPE", "SOURCE", "STATUS"];
                output::print(&table(headings, rows.iter().map(cells), Ink::stdout()))?;
            }
        }
        Ok(())
    }
}

fn cells(row: &Row<'_>) -> [String; 6] {
    let status = match row.status {
        Status::Ready => "ready",
        Status::Disabled => "turned off by enabledPlugins",
        Status::Unlocked => "not pinned: run `skillrun plugin update`",
        Status::Missing => "missing: run `skillrun plugin install`",
        Status::Altered => "altered: run `skillrun plugin install`",
    };
    [
        row.name.into(),
        row.version.unwrap_or("-").into(),
        format!("{:.12}", row.commit.unwrap_or("-")),
        row.scope.to_string(),
        row.source.to_string(),
        status.into(),
    ]
    .map(|cell: String| one_line(&cell, 200))
}
