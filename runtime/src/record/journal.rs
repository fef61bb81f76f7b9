//! The journal file: one entry a line, only ever added to.

use std::{
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
};

use fs_err::{File, OpenOptions};
use serde::Deserialize;

use super::{Entry, Event, State};

/// Version 2 only adds events and fields, so version 1 is read as it is.
pub const FORMAT_VERSION: u32 = 2;

pub struct Journal {
    file: File,
    /// The bytes of whole lines.
    length: u64,
    run_dir: PathBuf,
    /// Whether the folder's entry for the file is known to be on disk.
    is_dir_synced: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{path}:{line}: the journal is damaged: {cause}")]
    Damaged {
        path: PathBuf,
        line: usize,
        cause: String,
    },
    #[error(
        "{path} has format version {version}, which is newer than this skillrun; upgrade to read it"
    )]
    TooNew { path: PathBuf, version: u32 },
}

impl Journal {
    pub fn path(run_dir: &Path) -> PathBuf {
        run_dir.join("journal.jsonl")
    }

    pub fn create(run_dir: &Path) -> io::Result<Self> {
        let file = OpenOptions::new()
            .append(true)
            .create_new(true)
            .open(Self::path(run_dir))?;
        Ok(Self {
            file,
            length: 0,
            run_dir: run_dir.to_owned(),
            is_dir_synced: false,
        })
    }

    /// Opens a journal to go on with it, dropping a last line that was cut off.
    pub fn reopen(run_dir: &Path) -> Result<(Self, State), JournalError> {
        let (state, length) = fold(run_dir, |_| {})?;
        let file = OpenOptions::new().append(true).open(Self::path(run_dir))?;
        file.set_len(length)?;
        Ok((
            Self {
                file,
                length,
                run_dir: run_dir.to_owned(),
                is_dir_synced: true,
            },
            state,
        ))
    }

    pub(super) fn run_dir(&self) -> &Path {
        &self.run_dir
    }

    /// Reads a journal, showing `visit` each entry on the way.
    pub fn replay(run_dir: &Path, visit: impl FnMut(Entry)) -> Result<State, JournalError> {
        fold(run_dir, visit).map(|(state, _)| state)
    }

    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let mut line = serde_json::to_vec(entry)?;
        line.push(b'\n');
        if let Err(error) = self.file.write_all(&line) {
            // Half a line would damage any line that a later write puts after it.
            self.file.set_len(self.length)?;
            return Err(error);
        }
        self.length += line.len() as u64;
        Ok(())
    }

    /// Returns when all that was appended would survive a power cut.
    pub fn sync(&mut self) -> io::Result<()> {
        self.file.sync_data()?;
        if !std::mem::replace(&mut self.is_dir_synced, true) {
            File::open(&self.run_dir)?.sync_all()?;
        }
        Ok(())
    }
}

/// The state, and the length of the whole lines that gave it.
fn fold(run_dir: &Path, mut visit: impl FnMut(Entry)) -> Result<(State, u64), JournalError> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }

    let path = Journal::path(run_dir);
    let damaged = |line, cause: String| JournalError::Damaged {
        path: path.clone(),
        line,
        cause,
    };
    let mut reader = BufReader::new(File::open(&path)?);
    let mut state = None::<State>;
    let mut length = 0;
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        reader.read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            break;
        }
        if number == 1
            && let Ok(Header { version }) = serde_json::from_slice(&line)
            && version > FORMAT_VERSION
        {
            return Err(JournalError::TooNew { path, version });
        }
        let entry: Entry =
            serde_json::from_slice(&line).map_err(|cause| damaged(number, cause.to_string()))?;
        match (&mut state, &entry.event) {
            (Some(state), _) => state.apply(&entry),
            (None, Event::RunStarted(info)) => state = Some(State::new((**info).clone(), entry.at)),
            (None, _) => break,
        }
        length += line.len() as u64;
        visit(entry);
    }
    state
        .map(|state| (state, length))
        .ok_or_else(|| damaged(1, "it does not begin with the start of a run".into()))
}
