//! The Grep tool, on ripgrep's own libraries.

use std::{fs::File, io, path::PathBuf};

use async_trait::async_trait;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::{WalkBuilder, overrides::OverrideBuilder, types::TypesBuilder};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{
    Tool, ToolContext, ToolOutput, coerce,
    input::settle_path,
    parse_input,
    read::shorten,
    spec,
    tool::{ToolError, blocking},
    walk::{files, readings, walker},
};
use crate::{model::ToolSpec, policy::Access};

const DEFAULT_LINES: usize = 250;
const MOST_LINES: usize = 10_000;
const LONGEST_LINE: usize = 500;
/// For one line, or for one file in a multiline search.
const MEMORY_LIMIT: usize = 32 << 20;

pub struct Grep;

#[derive(Deserialize)]
struct Input {
    pattern: String,
    path: Option<PathBuf>,
    glob: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    output_mode: Option<Mode>,
    #[serde(rename = "-i")]
    ignore_case: Option<bool>,
    #[serde(rename = "-n")]
    numbered: Option<bool>,
    #[serde(rename = "-o")]
    only_matching: Option<bool>,
    #[serde(rename = "-A")]
    after: Option<u16>,
    #[serde(rename = "-B")]
    before: Option<u16>,
    #[serde(rename = "-C", alias = "context")]
    around: Option<u16>,
    head_limit: Option<usize>,
    offset: Option<usize>,
    multiline: Option<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    #[default]
    FilesWithMatches,
    Content,
    Count,
}

#[async_trait]
impl Tool for Grep {
    fn name(&self) -> &str {
        "Grep"
    }

    fn spec(&self) -> ToolSpec {
        let description = "Search files with ripgrep, skipping gitignored ones. Lists only names, unless output_mode says otherwise.";
        let properties = json!({
            "pattern": {"type": "string"},
            "path": {"type": "string"},
            "glob": {"type": "string"},
            "output_mode": {"type": "string", "enum": ["files_with_matches", "content", "count"]},
            "-i": {"type": "boolean"},
            "-C": {"type": "integer"},
            "multiline": {"type": "boolean"},
            "head_limit": {"type": "integer"},
            "offset": {"type": "integer"},
        });
        spec(self.name(), description, properties, &["pattern"])
    }

    fn prepare(&self, input: &mut Json, cx: &ToolContext) -> Result<Access, String> {
        // Models know these from Claude Code, though the description leaves them out.
        let undescribed = json!({"properties": {
            "-n": {"type": "boolean"},
            "-o": {"type": "boolean"},
            "-A": {"type": "integer"},
            "-B": {"type": "integer"},
            "context": {"type": "integer"},
        }});
        coerce(input, &undescribed);
        parse_input::<Input>(input)?;
        settle_path(input, "path", cx).map(Access::Read)
    }

    async fn call(&self, input: Json, cx: &ToolContext) -> ToolOutput {
        blocking(cx, move |cx| search(&parse_input(&input)?, cx)).await
    }
}

impl Input {
    fn mode(&self) -> Mode {
        self.output_mode.unwrap_or_default()
    }

    fn matcher(&self) -> Result<RegexMatcher, ToolError> {
        let multiline = self.multiline.unwrap_or(false);
        let mut builder = RegexMatcherBuilder::new();
        builder
            .case_insensitive(self.ignore_case.unwrap_or(false))
            .multi_line(true)
            .crlf(true);
        builder
            .dot_matches_new_line(multiline)
            .line_terminator((!multiline).then_some(b'\n'));
        builder
            .build(&self.pattern)
            .map_err(|cause| format!("Invalid `pattern`: {cause}").into())
    }

    fn searcher(&self) -> Searcher {
        let context = |own: Option<u16>| {
            own.or(self.around)
                .filter(|_| self.mode() == Mode::Content)
                .unwrap_or(0)
        };
        SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MEMORY_LIMIT))
            .multi_line(self.multiline.unwrap_or(false))
            .before_context(context(self.before).into())
            .after_context(context(self.after).into())
            .build()
    }

    fn walker(&self, cx: &ToolContext) -> Result<WalkBuilder, ToolError> {
        let start = self.path.as_ref().unwrap_or(&cx.root);
        let mut walker = walker(start)?;
        let mut globs = OverrideBuilder::new(start);
        for glob in self.glob.iter().flat_map(|written| listed_globs(written)) {
            // A glob may also start where `path` does: at the workspace.
            let glob = glob.trim_start_matches("./");
            let below = glob.strip_prefix(&format!("{}/", cx.show(start)));
            let below = below.map(|rest| format!("/{rest}"));
            for reading in below
                .as_deref()
                .into_iter()
                .chain([glob])
                .flat_map(readings)
            {
                globs.add(&reading)?;
            }
        }
        walker.overrides(globs.build()?);
        if let Some(kind) = self.kind.as_ref().filter(|kind| !kind.is_empty()) {
            walker.types(TypesBuilder::new().add_defaults().select(kind).build()?);
        }
        Ok(walker)
    }
}

/// The globs in a list with spaces or commas, and the whole text, since a folder's name may have those too.
fn listed_globs(written: &str) -> impl Iterator<Item = &str> {
    let separates = |c: char| c.is_whitespace() || c == ',' && !written.contains('{');
    let whole = Some(written.trim()).filter(|whole| whole.contains(separates));
    let globs = whole.into_iter().chain(written.split(separates));
    globs.filter(|glob| !glob.is_empty())
}

fn search(input: &Input, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
    let matcher = input.matcher()?;
    let mut searcher = input.searcher();
    let limit = match input.head_limit {
        None => DEFAULT_LINES,
        Some(0) => MOST_LINES,
        Some(limit) => limit.min(MOST_LINES),
    };
    let mut page = Page {
        skip: input.offset.unwrap_or(0),
        limit,
        lines: Vec::new(),
        more: false,
    };
    let mut filenames = Vec::new();
    let mut unsearched = Vec::new();
    for entry in files(&input.walker(cx)?) {
        let entry = entry?;
        if !entry.file_type().is_some_and(|kind| kind.is_file()) || !(cx.may_read)(entry.path()) {
            continue;
        }
        let name = cx.show(entry.path());
        let mut sink = FileSink {
            input,
            matcher: &matcher,
            cx,
            name: &name,
            page: &mut page,
            matches: 0,
        };
        let searched = File::open(entry.path()).and_then(|file| {
            let text = cx.processes.masker().across_lines(file);
            searcher.search_reader(&matcher, text, &mut sink)
        });
        if let Err(cause) = searched {
            unsearched.push(format!("{name} ({cause})"));
        }
        match (sink.matches, input.mode()) {
            (0, _) => continue,
            (_, Mode::FilesWithMatches) => page.push(|| name.clone()),
            (matches, Mode::Count) => page.push(|| format!("{name}:{matches}")),
            (_, Mode::Content) => {}
        }
        if page.more {
            break;
        }
        if !page.lines.is_empty() {
            filenames.push(entry.path().to_string_lossy().into_owned());
        }
    }

    let content = cx.fit(&page.lines.join("\n"));
    let mut text = if page.lines.is_empty() {
        "No matches found".into()
    } else {
        content.clone()
    };
    if page.more {
        text += &format!(
            "\n(There is more, from offset {}.)",
            input.offset.unwrap_or(0).saturating_add(limit)
        );
    }
    if let Some(first) = unsearched.first() {
        text += &format!(
            "\n(Files that could not be searched: {}, such as {first}.)",
            unsearched.len()
        );
    }
    let mut response =
        json!({"mode": input.mode(), "numFiles": filenames.len(), "filenames": filenames});
    if input.mode() != Mode::FilesWithMatches {
        response["content"] = content.into();
    }
    Ok(ToolOutput::with_response(text, response))
}

/// The part of the result that `offset` and `head_limit` ask for.
struct Page {
    skip: usize,
    limit: usize,
    lines: Vec<String>,
    more: bool,
}

impl Page {
    fn push(&mut self, line: impl FnOnce() -> String) {
        if self.skip > 0 {
            self.skip -= 1;
        } else if self.lines.len() < self.limit {
            self.lines.push(line());
        } else {
            self.more = true;
        }
    }
}

/// Takes one file's matches.
struct FileSink<'a> {
    input: &'a Input,
    matcher: &'a RegexMatcher,
    cx: &'a ToolContext,
    name: &'a str,
    page: &'a mut Page,
    matches: usize,
}

impl FileSink<'_> {
    fn show(&mut self, number: Option<u64>, separator: char, line: &[u8]) {
        self.page.push(|| {
            let number = number.filter(|_| self.input.numbered != Some(false));
            let number = number
                .map(|number| format!("{number}{separator}"))
                .unwrap_or_default();
            let line = String::from_utf8_lossy(line);
            let line = self.cx.processes.masker().mask(&line);
            let first_match = self.matcher.find(line.as_bytes()).ok().flatten();
            let focus = first_match.map_or(0, |found| found.start());
            let line = shorten(&line, focus, LONGEST_LINE);
            format!("{}{separator}{number}{line}", self.name)
        });
    }
}

impl Sink for FileSink<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        self.matches += 1;
        match self.input.mode() {
            Mode::FilesWithMatches => return Ok(false),
            Mode::Count => {}
            Mode::Content if self.input.only_matching == Some(true) => {
                // Masked first, or a pattern could pick a secret apart.
                let text = String::from_utf8_lossy(found.bytes());
                let matcher = self.matcher;
                let text = self.cx.processes.masker().mask(&text);
                matcher.find_iter(text.as_bytes(), |part| {
                    self.show(found.line_number(), ':', &text.as_bytes()[part]);
                    !self.page.more
                })?;
            }
            Mode::Content => {
                for (line, n) in found.lines().zip(0..) {
                    self.show(found.line_number().map(|first| first + n), ':', line);
                }
            }
        }
        Ok(!self.page.more)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext) -> io::Result<bool> {
        self.show(context.line_number(), '-', context.bytes());
        Ok(!self.page.more)
    }
}
