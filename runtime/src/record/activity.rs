//! Which files a model wrote, told by their times.
//!
//! A file system has a clock of its own, which may lag ours, tick once in two seconds, or be another machine's. So a
//! file's time is compared only with readings of that clock.

use std::{
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

use super::Entry;
use crate::base::file::change_time;

/// The time that a file system gave a new file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ClockReading {
    device: u64,
    at: SystemTime,
}

/// A folder on each file system whose clock a run reads.
#[derive(Default)]
pub(crate) struct FileClocks(Vec<PathBuf>);

impl FileClocks {
    /// Of the folders that share a file system, the first serves.
    pub fn of(folders: &[&Path]) -> Self {
        let mut devices = std::collections::HashSet::new();
        let is_first = |folder: &&&Path| folder.metadata().is_ok_and(|it| devices.insert(it.dev()));
        Self(folders.iter().filter(is_first).map(Into::into).collect())
    }

    /// One that can't be written to is left out.
    pub(super) fn read(&self) -> Vec<ClockReading> {
        let read = |folder| {
            let file = tempfile::tempfile_in(folder).ok()?.metadata().ok()?;
            Some(ClockReading {
                device: file.dev(),
                at: change_time(&file),
            })
        };
        self.0.iter().filter_map(read).collect()
    }
}

/// When an event happened, by our clock and by those that were read.
#[derive(Debug, Clone)]
pub(super) struct Moment {
    at: SystemTime,
    clocks: Vec<ClockReading>,
}

impl Moment {
    pub fn of(entry: &Entry) -> Self {
        Self {
            at: UNIX_EPOCH + entry.at.as_duration().unsigned_abs(),
            clocks: entry.clocks.clone(),
        }
    }

    /// By the device's own clock, or by every clock if that was not read.
    fn times(&self, device: u64) -> impl Iterator<Item = SystemTime> {
        let is_read = self.clocks.iter().any(|clock| clock.device == device);
        let clocks = self.clocks.iter();
        let clocks = clocks.filter(move |clock| clock.device == device || !is_read);
        let times = clocks.map(|clock| clock.at);
        times.chain((!is_read).then_some(self.at))
    }

    fn follows(&self, device: u64, time: SystemTime) -> bool {
        self.times(device).all(|own| time < own)
    }
}

/// It includes the ticks in which it starts and ends.
#[derive(Debug, Clone)]
pub(super) struct Period {
    pub start: Moment,
    /// None while it lasts.
    pub end: Option<Moment>,
}

impl Period {
    fn contains(&self, device: u64, time: SystemTime) -> bool {
        let reaches = |end: &Moment| end.times(device).any(|own| time <= own);
        !self.start.follows(device, time) && self.end.as_ref().is_none_or(reaches)
    }

    /// Whether the file was last written or put in place during it.
    fn wrote(&self, file: &Metadata) -> bool {
        // A link elsewhere, as into a package store, changes a file's status too.
        let changed = (file.nlink() == 1).then(|| change_time(file));
        let mut times = changed.into_iter().chain(file.modified().ok());
        times.any(|time| self.contains(file.dev(), time))
    }
}

/// When code that a model wrote could run.
#[derive(Debug, Clone, Default)]
pub struct Activity {
    /// Its work, in periods that each begin with a tool call.
    pub(super) calls: Vec<Period>,
    /// The runs of the suite that followed.
    pub(super) suites: Vec<Period>,
    /// When the latest run of the suite began.
    pub(super) suite_start: Option<Moment>,
    /// The commands and paths of its calls, in a run that has `tests` or `lint` functions.
    pub(crate) subjects: Vec<String>,
}

impl Activity {
    /// Whether any model has been at work.
    pub(crate) fn has_begun(&self) -> bool {
        !self.calls.is_empty()
    }

    /// Whether a call was the last to write the file or put it in place.
    pub(crate) fn wrote(&self, file: &Metadata) -> bool {
        self.calls.iter().any(|call| call.wrote(file))
    }

    /// Whether one call may have written both files.
    pub(crate) fn wrote_together(&self, file: &Metadata, other: &Metadata) -> bool {
        let mut calls = self.calls.iter();
        calls.any(|call| call.wrote(file) && call.wrote(other))
    }

    /// Whether a call or a run of the suite made the folder. Not every file system tells.
    pub(crate) fn made(&self, folder: &Metadata) -> bool {
        let created = folder.created();
        created.is_ok_and(|time| self.contains(folder.dev(), time))
    }

    /// Whether a call or a run of the suite did anything to the file.
    pub(crate) fn touched(&self, file: &Metadata) -> bool {
        self.wrote(file) || self.contains(file.dev(), change_time(file))
    }

    /// Whether the file has not changed since the latest run of the suite began.
    pub(crate) fn precedes_suite(&self, file: &Metadata) -> bool {
        let start = self.suite_start.as_ref();
        start.is_some_and(|start| start.follows(file.dev(), change_time(file)))
    }

    fn contains(&self, device: u64, time: SystemTime) -> bool {
        let mut periods = self.calls.iter().chain(&self.suites);
        periods.any(|period| period.contains(device, time))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COARSE: u64 = 1;
    const AHEAD: u64 = 2;
    const UNREAD: u64 = 3;

    fn at(ms: u64) -> SystemTime {
        UNIX_EPOCH + std::time::Duration::from_millis(ms)
    }

    fn moment(ms: u64) -> Moment {
        let clocks = [(COARSE, ms / 2000 * 2000), (AHEAD, ms + 60_000)];
        let clocks = clocks.map(|(device, ms)| ClockReading { device, at: at(ms) });
        Moment {
            at: at(ms),
            clocks: clocks.into(),
        }
    }

    #[test]
    fn a_time_is_judged_by_its_own_file_system_s_clock() {
        let period = Period {
            start: moment(5500),
            end: Some(moment(5504)),
        };
        let holds = |device, times: [u64; 3]| times.map(|ms| period.contains(device, at(ms)));
        assert_eq!(holds(COARSE, [2000, 4000, 6000]), [false, true, false]);
        assert_eq!(holds(AHEAD, [5502, 65_502, 65_505]), [false, true, false]);
        assert_eq!(holds(UNREAD, [3999, 5502, 65_505]), [false, true, false]);
    }
}
