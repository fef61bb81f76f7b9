//! What a file tool's call would make of a file.

use std::path::Path;

use serde_json::Value as Json;

use crate::base::file::read_start;

const MAX_FILE_BYTES: u64 = 16 << 20;

/// A file's text before and after a call, with `\n` line ends.
pub struct Change {
    pub before: String,
    pub after: String,
}

impl Change {
    /// `text` is all that the call writes. The tool's name says which fields count, since a model can add any others.
    pub fn of_call(tool: &str, input: &Json, file: &Path, text: &str) -> Self {
        let edits = match (tool, input["edits"].as_array()) {
            ("Edit", _) if input["old_string"].is_string() => std::slice::from_ref(input),
            ("MultiEdit", Some(edits)) => edits,
            _ => &[],
        };
        let before = plain(&read_start(file, MAX_FILE_BYTES).unwrap_or_default());
        let after = if edits.is_empty() {
            plain(text)
        } else {
            before.clone()
        };
        let mut change = Self { before, after };
        edits.iter().for_each(|edit| change.apply(edit));
        change
    }

    fn apply(&mut self, edit: &Json) {
        let old = plain(edit["old_string"].as_str().unwrap_or_default());
        let new = plain(edit["new_string"].as_str().unwrap_or_default());
        if old.is_empty() && self.after.is_empty() {
            self.after = new;
        } else if old.is_empty() || !self.after.contains(&old) {
            // A patch gives only the lines that go and come. They are compared at the end of the file.
            self.before.extend(["\n", &old]);
            self.after.extend(["\n", &new]);
        } else if edit["replace_all"] == true {
            self.after = self.after.replace(&old, &new);
        } else {
            self.after = self.after.replacen(&old, &new, 1);
        }
    }
}

fn plain(text: &str) -> String {
    text.replace("\r\n", "\n")
}
