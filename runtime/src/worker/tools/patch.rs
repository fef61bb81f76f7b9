//! A changed file, as hooks are told of it.

use std::time::Duration;

use serde_json::{Value as Json, json};
use similar::TextDiff;

/// Hooks get the old text and the patch only for a file up to this size.
const LARGEST_REPORTED: usize = 1 << 20;

pub(super) struct Changed {
    pub before: Option<Vec<u8>>,
    pub after: Vec<u8>,
}

impl Changed {
    /// Adds `originalFile` and `structuredPatch` to a tool's response.
    pub fn describe(&self, mut response: Json) -> Json {
        let small = |before: &&[u8]| before.len().max(self.after.len()) <= LARGEST_REPORTED;
        let before = self
            .before
            .as_deref()
            .filter(small)
            .map(String::from_utf8_lossy);
        let patch = before
            .as_ref()
            .map(|before| hunks(before, &String::from_utf8_lossy(&self.after)));
        response["structuredPatch"] = patch.unwrap_or_default().into();
        response["originalFile"] = before.into();
        response
    }
}

fn hunks(before: &str, after: &str) -> Vec<Json> {
    let diff = TextDiff::configure()
        .timeout(Duration::from_millis(50))
        .diff_lines(before, after);
    let hunk = |group: &Vec<similar::DiffOp>| {
        let (first, last) = group.first().zip(group.last())?;
        let changes = group.iter().flat_map(|op| diff.iter_changes(op));
        let lines: Vec<_> = changes
            .map(|it| format!("{}{}", it.tag(), it.value().trim_end_matches(['\n', '\r'])))
            .collect();
        Some(json!({
            "oldStart": first.old_range().start + 1,
            "oldLines": last.old_range().end - first.old_range().start,
            "newStart": first.new_range().start + 1,
            "newLines": last.new_range().end - first.new_range().start,
            "lines": lines,
        }))
    };
    diff.grouped_ops(3).iter().filter_map(hunk).collect()
}
