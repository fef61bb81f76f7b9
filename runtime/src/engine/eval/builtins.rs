//! The functions that can't be written in the language.

use std::path::Path;

use futures_util::{FutureExt, future::BoxFuture};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use skillrun_grammar::{Builtin, Script, text_of};

use super::{Evaluation, Term, values};
use crate::{
    base::{Globs, csv},
    engine::{evidence, facts, watch},
    policy::SqlGuard,
    project::evidence::inline,
    record::Failure,
    system::blocking::unblock,
};

const MAX_READ_BYTES: u64 = 16 << 20;

impl<'a> Evaluation<'a> {
    /// Boxed, so that its size is not paid on the stack for each level of an expression.
    pub(super) fn builtin(
        self,
        builtin: Builtin,
        arguments: Vec<Value>,
    ) -> BoxFuture<'a, Result<Term, Failure>> {
        self.call_builtin(builtin, arguments).boxed()
    }

    async fn call_builtin(self, builtin: Builtin, arguments: Vec<Value>) -> Result<Term, Failure> {
        let cx = self.cx;
        let argument = arguments.first().unwrap_or(&Value::Null);
        let text = || text_of(argument);
        let commands = &cx.run().commands;
        let globs = || {
            Globs::new(&arguments.iter().flat_map(values::texts).collect::<Vec<_>>())
                .map_err(Failure::error)
        };
        let parses = |result: Result<(), String>| {
            result
                .map_err(|fault| self.note(format!("{}: {fault}", text())))
                .is_ok()
        };
        Ok(Term::Data(match builtin {
            Builtin::Len => {
                self.note_value(argument);
                values::len(argument)?.into()
            }
            Builtin::Exists => {
                let globs = globs()?;
                let root = cx.scope.root.clone();
                let exists = unblock(move || globs.any_exists(&root)).await?;
                self.note(format!(
                    "{} {argument}",
                    if exists {
                        "Something matches"
                    } else {
                        "Nothing matches"
                    }
                ));
                exists.into()
            }
            Builtin::Read => read(&cx.scope.root, &text())?.into(),
            Builtin::Changed => {
                let globs = globs()?;
                let mut changes = facts::changes(cx)
                    .await?
                    .ok_or_else(|| Failure::error("the run has no snapshot"))?;
                changes.retain(|change| globs.is_match(Path::new(&change.path)));
                if changes.is_empty()
                    && cx
                        .run()
                        .files
                        .with(move |snapshots| snapshots.misses_all(&globs))
                        .await?
                {
                    return Err(Failure::error(format!(
                        "{argument} matches only ignored files, whose changes are not recorded; use `exists()` or a command"
                    )));
                }
                self.note(match changes.as_slice() {
                    [] => format!("Nothing changed that matches {argument}"),
                    changes => watch::list(changes),
                });
                (!changes.is_empty()).into()
            }
            Builtin::Judge => {
                let event = self
                    .evaluator
                    .event
                    .map(|event| format!("\n\nThe event: {event}"))
                    .unwrap_or_default();
                let judgement = facts::judge(cx, &text(), &event).await?;
                self.note(format!("The judge: {}", judgement.reason));
                judgement.holds.into()
            }
            Builtin::ProjectCommand => {
                let command = commands.command(&text()).map_err(Failure::error)?;
                return Ok(Term::Command(Script {
                    text: command.into(),
                    shown: command.into(),
                }));
            }
            Builtin::ProjectHas => commands.command(&text()).is_ok().into(),
            Builtin::ProjectPaths => commands.paths(&text()).map_err(Failure::error)?.into(),
            Builtin::InlineTests => {
                let root = cx.scope.root.clone();
                unblock(move || inline::tests(&root)).await?.into()
            }
            Builtin::InlineSettings => inline::settings(&cx.scope.root).into(),
            Builtin::Evidence(function) => {
                let (value, note) = evidence::call(cx, function, argument).await?;
                note.into_iter().for_each(|note| self.note(note));
                value
            }
            Builtin::CsvRead => {
                let file = checked_file(&cx.scope.root, &text())?;
                let rows = unblock(move || csv::read(&file))
                    .await?
                    .map_err(Failure::error)?;
                rows.into_iter()
                    .map(|row| Value::from_iter(row.cells))
                    .collect()
            }
            Builtin::CsvText => {
                let records = argument.as_array().and_then(|rows| {
                    rows.iter()
                        .map(Value::as_object)
                        .collect::<Option<Vec<_>>>()
                });
                let records = records.ok_or_else(|| {
                    Failure::error(format!("{argument} is not a list of records"))
                })?;
                csv::text(&records).map_err(Failure::error)?.into()
            }
            Builtin::SqlCheck => {
                let config = cx.run().project.config.guards.sql.as_ref();
                let config = config.ok_or_else(|| {
                    Failure::error("set `migrations` under [guards.sql] in skillrun.toml")
                })?;
                let guard = SqlGuard::new(config).map_err(Failure::error)?;
                let globs = globs()?;
                let root = cx.scope.root.clone();
                let found = unblock(move || guard.check(&root, &globs))
                    .await?
                    .map_err(Failure::error)?;
                self.note(found.join("\n"));
                found.is_empty().into()
            }
            Builtin::ValidJson => {
                let parsed = serde_json::from_str::<IgnoredAny>(&read(&cx.scope.root, &text())?);
                parses(parsed.map(drop).map_err(|fault| fault.to_string())).into()
            }
            Builtin::ValidYaml => {
                let content = read(&cx.scope.root, &text())?;
                let parsed = serde_yaml::Deserializer::from_str(&content)
                    .try_for_each(|part| IgnoredAny::deserialize(part).map(drop));
                parses(parsed.map_err(|fault| fault.to_string())).into()
            }
        }))
    }
}

/// A file in the workspace that is small enough to read.
fn checked_file(root: &Path, path: &str) -> Result<std::path::PathBuf, Failure> {
    let file = values::inside(root, path).map_err(Failure::error)?;
    let metadata = fs_err::metadata(&file).map_err(Failure::error)?;
    if !metadata.is_file() || metadata.len() > MAX_READ_BYTES {
        return Err(Failure::error(format!(
            "`{path}` is not a file of at most {} MB",
            MAX_READ_BYTES >> 20
        )));
    }
    Ok(file)
}

fn read(root: &Path, path: &str) -> Result<String, Failure> {
    let text = fs_err::read_to_string(checked_file(root, path)?).map_err(Failure::error)?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
