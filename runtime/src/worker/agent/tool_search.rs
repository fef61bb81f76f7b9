//! The `ToolSearch` tool: naming the tools that are not described, and finding one by name or keywords.

use serde::Deserialize;

use crate::{base::text::clip, model::ToolSpec, record::Failure, worker::Actor};

/// How much of each request may go to the names of the tools that are not described.
const MAX_NAME_BYTES: usize = 3000;

#[derive(Deserialize)]
pub(super) struct SearchInput {
    query: String,
    max_results: Option<usize>,
}

pub(super) async fn call(actor: &Actor, input: SearchInput) -> Result<String, Failure> {
    let run = &actor.run;
    let most = input.max_results.unwrap_or(5);
    let found = run
        .toolbox
        .search(run, &actor.scope.rights, &input.query, most)
        .await
        .map_err(Failure::error)?;
    if found.is_empty() {
        return Ok("No tool matches.".into());
    }
    serde_json::to_string(&found).map_err(Failure::error)
}

/// The tools that the query names, as in `select:A,B`, or else those that hold the most of its words.
pub(super) fn best_matches(
    tools: Vec<(&str, ToolSpec)>,
    query: &str,
    most: usize,
) -> Vec<ToolSpec> {
    let words: Vec<_> = query
        .trim_start_matches("select:")
        .split([',', ' ', '*'])
        .filter(|word| !word.is_empty())
        .collect();
    let (selected, others): (Vec<_>, _) = tools
        .into_iter()
        .partition(|(name, _)| words.contains(name));
    if !selected.is_empty() {
        return selected.into_iter().map(|(_, spec)| spec).collect();
    }
    let hits = |text: &str| {
        let text = text.to_lowercase();
        words
            .iter()
            .filter(|word| text.contains(&word.to_lowercase()))
            .count()
    };
    let scored = others
        .into_iter()
        .map(|(name, spec)| (3 * hits(name) + hits(&spec.description), spec));
    let mut found: Vec<_> = scored.filter(|(score, _)| *score > 0).collect();
    found.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    found.into_iter().take(most).map(|(_, spec)| spec).collect()
}

/// Writes a server's prefix once: `mcp__git__{log,show}`.
pub(super) fn name_list(names: &[&str]) -> String {
    let server = |name: &str| name.rfind("__").map_or(0, |end| end + 2);
    let group = |names: &[&str]| match (server(names[0]), names) {
        (0, _) | (_, [_]) => names.join(", "),
        (end, _) => format!(
            "{}{{{}}}",
            &names[0][..end],
            names
                .iter()
                .map(|name| &name[end..])
                .collect::<Vec<_>>()
                .join(",")
        ),
    };
    let groups: Vec<_> = names
        .chunk_by(|a, b| a[..server(a)] == b[..server(b)])
        .map(group)
        .collect();
    clip(&groups.join(", "), MAX_NAME_BYTES).into_owned()
}
