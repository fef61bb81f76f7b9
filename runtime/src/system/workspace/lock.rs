//! Keeps two processes from driving one run, or writing one workspace, at once.

use std::{fs::TryLockError, io::Write, path::Path, process, thread, time::Duration};

use super::error::{Result, WorkspaceError};

/// `Lock::is_held` takes the lock for an instant, so one refusal doesn't prove that there is a holder.
const TRIES: u32 = 10;
const PAUSE: Duration = Duration::from_millis(10);

/// An advisory lock on a file. The system releases it when this is dropped or the process dies.
#[derive(Debug)]
pub struct Lock(fs_err::File);

impl Lock {
    /// `what` names the locked thing in the error, as in "run 7f3a".
    pub fn acquire(file: &Path, what: &str) -> Result<Self> {
        if let Some(dir) = file.parent() {
            fs_err::create_dir_all(dir)?;
        }
        let mut handle = fs_err::OpenOptions::new()
            .create(true)
            .write(true)
            .open(file)?;
        for _ in 0..TRIES {
            match handle.file().try_lock() {
                Ok(()) => {
                    // Padding covers the last holder's id, and is quicker than emptying the file.
                    handle.write_all(format!("{:<10}", process::id()).as_bytes())?;
                    return Ok(Self(handle));
                }
                Err(TryLockError::WouldBlock) => thread::sleep(PAUSE),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        let pid = fs_err::read_to_string(file)
            .ok()
            .and_then(|text| text.trim().parse::<u32>().ok());
        let holder = pid.map_or_else(
            || "another process".to_owned(),
            |pid| format!("process {pid}"),
        );
        Err(WorkspaceError::Locked {
            what: what.to_owned(),
            holder,
        })
    }

    pub fn is_held(file: &Path) -> bool {
        std::fs::File::open(file)
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started still shares the descriptor.
        let _ = self.0.file().unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_holder_is_refused_until_the_first_lets_go() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("deep/lock");
        assert!(!Lock::is_held(&file));
        let lock = Lock::acquire(&file, "the run").unwrap();
        assert!(Lock::is_held(&file));
        let refusal = Lock::acquire(&file, "the run").unwrap_err().to_string();
        assert!(
            refusal.starts_with(&format!("the run is in use by process {}", process::id())),
            "{refusal}"
        );
        drop(lock);
        Lock::acquire(&file, "the run").unwrap();
    }
}
