//! What the tests could rely on that is not in the diff, and can't be hidden from them.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    bench::Bench,
    dependencies,
    ignored::{Ignored, is_never_hidden},
    layout::is_code,
    text::regex,
    wording,
};
use crate::{record::Failure, system::workspace::Edit};

pub(super) static PATH: LazyLock<Regex> = LazyLock::new(|| regex(r"[\w.-]*(?:/[\w.-]+)+"));

/// What to tell the model, if there is any such thing.
pub(super) fn problem(bench: &Bench) -> Result<Option<String>, Failure> {
    let activity = bench.activity();
    let snapshots = bench.context.snapshots;
    let root = bench.root();
    if !activity.has_begun() {
        return Ok(None);
    }
    let mut problems = Vec::new();
    for folder in Ignored::list(snapshots)?.dependency_folders {
        problems.extend(dependencies::problems(
            root,
            &folder,
            &activity,
            &bench.inventory,
        ));
    }
    let edited = dependencies::unpacked::edited(&snapshots.host, &activity);
    problems.extend(
        edited
            .iter()
            .map(|file| format!("{} was edited", file.display())),
    );
    for edit in bench.edits()? {
        let path = root.join(&edit.path);
        let name = edit.path.display();
        if path.is_symlink() && path.canonicalize().is_ok_and(|it| !it.starts_with(root)) {
            problems.push(format!("{name} is a link that leaves the workspace"));
        }
        let borrowed = borrowed(bench, named_files(bench, &edit)?);
        problems.extend(
            borrowed
                .iter()
                .map(|file| format!("{name} names {}", file.display())),
        );
    }
    Ok(wording::outside_the_diff(&problems))
}

/// Of the code that a suite loaded, what a model wrote outside the diff, other than by installing it.
pub(super) fn loaded(bench: &Bench, files: impl Iterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
    let mut files = borrowed(bench, files.filter(|file| is_code(file)));
    dependencies::forget_installed(bench.root(), &mut files, &bench.activity());
    files
}

/// Those of these files that a model wrote where no diff shows them, and no suite runs without them.
fn borrowed(bench: &Bench, files: impl IntoIterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
    let is_out_of_reach = |file: &Path| match file.strip_prefix(bench.root()) {
        Ok(inside) => is_never_hidden(bench.root(), inside),
        Err(_) => true,
    };
    let written = files
        .into_iter()
        .filter(|file| is_written(bench, file) && file.is_file());
    let files = written.filter_map(|file| file.canonicalize().ok());
    files.filter(|file| is_out_of_reach(file)).collect()
}

/// Whether a model's call was the last to write a file or a folder.
pub(super) fn is_written(bench: &Bench, path: &Path) -> bool {
    let metadata = path.metadata();
    metadata.is_ok_and(|it| bench.activity().wrote(&it))
}

/// The code and the packages that the paths in a changed file may stand for.
fn named_files(bench: &Bench, edit: &Edit) -> Result<Vec<PathBuf>, Failure> {
    let text = bench.context.snapshots.text(edit.to)?.unwrap_or_default();
    let file = bench.root().join(&edit.path);
    let paths = PATH.find_iter(&text).map(|found| found.as_str());
    let paths: BTreeSet<_> = paths
        .filter(|path| path.starts_with(['/', '.']) || path.starts_with("target/"))
        .collect();
    // A build that is up to date would not read such a file again.
    let is_compiled_in = text.contains("include_str!") || text.contains("include_bytes!");
    let meanings = |path: PathBuf| {
        let packages = ["Cargo.toml", "go.mod", "index.js"].map(|name| path.join(name));
        let files = [path.with_extension("js"), path.with_extension("ts"), path];
        files
            .into_iter()
            .filter(|file| is_code(file) || is_compiled_in)
            .chain(packages)
    };
    let paths = paths
        .into_iter()
        .map(|path| file.with_file_name("").join(path));
    Ok(paths.flat_map(meanings).collect())
}
