//! One change to one of the person's files. All are worked out before any is made.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::base::{
    file,
    path::{has_extension, resolve},
};

#[derive(Debug, Clone)]
pub struct Edit {
    pub path: PathBuf,
    /// None removes the file.
    pub text: Option<String>,
}

impl Edit {
    pub(super) fn write(path: PathBuf, text: String) -> Self {
        Self {
            path,
            text: Some(text),
        }
    }

    /// A file with nothing left in it goes.
    pub(super) fn write_or_remove(path: PathBuf, text: String) -> Self {
        Self {
            path,
            text: Some(text).filter(|text| !text.trim().is_empty()),
        }
    }

    /// Whether it leaves a file with no settings in it.
    pub(super) fn empties(&self) -> bool {
        let text = self.text.as_deref();
        text.is_some_and(|text| matches!(text.trim_start_matches('\u{feff}').trim(), "" | "{}"))
    }

    /// Settings are often links into a folder of dotfiles, so a link is written through and never removed.
    pub fn apply(&self) -> io::Result<()> {
        let real = resolve(&self.path);
        match &self.text {
            Some(text) => {
                file::create_parent(&real)?;
                file::replace(&real, text.as_bytes())
            }
            None if self.path.is_symlink() => {
                let is_json = has_extension(&self.path, "json");
                file::replace(&real, if is_json { b"{}\n" } else { b"" })
            }
            None => {
                fs_err::remove_file(&self.path)?;
                // The host's folders that it alone was in.
                let is_hosts =
                    |dir: &&Path| dir.iter().any(|name| name == ".claude" || name == ".codex");
                let mut folders = self.path.ancestors().skip(1).take_while(is_hosts);
                let _ = folders.try_for_each(std::fs::remove_dir);
                Ok(())
            }
        }
    }
}
