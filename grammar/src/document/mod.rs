//! A skill's Markdown, divided into steps, blocks and the text that all steps share.

mod blocks;
mod checklist;
mod infer;
mod layout;
mod outline;
mod preprocess;
mod section;
mod wording;

use self::{blocks::Blocks, layout::Layout};
pub(crate) use self::{
    checklist::{Criterion, criteria},
    outline::{Fence, Heading, Outline, holding, within},
    section::{Form, Section},
    wording::slug,
};
use crate::{Code, Options, Source, Span, diagnostic::Report, overlay::Target, syntax::BlockKind};

pub(crate) struct Document {
    pub source: Source,
    pub outline: Outline,
    pub blocks: Blocks,
    pub steps: Vec<Section>,
    /// The blocks of overlays, which lie after the body.
    pub overlays: Vec<(Target, Fence)>,
}

impl Document {
    pub fn read(
        name: &str,
        source: &Source,
        body: Span,
        options: Options,
        report: &mut Report,
    ) -> Document {
        let outline = Outline::read(source, body);
        let blocks = Blocks::find(source, &outline, report);
        let infers = !options.single_step || blocks.of(BlockKind::Step).next().is_some();
        let inferred = if infers {
            infer::infer(source, &outline, &blocks)
        } else {
            Vec::new()
        };
        let first_heading = outline
            .headings
            .first()
            .filter(|heading| heading.level == 1 && !heading.title.contains("{{"));
        let title = first_heading
            .map_or(name, |heading| &heading.title)
            .to_owned();
        let steps = Layout::new(source, &outline, &blocks, inferred).arrange(&title, report);
        let mut document = Document {
            source: source.clone(),
            outline,
            blocks,
            steps,
            overlays: Vec::new(),
        };
        // A heading that only introduces a `skill` or `exit` block is not work.
        let steps = std::mem::take(&mut document.steps).into_iter();
        document.steps = steps
            .filter(|step| {
                step.block.is_some() || !document.only_holds_blocks(step.head, step.span)
            })
            .collect();
        document.report_shared_headings(report);
        if document.steps.is_empty()
            && (document.is_plain() || document.has_words(document.below_title()))
        {
            document.steps.push(Section::of_file(&title, body));
        }
        document
    }

    /// The headings and blocks of another file in the same text.
    pub fn read_beside(&self, body: Span, report: &mut Report) -> (Outline, Blocks) {
        let outline = Outline::read(&self.source, body);
        let blocks = Blocks::find(&self.source, &outline, report);
        (outline, blocks)
    }

    pub fn is_plain(&self) -> bool {
        self.blocks.is_empty()
    }

    /// What is left of `range` without the blocks.
    pub fn text_in(&self, range: Span) -> Vec<Span> {
        subtract(range, self.blocks.within(range).map(|block| block.span))
    }

    pub fn shared_text(&self) -> Vec<Span> {
        let gaps = subtract(self.outline.body, self.steps.iter().map(|step| step.span));
        let without_labels = gaps.into_iter().flat_map(|gap| {
            let headings = within(&self.outline.headings, gap, |heading| heading.span).iter();
            let labels = headings.filter(|heading| {
                heading.level > 1 && self.only_holds_blocks(heading.span, heading.section)
            });
            subtract(gap, labels.map(|heading| heading.span))
        });
        without_labels
            .flat_map(|range| self.text_in(range))
            .collect()
    }

    /// Whether `range` has anything to read, besides blocks and comments.
    pub fn has_words(&self, range: Span) -> bool {
        let comments = |range| {
            within(&self.outline.comments, range, |span| *span)
                .iter()
                .copied()
        };
        let mut visible = self
            .text_in(range)
            .into_iter()
            .flat_map(|range| subtract(range, comments(range)));
        visible.any(|range| self.source.slice(range).contains(char::is_alphanumeric))
    }

    /// The blocks that overlays add to the skill, one of its steps or its exit protocol.
    pub fn overlays_on(&self, target: Target) -> impl Iterator<Item = &Fence> {
        let blocks = self.overlays.iter();
        blocks.filter_map(move |(found, fence)| (*found == target).then_some(fence))
    }

    fn below_title(&self) -> Span {
        let body = self.outline.body;
        let headings = self.outline.headings.iter().map(|heading| heading.span);
        subtract(body, headings)
            .into_iter()
            .find(|range| self.has_words(*range))
            .unwrap_or_default()
    }

    fn only_holds_blocks(&self, head: Span, section: Span) -> bool {
        let below = Span::new(head.end, section.end);
        let is_heading = self
            .outline
            .heading_at(head.start)
            .is_some_and(|index| self.outline.headings[index].span == head);
        is_heading && self.blocks.within(below).next().is_some() && !self.has_words(below)
    }

    fn report_shared_headings(&self, report: &mut Report) {
        if self.steps.iter().all(|step| step.block.is_none()) {
            return;
        }
        let step_headings = self
            .steps
            .iter()
            .filter(|step| matches!(step.form, Form::Heading { .. }));
        let families: std::collections::HashSet<_> = step_headings
            .filter_map(|step| self.outline.heading_at(step.span.start))
            .map(|index| {
                (
                    self.outline.headings[index].parent,
                    self.outline.headings[index].level,
                )
            })
            .collect();
        for heading in self
            .outline
            .headings
            .iter()
            .filter(|heading| families.contains(&(heading.parent, heading.level)))
        {
            let is_apart = holding(&self.steps, heading.span.start, |step| step.span).is_none()
                && within(&self.steps, heading.section, |step| step.span).is_empty();
            if is_apart && self.blocks.within(heading.section).next().is_none() {
                let message = format!(
                    "\"{}\" is not a step; its text is shown with every step",
                    heading.title
                );
                report.add(
                    Code::SharedHeading,
                    self.source.line_at(heading.span.start),
                    message,
                );
            }
        }
    }
}

/// The parts of `range` outside `holes`, which are in order.
fn subtract(range: Span, holes: impl Iterator<Item = Span>) -> Vec<Span> {
    let mut parts = Vec::new();
    let mut start = range.start;
    for hole in holes.chain([Span::new(range.end, range.end)]) {
        if start < hole.start {
            parts.push(Span::new(start, hole.start));
        }
        start = start.max(hole.end);
    }
    parts
}
