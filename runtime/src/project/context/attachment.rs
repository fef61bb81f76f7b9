//! `@path` in a skill or an instruction file.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::base::file::read_start;

pub(super) const CUT: &str = "\n[Cut here. Read the file for the rest.]";
const MAX_BYTES: u64 = 100_000;
const MAX_NAMES: usize = 200;

/// The existing path that a mention names, with links resolved. The punctuation after it may be the sentence's.
pub(super) fn resolve(
    mention: &str,
    base: &Path,
    home: Option<&Path>,
) -> Option<(PathBuf, PathBuf)> {
    let clause = mention
        .split(|c| ",;\"'`)>*|，。；：、！？）」".contains(c))
        .next()
        .unwrap_or(mention);
    let bare = clause.trim_end_matches(['.', ':', '!', '?', ']', '_']);
    let without_lines = bare.split('#').next().unwrap_or(bare);
    let mut forms = [mention, bare, without_lines]
        .into_iter()
        .filter(|form| form.contains(char::is_alphanumeric));
    forms.find_map(|form| {
        let path = home
            .zip(form.strip_prefix("~/"))
            .map_or_else(|| base.join(form), |(home, rest)| home.join(rest));
        path.canonicalize().ok().map(|real| (path, real))
    })
}

/// Whether a resolved path is in `dir`. Git's own folder doesn't count: in CI it holds a token.
pub(super) fn is_inside(real: &Path, dir: &Path) -> bool {
    real.strip_prefix(dir)
        .is_ok_and(|inner| inner.iter().all(|part| part != ".git"))
}

/// A file's text or a folder's names, cut to a size that a prompt can bear.
pub(super) fn contents(path: &Path) -> io::Result<String> {
    if path.is_dir() {
        let name = |entry: fs_err::DirEntry| {
            let slash = if entry.path().is_dir() { "/" } else { "" };
            format!("{}{slash}", entry.file_name().display())
        };
        let mut names: Vec<_> = fs_err::read_dir(path)?.flatten().map(name).collect();
        names.sort();
        if names.len() > MAX_NAMES {
            let more = names.split_off(MAX_NAMES).len();
            names.push(format!("[and {more} more]"));
        }
        return Ok(names.join("\n"));
    }
    let text = read_start(path, MAX_BYTES)?;
    let is_cut = fs_err::metadata(path)?.len() > MAX_BYTES;
    Ok(text.trim_end().to_owned() + if is_cut { CUT } else { "" })
}
