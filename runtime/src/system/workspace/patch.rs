//! The changes between two snapshots, in the format of `git diff`.

use std::{fmt::Write, os::unix::ffi::OsStrExt, path::Path, time::Duration};

use similar::TextDiff;

use super::{
    error::Result,
    snapshots::Snapshots,
    tree::{Entry, Kind, SnapshotId},
};

const MAX_TEXT_BYTES: u64 = 4_000_000;
/// After this, a file's diff is still right but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

type MayShow<'a> = &'a dyn Fn(&Path, &str) -> bool;

impl Snapshots {
    /// A file that isn't UTF-8 text, or is over 4 MB, is only said to differ.
    /// So is one whose text, on either side, `may_show` refuses.
    pub fn patch(&self, from: &SnapshotId, to: &SnapshotId, may_show: MayShow) -> Result<String> {
        let mut patch = String::new();
        for edit in self.store.edits(from, to)? {
            match (edit.from, edit.to) {
                (Some(from), Some(to)) if (from.kind == Kind::Link) != (to.kind == Kind::Link) => {
                    patch += &self.file_patch(&edit.path, edit.from, None, may_show)?;
                    patch += &self.file_patch(&edit.path, None, edit.to, may_show)?;
                }
                (from, to) => patch += &self.file_patch(&edit.path, from, to, may_show)?,
            }
        }
        Ok(patch)
    }

    fn file_patch(
        &self,
        path: &Path,
        from: Option<Entry>,
        to: Option<Entry>,
        may_show: MayShow,
    ) -> Result<String> {
        let old_name = quoted("a/", path);
        let new_name = quoted("b/", path);
        let modes = match (from.map(mode), to.map(mode)) {
            (None, Some(new)) => format!("new file mode {new}\n"),
            (Some(old), None) => format!("deleted file mode {old}\n"),
            (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
            _ => String::new(),
        };
        let header = format!("diff --git {old_name} {new_name}\n{modes}");
        if from.map(|entry| entry.id) == to.map(|entry| entry.id) {
            return Ok(header);
        }
        let old_name = if from.is_some() {
            &old_name
        } else {
            "/dev/null"
        };
        let new_name = if to.is_some() { &new_name } else { "/dev/null" };
        let body = match (self.text(from)?, self.text(to)?) {
            (Some(old), Some(new)) if !may_show(path, &old) || !may_show(path, &new) => {
                format!("Withheld files {old_name} and {new_name} differ\n")
            }
            (Some(old), Some(new)) => {
                let diff = TextDiff::configure()
                    .timeout(PATIENCE)
                    .diff_lines(&old, &new);
                diff.unified_diff().header(old_name, new_name).to_string()
            }
            _ => format!("Binary files {old_name} and {new_name} differ\n"),
        };
        Ok(header + &body)
    }

    /// Empty for no file. None for one that is binary or too large.
    pub(crate) fn text(&self, entry: Option<Entry>) -> Result<Option<String>> {
        let Some(entry) = entry else {
            return Ok(Some(String::new()));
        };
        let content = self.store.get_up_to(entry.id, MAX_TEXT_BYTES)?;
        Ok(content
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .filter(|text| !text.contains('\0')))
    }
}

fn mode(entry: Entry) -> &'static str {
    match entry.kind {
        Kind::Executable => "100755",
        Kind::Link => "120000",
        Kind::File | Kind::Unreadable | Kind::Folder => "100644",
    }
}

fn quoted(side: &str, path: &Path) -> String {
    let is_special = |c: char| c.is_control() || matches!(c, '"' | '\\');
    if let Some(plain) = path.to_str().filter(|path| !path.contains(is_special)) {
        return format!("{side}{plain}");
    }
    let mut name = format!("\"{side}");
    for &byte in path.as_os_str().as_bytes() {
        if byte.is_ascii() && !is_special(byte.into()) {
            name.push(byte.into());
        } else {
            let _ = write!(name, "\\{byte:03o}");
        }
    }
    name + "\""
}
