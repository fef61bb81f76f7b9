//! The Glob tool.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    path::{Path, PathBuf},
    time::Instant,
};

use async_trait::async_trait;
use globset::{GlobBuilder, GlobSet};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{
    Tool, ToolContext, ToolOutput,
    input::{absolute, settle_path},
    parse_input, spec,
    tool::{ToolError, blocking},
    walk::{files, readings, walker},
};
use crate::{model::ToolSpec, policy::Access};

const MOST_FILES: usize = 100;

pub struct Glob;

#[derive(Deserialize)]
struct Input {
    pattern: String,
    path: Option<PathBuf>,
}

impl Input {
    /// The folder that the search starts in, and the pattern for what is under it. The pattern's leading
    /// folders count toward the first, since they may lead anywhere.
    fn split(&self, cx: &ToolContext) -> (PathBuf, String) {
        let path = self.path.as_deref().unwrap_or(Path::new(""));
        if !self.pattern.contains('/') {
            return (absolute(path, cx), format!("**/{}", self.pattern));
        }
        let literal = self
            .pattern
            .split(['*', '?', '[', '{', '\\'])
            .next()
            .unwrap_or_default();
        let (folders, rest) = self
            .pattern
            .split_at(literal.rfind('/').map_or(0, |slash| slash + 1));
        let start = if folders.starts_with("~/") {
            folders.into()
        } else {
            path.join(folders)
        };
        (
            absolute(&start, cx),
            if rest.is_empty() { "**" } else { rest }.into(),
        )
    }
}

#[async_trait]
impl Tool for Glob {
    fn name(&self) -> &str {
        "Glob"
    }

    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "pattern": {"type": "string"},
            "path": {"type": "string"},
        });
        spec(
            self.name(),
            "Find files by a pattern like src/**/*.rs, newest first.",
            properties,
            &["pattern"],
        )
    }

    fn prepare(&self, input: &mut Json, cx: &ToolContext) -> Result<Access, String> {
        let (start, _) = parse_input::<Input>(input)?.split(cx);
        settle_path(input, "path", cx)?;
        Ok(Access::Read(start))
    }

    async fn call(&self, input: Json, cx: &ToolContext) -> ToolOutput {
        blocking(cx, move |cx| find(&parse_input(&input)?, cx)).await
    }
}

/// A search of the files under one folder.
struct Search<'a> {
    start: PathBuf,
    globs: GlobSet,
    depth: Option<usize>,
    cx: &'a ToolContext,
}

impl Search<'_> {
    /// The newest matches, and how many there are in all.
    fn newest(&self, skips_ignored: bool) -> Result<(Vec<PathBuf>, usize), ToolError> {
        let mut walker = walker(&self.start)?;
        walker.max_depth(self.depth);
        if !skips_ignored {
            walker.standard_filters(false);
        }
        let mut newest = BinaryHeap::new();
        let mut total = 0;
        for entry in files(&walker) {
            let entry = entry?;
            let relative = entry.path().strip_prefix(&self.start);
            if relative.is_ok_and(|path| self.globs.is_match(path))
                && (self.cx.may_read)(entry.path())
            {
                total += 1;
                let modified = entry
                    .metadata()
                    .ok()
                    .and_then(|metadata| metadata.modified().ok());
                newest.push((Reverse(modified), entry.into_path()));
                if newest.len() > MOST_FILES {
                    newest.pop();
                }
            }
        }
        let paths = newest.into_sorted_vec().into_iter().map(|(_, path)| path);
        Ok((paths.collect(), total))
    }

    /// If not all matches fit, ignored files get only the room that the others leave.
    fn best(&self) -> Result<(Vec<PathBuf>, usize), ToolError> {
        let (mut all, total) = self.newest(false)?;
        if total <= MOST_FILES {
            return Ok((all, total));
        }
        let (mut best, _) = self.newest(true)?;
        all.retain(|path| !best.contains(path));
        best.append(&mut all);
        best.truncate(MOST_FILES);
        Ok((best, total))
    }
}

fn find(input: &Input, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
    let began = Instant::now();
    let (start, pattern) = input.split(cx);
    let mut globs = GlobSet::builder();
    for reading in readings(&pattern) {
        globs.add(GlobBuilder::new(&reading).literal_separator(true).build()?);
    }
    // A pattern's own folders may be missing, which only means that nothing matches.
    let (found, total) = if start.exists() || input.path.as_ref() == Some(&start) {
        let search = Search {
            start,
            globs: globs.build()?,
            depth: (!pattern.contains("**")).then(|| pattern.split('/').count()),
            cx,
        };
        search.best()?
    } else {
        Default::default()
    };

    let mut lines: Vec<_> = found.iter().map(|path| cx.show(path)).collect();
    match total {
        0 => lines.push("No files found".into()),
        1..=MOST_FILES => {}
        _ => lines.push(format!(
            "(The newest {MOST_FILES} of {total} files, ignored ones last. Narrow the pattern for others.)"
        )),
    }
    let response = json!({
        "filenames": found.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        "numFiles": found.len(),
        "truncated": total > MOST_FILES,
        "durationMs": began.elapsed().as_millis(),
    });
    Ok(ToolOutput::with_response(lines.join("\n"), response))
}
