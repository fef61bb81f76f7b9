//! Test files that give no result, and so would fail no comparison of names.

use std::path::{Path, PathBuf};

use super::{
    Question, declared,
    diff::{self, ChangedFile},
    layout::{Role, has_extension, is_code},
    manifest, names,
    rust::RustFile,
    suite::Suite,
    wording,
};
use crate::record::{Failure, SuiteRun};

/// After a baseline that did not compile, asks about Rust and Go tests that the change took out of the build. No run
/// has named them, so they can't be missed by name.
pub(super) fn cut_out(suite: &Suite, run: &SuiteRun) -> Result<Option<Question>, Failure> {
    let baseline = suite.baseline();
    if !baseline.named || baseline.unloaded.is_empty() {
        return Ok(None);
    }
    let diff = suite.since_start()?;
    let mut cut = without_results(suite, run, |path| has_extension(path, "rs go"))?;
    cut.retain(|path| diff.files.iter().any(|file| leads_to(file, path)));
    let text = format!(
        "Accept a build without these tests?\n\nThey could not be built before the change, and now give no result: {}.",
        wording::paths(&cut)
    );
    Ok((!cut.is_empty()).then(|| Question::new(&text.clone(), text)))
}

/// Says so if the baseline fails and has no result from some test files, as when `&&` joins two suites.
pub(super) fn notice_unreached(suite: &Suite) -> Result<(), Failure> {
    let layout = &suite.layout;
    if suite.baseline().exit == 0 || layout.reported.is_empty() {
        return Ok(());
    }
    let is_unreported = |path: &Path| {
        is_code(path) && layout.role(path) == Role::Tests && !layout.reported.contains(path)
    };
    let files = without_results(suite, suite.baseline(), is_unreported)?;
    if !files.is_empty() {
        suite.bench.context.driver.notice(format!(
            "`{}` fails already, and may stop before these test files, which gave no result and so guard nothing: {}",
            suite.command,
            wording::paths(&files)
        ));
    }
    Ok(())
}

/// Today's files that `picks` takes and that declare tests, of which the run has none.
fn without_results(
    suite: &Suite,
    run: &SuiteRun,
    picks: impl Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>, Failure> {
    let snapshots = suite.bench.context.snapshots;
    let today = suite.bench.today();
    let mut files = Vec::new();
    for (path, entry) in snapshots.files_in(&today, |_| true)? {
        let text = snapshots.text(Some(entry).filter(|_| picks(&path)))?;
        let tests = declared::tests(&text.unwrap_or_default());
        if tests.is_empty() {
            continue;
        }
        let manifest = path.ends_with("src/lib.rs").then(|| {
            let manifest = path.ancestors().nth(2).unwrap_or(&path).join("Cargo.toml");
            snapshots.text_at(&today, &manifest)
        });
        let library = manifest.transpose()?.flatten();
        let library = library.and_then(|text| manifest::library_name(&text));
        let has_result = run.tests.iter().any(|(name, test)| {
            library.as_ref().is_none_or(|unit| test.is_in(unit))
                && diff::may_hold(&path, name, test)
                && tests.keys().any(|it| names::comes_from(name, it))
        });
        files.extend((!has_result).then_some(path));
    }
    Ok(files)
}

/// Whether the change is at a place that decides if the file at `path` is built.
fn leads_to(file: &ChangedFile, path: &Path) -> bool {
    let changed = &file.edit.path;
    let below = changed.parent().and_then(|it| path.strip_prefix(it).ok());
    if has_extension(path, "go") {
        let is_new_module = changed.ends_with("go.mod") && file.edit.from.is_none();
        return below.is_some() && (is_new_module || changed.ends_with("go.work"));
    }
    let diff = similar::TextDiff::from_lines(&file.before, &file.after);
    let lines = diff.unified_diff().context_radius(1).to_string();
    if changed == path {
        let [old, new] = [&file.before, &file.after].map(|text| RustFile::parse(text));
        let may_hide = lines.contains("cfg") || old.test_tokens() != new.test_tokens();
        return file.edit.from.is_some() && may_hide;
    }
    let module = path.with_extension("");
    let mut parts = module.iter().map(|part| part.to_string_lossy());
    if let Role::Manifest(_) = file.role {
        let lines = lines.replace('\'', "\"");
        return below.is_some_and(|path| manifest::builds_less(&file.before, &file.after, path))
            || parts.any(|part| lines.contains(&format!("{part}\"")));
    }
    below.is_some() && lines.contains("#![cfg(")
        || parts.any(|part| lines.contains(&format!("mod {part};")))
}
