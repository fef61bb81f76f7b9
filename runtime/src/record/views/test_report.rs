//! What the project's tests showed, as Markdown.

use super::markdown::{code, prose};
use crate::{base::text::listed, record::State};

const MOST_NAMES: usize = 20;

/// The items of a list: how many passed, and then the tests that call for a look, by name.
pub(super) fn items(state: &State) -> Vec<String> {
    let Some(report) = state.evidence.report() else {
        return Vec::new();
    };
    let lists = report.lists().into_iter().map(|(label, names)| {
        let names: Vec<_> = names.iter().map(|name| code(name)).collect();
        format!("{label}: {}", listed(&names, MOST_NAMES))
    });
    let headline = format!(
        "{}, under {}",
        prose(&report.outcome()),
        code(&report.command)
    );
    std::iter::once(headline).chain(lists).collect()
}
