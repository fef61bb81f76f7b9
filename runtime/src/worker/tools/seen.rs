//! The content of the files that a model has read or written, so that it doesn't write over a change it never saw.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;

use crate::base::path::resolve;

/// Hashes, not times: a file that was only touched, or swapped out and back, is as the model saw it.
#[derive(Default)]
pub(super) struct SeenFiles(Mutex<HashMap<PathBuf, blake3::Hash>>);

impl SeenFiles {
    pub fn note(&self, path: &Path, content: &[u8]) {
        self.0.lock().insert(resolve(path), blake3::hash(content));
    }

    /// Whether the model has seen this file, but with other content.
    pub fn is_stale(&self, path: &Path, content: &[u8]) -> bool {
        self.0
            .lock()
            .get(&resolve(path))
            .is_some_and(|seen| *seen != blake3::hash(content))
    }
}
