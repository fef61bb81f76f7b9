//! Reads a workspace's past runs, for the commands that report on many.

use std::io;

use skillrun_runtime::{
    host::Host,
    record::{Journal, State, Store, StoreError},
};

use super::output;

pub const NONE: &str = "No runs to show. Start one with `skillrun run SKILL`.";

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
pub enum ListFormat {
    #[default]
    Text,
    Json,
}

/// Newest first, read one at a time. A run that can't be read is left out with a warning.
pub fn runs<'a, T>(
    host: &Host,
    skill: Option<&'a str>,
    read: impl Fn(&Store, &str) -> Result<(State, T), StoreError> + 'a,
) -> io::Result<impl Iterator<Item = (State, T)> + 'a> {
    let store = Store::new(host);
    let runs = store.ids()?.into_iter().filter_map(move |id| {
        let warn = |error: &StoreError| {
            // A process killed in its first instant leaves a folder with no run in it.
            if Journal::path(&store.run_dir(&id)).metadata().is_ok_and(|file| file.len() > 0) {
                output::warn(&error.to_string());
            }
        };
        read(&store, &id).inspect_err(warn).ok()
    });
    Ok(runs.filter(move |(state, _)| {
        skill.is_none_or(|skill| state.info.skill.name == skill.trim_start_matches('/'))
    }))
}
