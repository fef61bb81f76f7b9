//! A run's changes, file by file.

use serde::Serialize;
use skillrun_runtime::{
    base::text::{excerpt, one_line},
    record::State,
};

const FILE_LINES: usize = 600;
const PAGE_LINES: usize = 10_000;
/// A longer diff starts folded.
const OPEN_LINES: usize = 60;

#[derive(Default, Serialize)]
pub struct File {
    path: String,
    note: String,
    added: usize,
    removed: usize,
    is_open: bool,
    lines: Vec<Line>,
    left_out: usize,
}

#[derive(Serialize)]
struct Line {
    class: &'static str,
    text: String,
}

/// Without a patch, only the names of the files are known.
pub fn files(state: &State, patch: Option<&str>) -> Vec<File> {
    let Some(patch) = patch else {
        let changes = state.end.iter().flat_map(|end| &end.changes);
        return changes
            .map(|change| File::new(&change.path, &change.kind.to_string()))
            .collect();
    };
    let mut room = PAGE_LINES;
    let file = |part: &str| {
        let (header, hunks) = part.split_at(part.find("\n@@").unwrap_or(part.len()));
        let note = [
            ("\nWithheld", "withheld: it may hold a secret"),
            ("\nBinary", "binary"),
            ("\nnew file", "added"),
            ("\ndeleted file", "removed"),
            ("\nold mode", "mode changed"),
        ]
        .into_iter()
        .find_map(|(sign, note)| header.contains(sign).then_some(note));
        // The first line is `a/PATH b/PATH`.
        let paths = header.lines().next().unwrap_or_default();
        let path = paths
            .get(..paths.len() / 2)
            .unwrap_or(paths)
            .replacen("a/", "", 1);
        let mut file = File::new(&path, note.unwrap_or_default());
        hunks
            .lines()
            .skip(1)
            .for_each(|line| file.add(line, room.min(FILE_LINES)));
        room -= file.lines.len();
        File {
            is_open: file.lines.len() <= OPEN_LINES,
            ..file
        }
    };
    format!("\n{patch}")
        .split("\ndiff --git ")
        .skip(1)
        .map(file)
        .collect()
}

impl File {
    fn new(path: &str, note: &str) -> Self {
        Self {
            path: one_line(path, 300),
            note: note.to_owned(),
            ..Self::default()
        }
    }

    fn add(&mut self, line: &str, max_lines: usize) {
        let class = match line.bytes().next() {
            Some(b'+') => "added",
            Some(b'-') => "removed",
            Some(b'@' | b'\\') => "hunk",
            _ => "same",
        };
        self.added += usize::from(class == "added");
        self.removed += usize::from(class == "removed");
        if self.lines.len() < max_lines {
            self.lines.push(Line {
                class,
                text: excerpt(line, 1),
            })
        } else {
            self.left_out += 1
        }
    }
}
