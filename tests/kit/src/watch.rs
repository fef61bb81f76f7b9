//! Looking at what a run has left so far. Each of these is safe while the run is at work.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{Project, wait_until};

/// The record.
impl Project {
    /// The text of every file in the state folder, to look for what must or must not be recorded.
    pub fn recorded(&self) -> String {
        let files = files_under(&self.state());
        let contents = files.iter().filter_map(|file| unless_gone(fs::read(file)));
        String::from_utf8_lossy(&Vec::from_iter(contents).concat()).into_owned()
    }

    /// The journal of the only run.
    #[track_caller]
    pub fn journal(&self) -> PathBuf {
        let mut journals = self.journals();
        assert_eq!(journals.len(), 1, "{journals:?}");
        journals.remove(0)
    }

    /// The events of one type in all the journals. A line that is half written is not one yet.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let mut events = Vec::new();
        for journal in self.journals() {
            let bytes = unless_gone(fs::read(journal)).unwrap_or_default();
            let lines = bytes.split_inclusive(|&byte| byte == b'\n');
            for line in lines.filter(|line| line.ends_with(b"\n")) {
                let event: Value = serde_json::from_slice(line).unwrap();
                events.extend((event["type"] == kind).then_some(event));
            }
        }
        events
    }

    fn journals(&self) -> Vec<PathBuf> {
        let mut files = files_under(&self.state());
        files.retain(|file| file.ends_with("journal.jsonl"));
        files
    }
}

/// Waiting.
impl Project {
    #[track_caller]
    pub fn wait_for_events(&self, kind: &str, count: usize) {
        wait_until(kind, || self.events(kind).len() >= count);
    }

    /// Waits until the file exists. It may still be empty then.
    #[track_caller]
    pub fn wait_for(&self, path: &str) {
        wait_until(path, || self.exists(path));
    }

    /// Waits until the file ends with a whole line.
    #[track_caller]
    pub fn wait_for_line(&self, path: &str) {
        wait_until(path, || {
            fs::read(self.path(path)).is_ok_and(|bytes| bytes.ends_with(b"\n"))
        });
    }

    /// Waits for the end of each process whose id is in the file. A zombie that nobody reaps counts as gone.
    #[track_caller]
    pub fn wait_until_gone(&self, pid_file: &str) {
        self.wait_for_line(pid_file);
        let ids = Vec::from_iter(self.read(pid_file).split_whitespace()).join(",");
        wait_until("the processes to end", || {
            let mut ps = self.program("ps");
            let listed = ps.args(["-o", "stat=", "-p", &ids]).output().unwrap();
            let states = String::from_utf8_lossy(&listed.stdout);
            states.lines().all(|state| state.contains('Z'))
        });
    }
}

/// The regular files at any depth, in order.
fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let entries = unless_gone(fs::read_dir(folder)).into_iter().flatten();
    for entry in entries.filter_map(unless_gone) {
        match unless_gone(entry.file_type()) {
            Some(kind) if kind.is_dir() => files.extend(files_under(&entry.path())),
            Some(kind) if kind.is_file() => files.push(entry.path()),
            _ => {}
        }
    }
    files.sort();
    files
}

/// A run renames and removes its temporary files at any moment. Any other error fails the test.
fn unless_gone<T>(result: io::Result<T>) -> Option<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        result => Some(result.unwrap()),
    }
}
