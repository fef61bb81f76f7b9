//! What a run's scans remember of those before them.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{error::Result, scan::Scan, stamps::Stamps};

/// Until this much has been read anew, reading it again costs the next run less than saving the stamps would.
const MAX_UNSAVED_BYTES: u64 = 64 << 10;
/// For so long, a scan can stand for the files as they are. After that a person may have edited them.
const MAX_AGE: Duration = Duration::from_millis(100);

pub(super) struct ScanCache {
    stamps_file: PathBuf,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    stamps: Option<Arc<Stamps>>,
    unsaved_bytes: u64,
    /// Counts the times when the files may have been written.
    writes: u64,
    latest: Option<(Scan, Instant)>,
}

/// What one walk found, and what it cost.
pub(super) struct Walk {
    pub scan: Scan,
    pub stamps: Stamps,
    /// Of the files that the next walk need not read, given these stamps.
    pub read_bytes: u64,
}

impl ScanCache {
    pub fn new(stamps_file: PathBuf) -> Self {
        Self {
            stamps_file,
            known: Mutex::default(),
        }
    }

    /// Runs `walk` with the latest stamps, and remembers what it finds.
    pub fn refresh(&self, walk: impl FnOnce(&Stamps) -> Result<Walk>) -> Result<Scan> {
        let (stamps, writes) = {
            let known = self.known.lock();
            (known.stamps.clone(), known.writes)
        };
        let stamps = stamps.unwrap_or_else(|| Arc::new(Stamps::load(&self.stamps_file)));
        let walk = walk(&stamps)?;

        let mut known = self.known.lock();
        known.stamps = Some(Arc::new(walk.stamps));
        known.latest = (known.writes == writes).then(|| (walk.scan.clone(), Instant::now()));
        known.unsaved_bytes += walk.read_bytes;
        if known.unsaved_bytes > MAX_UNSAVED_BYTES {
            drop(known);
            self.save()?;
        }
        Ok(walk.scan)
    }

    /// Writes the latest stamps to their file, if there has been a scan.
    pub fn save(&self) -> Result<()> {
        let stamps = {
            let mut known = self.known.lock();
            known.unsaved_bytes = 0;
            known.stamps.clone()
        };
        Ok(stamps.map_or(Ok(()), |stamps| stamps.save(&self.stamps_file))?)
    }

    /// The scan that has just been made, if nothing can have written since it began.
    pub fn recent(&self) -> Option<Scan> {
        let known = self.known.lock();
        let (scan, ended) = known.latest.as_ref()?;
        (ended.elapsed() < MAX_AGE).then(|| scan.clone())
    }

    pub fn note_write(&self) {
        let mut known = self.known.lock();
        known.writes += 1;
        known.latest = None;
    }
}
