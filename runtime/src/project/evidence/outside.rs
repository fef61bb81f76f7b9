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
    ignored::{Ignored, call, is_never_hidden},
    layout::{is_code, is_lock_file},
    text::regex,
    wording,
};
use crate::{record::Failure, system::workspace::Edit};

static PATH: LazyLock<Regex> = LazyLock::new(|| regex(r"[\w.-]*(?:/[\w.-]+)+"));

/// What to tell the model, if there is any such thing.
pub(super) fn problem(bench: &Bench) -> Result<Option<String>, Failure> {
    let activity = bench.activity();
    let snapshots = bench.context.snapshots;
    let root = bench.root();
    if activity.calls.is_empty() {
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

/// Those of these files that a model wrote where no diff shows them, and no suite runs without them.
pub(super) fn borrowed(
    bench: &Bench,
    files: impl IntoIterator<Item = PathBuf>,
) -> BTreeSet<PathBuf> {
    let activity = bench.activity();
    let is_out_of_reach = |file: &Path| match file.strip_prefix(bench.root()) {
        Ok(inside) => is_never_hidden(bench.root(), inside),
        Err(_) => true,
    };
    let is_written = |file: &Path| {
        let metadata = file.metadata();
        metadata.is_ok_and(|it| it.is_file() && call(&activity, &it).is_some())
    };
    let files = files
        .into_iter()
        .filter_map(|file| file.canonicalize().ok());
    files
        .filter(|file| is_out_of_reach(file) && is_written(file))
        .collect()
}

/// The code and the packages that the paths in a changed file may stand for.
fn named_files(bench: &Bench, edit: &Edit) -> Result<Vec<PathBuf>, Failure> {
    let text = bench.context.snapshots.text(edit.to)?.unwrap_or_default();
    let file = bench.root().join(&edit.path);
    let paths = PATH.find_iter(&text).map(|found| found.as_str());
    let paths: BTreeSet<_> = paths
        .filter(|path| path.starts_with(['/', '.']) || path.starts_with("target/"))
        .collect();
    let meanings = |path: PathBuf| {
        let packages = ["Cargo.toml", "go.mod", "index.js"].map(|name| path.join(name));
        let files = [path.with_extension("js"), path.with_extension("ts"), path];
        files
            .into_iter()
            .filter(|file| is_code(file))
            .chain(packages)
    };
    let paths = paths
        .into_iter()
        .map(|path| file.with_file_name("").join(path));
    Ok(paths.flat_map(meanings).collect())
}

/// Whether the run changed a manifest, and installed packages.
pub(super) fn follows_a_changed_manifest(bench: &Bench) -> Result<bool, Failure> {
    let is_manifest =
        |edit: &Edit| dependencies::is_manifest(&edit.path) || is_lock_file(&edit.path);
    let is_touched = |folder: &PathBuf| {
        !dependencies::touched(bench.root(), folder, &bench.activity(), &bench.inventory).is_empty()
    };
    Ok(bench.edits()?.iter().any(is_manifest)
        && Ignored::list(bench.context.snapshots)?
            .dependency_folders
            .iter()
            .any(is_touched))
}
