//! Reads a workspace's past runs, for the commands that report on many.

use std::{io, num::NonZero, thread};

use skillrun_runtime::{
    config::Host,
    record::{State, Store, StoreError},
};

use super::output;

pub const NONE: &str = "No runs to show. Start one with `skillrun run SKILL`.";

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
pub enum ListFormat {
    #[default]
    Text,
    Json,
}

/// Each thread reads this many runs at a go.
const BATCH: usize = 16;

/// Newest first, read a few at a time. A run that can't be read is left out with a warning.
pub fn runs<T: Send>(
    host: &Host,
    skill: Option<&str>,
    read: impl Fn(&Store, &str) -> Result<(State, T), StoreError> + Sync,
) -> io::Result<impl Iterator<Item = (State, T)>> {
    let store = Store::new(host);
    let threads = thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(8);
    let rounds: Vec<_> = store
        .ids()?
        .chunks(threads * BATCH)
        .map(<[_]>::to_vec)
        .collect();
    let runs = rounds.into_iter().flat_map(move |ids| {
        let read_batch = |ids: &[String]| -> Vec<_> {
            ids.iter()
                .filter_map(|id| {
                    read(&store, id)
                        .inspect_err(|error| warn(&store, id, error))
                        .ok()
                })
                .collect()
        };
        thread::scope(|scope| {
            let readers: Vec<_> = ids
                .chunks(BATCH)
                .map(|ids| scope.spawn(|| read_batch(ids)))
                .collect();
            readers
                .into_iter()
                .flat_map(|reader| reader.join())
                .flatten()
                .collect::<Vec<_>>()
        })
    });
    let skill = skill.map(|skill| skill.trim_start_matches('/'));
    Ok(runs.filter(move |(state, _)| skill.is_none_or(|skill| state.info.skill.name == skill)))
}

fn warn(store: &Store, id: &str, error: &StoreError) {
    if store.has_begun(id) {
        output::warn(&error.to_string());
    }
}
