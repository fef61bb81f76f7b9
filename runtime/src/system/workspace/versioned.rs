//! The JSON files beside a run's snapshots, each marked with the version of its form.

use std::path::Path;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::error::{Result, WorkspaceError};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

pub(super) fn encode(content: &impl Serialize) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Versioned {
        version: VERSION,
        content,
    })
    .map_err(std::io::Error::from)?)
}

pub(super) fn read<T: DeserializeOwned>(file: &Path) -> Result<T> {
    decode(&fs_err::read(file)?, file)
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8], file: &Path) -> Result<T> {
    match serde_json::from_slice(bytes) {
        Ok(Versioned {
            version: VERSION,
            content,
        }) => Ok(content),
        _ => Err(WorkspaceError::Damaged(file.to_owned())),
    }
}
