//! The guard `sql` and the check `sql.check`: a workspace's SQL files, held to the schema that its migrations build.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use skillrun_sql::{Finding, FindingKind, Schema, forward_part, migration_order};

use super::Change;
use crate::{
    base::{Globs, file::read_text},
    config::SqlConfig,
    policy::objections::Objection,
};

const RULE: &str = "the guard `sql`";
const MAX_FILE_MIB: u64 = 16;
/// The most findings that one refusal lists.
const SHOWN: usize = 10;

pub struct SqlGuard {
    migrations: Globs,
    config: SqlConfig,
}

impl SqlGuard {
    pub fn new(config: &SqlConfig) -> Result<Self, String> {
        let migrations = Globs::new(std::slice::from_ref(&config.migrations));
        Ok(Self {
            migrations: migrations.map_err(|error| error.to_string())?,
            config: config.clone(),
        })
    }

    /// What is wrong in the matching files, each as `path:line: message`.
    pub fn check(&self, root: &Path, globs: &Globs) -> Result<Vec<String>, String> {
        let mut files = sql_files(root, globs);
        if files.is_empty() {
            return Err("no `.sql` file matches".to_owned());
        }
        let migrations = self.migrations(root);
        if migrations.is_empty() {
            let glob = &self.config.migrations;
            return Err(format!(
                "no `.sql` file matches `{glob}`, the migrations of [guards.sql]"
            ));
        }
        let mut schema = Schema::new(&self.config.external);
        let mut found = Vec::new();
        for path in migrations {
            let findings = schema.apply(forward_part(&path, &read(root, &path)?));
            if files.remove(&path) {
                found.extend(findings.iter().map(|finding| format!("{path}:{finding}")));
            }
        }
        for path in files {
            let findings = schema.check(&read(root, &path)?);
            found.extend(findings.iter().map(|finding| format!("{path}:{finding}")));
        }
        Ok(found)
    }

    /// Objects to the missing names that a file tool's call would add. Those already in the file may stay.
    pub(in crate::policy) fn against_edit(
        &self,
        root: &Path,
        file: &Path,
        Change { before, after }: &Change,
    ) -> Option<Objection> {
        let path = guarded_path(root, file)?;
        let reason = match self.added_findings(root, &path, before, after) {
            Ok(added) if added.is_empty() => return None,
            Ok(added) => {
                let lines = added
                    .iter()
                    .take(SHOWN)
                    .map(|finding| format!("\n{path}:{finding}"));
                let lines: String = lines.collect();
                format!(
                    "Use a name that exists, or first write the migration that makes it.{lines}"
                )
            }
            Err(cause) => format!("The migrations can't be read: {cause}"),
        };
        Some(Objection::deny(RULE, reason))
    }

    /// A command's text is not the file's, so it can't be checked beforehand.
    pub(in crate::policy) fn against_shell_write(root: &Path, file: &Path) -> Option<Objection> {
        let path = guarded_path(root, file)?;
        let reason = format!("Change {path} with Write or Edit, so that its names can be checked");
        Some(Objection::deny(RULE, reason))
    }

    fn added_findings(
        &self,
        root: &Path,
        path: &str,
        before: &str,
        after: &str,
    ) -> Result<Vec<Finding>, String> {
        let is_migration = self.migrations.is_match(Path::new(path));
        let mut earlier = self.migrations(root);
        if is_migration {
            let own = migration_order(path);
            earlier.retain(|other| migration_order(other) < own);
        }
        let mut schema = Schema::new(&self.config.external);
        for other in earlier {
            schema.apply(forward_part(&other, &read(root, &other)?));
        }
        let check = |text| match is_migration {
            true => schema.check(forward_part(path, text)),
            false => schema.check(text),
        };
        let mut added = check(after);
        // A template, or an edit on the way to something whole, need not parse.
        added.retain(|finding| finding.kind != FindingKind::Syntax);
        for old in check(before) {
            if let Some(index) = added.iter().position(|new| new.message == old.message) {
                added.remove(index);
            }
        }
        Ok(added)
    }

    fn migrations(&self, root: &Path) -> Vec<String> {
        let mut paths = Vec::from_iter(sql_files(root, &self.migrations));
        paths.sort_by_cached_key(|path| migration_order(path));
        paths
    }
}

/// The file's path from the root, if it is SQL in the workspace.
fn guarded_path(root: &Path, file: &Path) -> Option<String> {
    let is_sql = file.extension()?.eq_ignore_ascii_case("sql");
    let path = file.strip_prefix(root).ok().filter(|_| is_sql)?;
    Some(path.to_string_lossy().into_owned())
}

/// The matching SQL files that git does not ignore.
fn sql_files(root: &Path, globs: &Globs) -> BTreeSet<String> {
    let bases: BTreeSet<PathBuf> = globs.bases().map(|base| root.join(base)).collect();
    let entries = bases.into_iter().flat_map(|base| {
        let mut walk = ignore::WalkBuilder::new(base);
        walk.hidden(false).ignore(false).require_git(false);
        walk.filter_entry(|entry| entry.file_name() != ".git")
            .build()
            .flatten()
    });
    entries
        .filter(|entry| entry.path().is_file())
        .filter_map(|entry| guarded_path(root, entry.path()))
        .filter(|path| globs.is_match(Path::new(path)))
        .collect()
}

fn read(root: &Path, path: &str) -> Result<String, String> {
    read_text(&root.join(path), MAX_FILE_MIB).map_err(|error| error.to_string())
}
