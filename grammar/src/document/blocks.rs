//! Picks out the fences that hold statements, and refuses those that only nearly do.

use super::{
    outline::{Fence, List, Outline, holding, within},
    section::Section,
};
use crate::{
    Code, Source, Span,
    diagnostic::Report,
    nearest,
    syntax::{BlockKind, starts_like_statement},
};

/// In the order of the text.
pub(crate) struct Blocks(Vec<(BlockKind, Fence)>);

impl Blocks {
    pub(super) fn find(source: &Source, outline: &Outline, report: &mut Report) -> Blocks {
        let mut blocks = Vec::new();
        for fence in &outline.fences {
            let info = source.slice(fence.info).trim();
            let content = source.slice(fence.content);
            match BlockKind::named(info) {
                // Some authors quote a whole skill file in a fence called `skill`.
                Some(BlockKind::Skill) if content.trim_start().starts_with("---") => {}
                Some(kind) if fence.quoted => {
                    report.add(
                        Code::LostBlock,
                        fence.info,
                        format!("a `{kind}` block cannot be inside a quotation"),
                    );
                }
                Some(kind) => {
                    if !fence.closed {
                        report
                            .add(Code::LostBlock, fence.info, format!("this `{kind}` block is never closed"))
                            .hint(
                                "end it with three backticks, and indent all its lines as far as its first",
                            );
                    }
                    blocks.push((kind, *fence));
                }
                None => {
                    if let Some(meant) = meant_kind(info).filter(|_| starts_like_statement(content))
                    {
                        report
                            .add(
                                Code::LostBlock,
                                fence.info,
                                format!("`{info}` is not a kind of block"),
                            )
                            .hint(format!("did you mean `{meant}`, with nothing after it?"));
                    }
                }
            }
        }
        report_unparsed_fences(source, outline, report);
        report_unmarked(source, outline, report);
        Blocks(blocks)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of(&self, kind: BlockKind) -> impl Iterator<Item = &Fence> {
        self.0
            .iter()
            .filter(move |(found, _)| *found == kind)
            .map(|(_, fence)| fence)
    }

    pub fn within(&self, range: Span) -> impl Iterator<Item = &Fence> {
        within(&self.0, range, |(_, fence)| fence.span)
            .iter()
            .map(|(_, fence)| fence)
    }

    pub fn at(&self, offset: usize) -> Option<(BlockKind, Fence)> {
        holding(&self.0, offset, |(_, fence)| fence.span).map(|index| self.0[index])
    }

    /// A `step` block at the margin after a list's last item is that item's only if earlier items have theirs there too.
    pub(super) fn list_sections(
        &self,
        source: &Source,
        outline: &Outline,
        list: &List,
    ) -> Vec<Section> {
        let at_margin = self.within(list.span()).any(|block| block.indent == 0);
        Section::of_list(source, outline, list, |fence| {
            match self.at(fence.span.start) {
                Some((kind, _)) => kind == BlockKind::Step && at_margin,
                None => true,
            }
        })
    }
}

/// Finds the opening of a block that Markdown took for text: indented too far, or after a fence or comment left open.
fn report_unparsed_fences(source: &Source, outline: &Outline, report: &mut Report) {
    let body = source.slice(outline.body);
    let mut next_line = 0;
    for (at, _) in body.match_indices("``").chain(body.match_indices("~~~")) {
        let offset = outline.body.start + at;
        let line = source.line_at(offset);
        if std::mem::replace(&mut next_line, line.end + 1) == line.end + 1 {
            continue;
        }
        let from_marker = source.slice(Span::new(offset, line.end));
        let info = from_marker.trim_start_matches(['`', '~']);
        let Some(kind) = BlockKind::named(info.trim()) else {
            continue;
        };
        let is_meant = match outline.fence_at(offset) {
            Some(fence) => {
                let is_alike = fence.width <= from_marker.len() - info.len()
                    && source.slice(fence.span).trim_start().as_bytes().first()
                        == from_marker.as_bytes().first();
                fence.content.contains(offset) && (is_alike || !fence.closed)
            }
            None => holding(&outline.comments, offset, |span| *span)
                .is_none_or(|index| !source.slice(outline.comments[index]).contains("-->")),
        };
        if is_meant && starts_like_statement(source.slice(Span::new(line.end, outline.body.end))) {
            report
                .add(Code::LostBlock, Span::new(offset, line.end), format!("Markdown does not read this as a `{kind}` block"))
                .hint("start it on its own line with three backticks, indented like the text above, and close any fence or comment before it");
        }
    }
}

/// Finds checks that would silently count as text: a whole skill pasted inside a fence, or a fence with another name.
fn report_unmarked(source: &Source, outline: &Outline, report: &mut Report) {
    let body_length = source.slice(outline.body).trim().len();
    for fence in &outline.fences {
        let content = source.slice(fence.content).trim_start();
        let is_all = source.slice(fence.span).trim().len() == body_length;
        let opening = source.line_at(fence.span.start);
        if is_all && content.contains("```step") {
            report
                .add(
                    Code::LostBlock,
                    opening,
                    "the whole skill is inside this fence",
                )
                .hint("remove its first and last lines");
        } else if fence.width == 3
            && meant_kind(source.slice(fence.info)).is_none()
            && holds_statements(content)
        {
            report
                .add(Code::LostBlock, opening, "this block holds statements, but is not marked `step`, so it is only text")
                .hint("write `step` after its backticks; if it is only an example, use four backticks");
        }
    }
}

/// The kind of block that a fence's name is, or nearly is.
fn meant_kind(info: &str) -> Option<&'static str> {
    let word = info
        .split(|c: char| !c.is_alphabetic())
        .find(|word| !word.is_empty())?;
    BlockKind::NAMES
        .into_iter()
        .find(|name| *name == word)
        .or_else(|| nearest(word, BlockKind::NAMES))
}

/// Whether it starts with a keyword, and has a line that no shell or other language would.
fn holds_statements(content: &str) -> bool {
    let is_call = |rest: &str| {
        let name = rest.split_once('(').map(|(name, _)| name);
        name.is_some_and(|name| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_ascii_lowercase() || "._".contains(c))
        })
    };
    let is_unmistakable = |line: &str| match line.trim().split_once(' ') {
        Some(("verify" | "require", rest)) => {
            let rest = rest.trim_start_matches("not ");
            rest.starts_with('`') || is_call(rest)
        }
        Some(("run" | "undo", rest)) => rest.starts_with('`'),
        Some(("approve" | "protect" | "writes", rest)) => rest.starts_with('"'),
        _ => false,
    };
    starts_like_statement(content) && content.lines().any(is_unmistakable)
}
