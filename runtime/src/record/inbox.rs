//! The folder through which other processes hand advice to a run. It is in the state folder, which no model can write.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{Advice, RunStatus, Store, StoreError};

/// How long a run gets to take advice up. It looks several times a second.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(20);

/// Holds a file for each piece of advice. Whoever removes a file has it: the run, or a sender who gives up.
pub(crate) struct Inbox(PathBuf);

#[derive(Debug, thiserror::Error)]
pub enum TellError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("run {0} has passed, so no model is left to hear it")]
    Passed(String),
    #[error("run {0} is not under way; `skillrun resume {0} --message TEXT` goes on with advice")]
    Stopped(String),
    #[error("run {0} did not take the advice within {seconds} seconds; is its process stopped?", seconds = PATIENCE.as_secs())]
    Unanswered(String),
}

impl Inbox {
    pub fn new(run_dir: &Path) -> Self {
        Self(run_dir.join("inbox"))
    }

    /// Empties it, oldest first.
    pub fn take(&self) -> Vec<Advice> {
        let entries = std::fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut files: Vec<_> = entries
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|it| it == "json"))
            .collect();
        files.sort();
        let take = |path: PathBuf| {
            let advice = serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?;
            std::fs::remove_file(path).ok().map(|()| advice)
        };
        files.into_iter().filter_map(take).collect()
    }

    fn put(&self, advice: &Advice) -> io::Result<PathBuf> {
        fs_err::create_dir_all(&self.0)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(&serde_json::to_vec(advice)?)?;
        let now = Timestamp::now().as_nanosecond();
        let path = self.0.join(format!("{now}-{}.json", std::process::id()));
        file.persist(&path)?;
        Ok(path)
    }
}

impl Store {
    /// Gives advice to a run that is under way, by default the one that is. Returns its id once it has the advice.
    pub fn tell(&self, run: Option<&str>, advice: &Advice) -> Result<String, TellError> {
        let id = self.find_current(run)?;
        self.require_running(&id)?;

        let file = Inbox::new(&self.run_dir(&id)).put(advice)?;
        let began = Instant::now();
        while file.exists() && self.is_driven(&id) && began.elapsed() < PATIENCE {
            thread::sleep(POLL);
        }
        match fs_err::remove_file(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(id),
            withdrawn => {
                withdrawn?;
                self.require_running(&id)?;
                Err(TellError::Unanswered(id))
            }
        }
    }

    fn require_running(&self, id: &str) -> Result<(), TellError> {
        match self.load(id)?.status() {
            RunStatus::Running => Ok(()),
            RunStatus::Passed => Err(TellError::Passed(id.to_owned())),
            _ => Err(TellError::Stopped(id.to_owned())),
        }
    }
}
