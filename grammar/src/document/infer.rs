//! Finds the steps of a procedure that was written for people. In doubt it finds none.

use super::{
    blocks::Blocks,
    outline::{Heading, List, Outline, holding, within},
    section::Section,
    wording::{self, Numbering},
};
use crate::{Source, Span};

/// More numbered things than this are a catalogue.
const MOST_STEPS: usize = 30;
/// Steps that are less of the text than this are a detail of it.
const LEAST_SHARE: f64 = 0.15;

pub(super) fn infer(source: &Source, outline: &Outline, blocks: &Blocks) -> Vec<Section> {
    let reader = Reader::new(source, outline, blocks);
    let tiers = [
        Reader::keyword_headings,
        Reader::procedure_section,
        Reader::announced_list,
        Reader::lone_list,
    ];
    let steps = tiers
        .iter()
        .find_map(|tier| tier(&reader))
        .unwrap_or_default();
    match steps.as_slice() {
        [first, .., last]
            if steps.len() <= MOST_STEPS
                && reader.share(first.span.to(last.span)) >= LEAST_SHARE =>
        {
            steps
        }
        _ => Vec::new(),
    }
}

/// For each heading, whether it or one above it is about examples, rules and the like.
pub(super) fn asides(outline: &Outline) -> Vec<bool> {
    let mut asides: Vec<bool> = Vec::with_capacity(outline.headings.len());
    for (index, heading) in outline.headings.iter().enumerate() {
        let is_title = index == 0 && heading.level == 1;
        let inherited = heading.parent.is_some_and(|parent| asides[parent]);
        asides.push(inherited || !is_title && wording::is_aside(&heading.title));
    }
    asides
}

/// None lets the next tier try. An empty list means that candidates compete or that their numbering breaks.
type Found = Option<Vec<Section>>;

struct Reader<'a> {
    source: &'a Source,
    outline: &'a Outline,
    blocks: &'a Blocks,
    asides: Vec<bool>,
}

impl<'a> Reader<'a> {
    fn new(source: &'a Source, outline: &'a Outline, blocks: &'a Blocks) -> Self {
        Self {
            source,
            outline,
            blocks,
            asides: asides(outline),
        }
    }

    /// `## Step 1`, `## Phase 2`, `## 第三步`
    fn keyword_headings(&self) -> Found {
        let numbering = |heading: &'a Heading| {
            Numbering::of(&heading.title).filter(|found| !found.keyword.is_empty())
        };
        let is_outermost = |heading: &&Heading| {
            !self.is_aside(heading.parent)
                && self
                    .outline
                    .lineage(heading.parent)
                    .all(|above| numbering(above).is_none())
        };
        let headings = self.outline.headings.iter().filter(is_outermost);
        let numbered: Vec<_> = headings
            .filter_map(|heading| Some((numbering(heading)?, Section::of_heading(heading))))
            .collect();
        in_sequence(numbered)
    }

    /// The one section called "Workflow", "Instructions" or the like.
    fn procedure_section(&self) -> Found {
        let mut found: Found = None;
        for (index, heading) in self.outline.headings.iter().enumerate() {
            let is_inside_found = found.as_ref().is_some_and(|steps| {
                holding(steps, heading.span.start, |step| step.span).is_some()
            });
            if self.asides[index] || is_inside_found || !wording::is_procedure(&heading.title) {
                continue;
            }
            let own = Span::new(heading.span.end, heading.own_end);
            let steps = self
                .numbered_children(index)
                .or_else(|| self.bold_steps(own))
                .or_else(|| self.only_list(within(&self.outline.lists, own, List::span).iter()));
            match (&found, steps) {
                (Some(_), Some(_)) => return Some(Vec::new()),
                (None, steps) => found = steps,
                (Some(_), None) => {}
            }
        }
        found
    }

    fn numbered_children(&self, parent: usize) -> Found {
        let end = self.outline.headings[parent].section.end;
        let mut numbered: Vec<(Numbering, Section)> = Vec::new();
        for heading in self.outline.headings[parent + 1..]
            .iter()
            .take(20 * MOST_STEPS)
        {
            let step = Numbering::of(&heading.title)
                .map(|numbering| (numbering, Section::of_heading(heading)));
            match (step, numbered.last()) {
                (Some(step), _) if heading.parent == Some(parent) => numbered.push(step),
                _ if heading.span.start < end => {}
                // A stray heading has ended the section, but the numbering may go on.
                (Some((next, section)), Some((last, like)))
                    if section.form == like.form && next.follows(*last) =>
                {
                    numbered.push((next, section));
                }
                (Some((_, section)), Some((_, like))) if section.form == like.form => break,
                (_, None) => break,
                _ => {}
            }
        }
        in_sequence(numbered)
    }

    /// Paragraphs that start with `**Step 1**`.
    fn bold_steps(&self, range: Span) -> Found {
        let numbered = within(&self.outline.paragraphs, range, |span| *span)
            .iter()
            .filter_map(|&paragraph| {
                let numbering = Numbering::of(self.source.slice(paragraph).strip_prefix("**")?)?;
                let section =
                    Section::of_paragraph(self.source, Span::new(paragraph.start, range.end));
                (!numbering.keyword.is_empty()).then_some((numbering, section))
            });
        in_sequence(numbered.collect())
    }

    /// The one list after "follow these steps" or `**Steps**`.
    fn announced_list(&self) -> Found {
        let paragraphs = &self.outline.paragraphs;
        self.only_list(self.outline.lists.iter().filter(|list| {
            let start = list.span().start;
            let before = paragraphs
                [..paragraphs.partition_point(|paragraph| paragraph.start < start)]
                .last();
            !self.is_aside(list.heading)
                && before.is_some_and(|&paragraph| {
                    self.source
                        .slice(Span::new(paragraph.end, start))
                        .trim()
                        .is_empty()
                        && wording::announces_steps(self.source.slice(paragraph))
                })
        }))
    }

    /// A file that is little but one list.
    fn lone_list(&self) -> Found {
        match self.outline.lists.as_slice() {
            [list]
                if self.outline.headings.len() <= 1
                    && list.items.len() >= 3
                    && !self.is_aside(list.heading) =>
            {
                self.only_list([list].into_iter())
                    .filter(|_| self.share(list.span()) >= 0.5)
            }
            _ => None,
        }
    }

    fn only_list(&self, lists: impl Iterator<Item = &'a List>) -> Found {
        let mut lists = lists.filter(|list| list.items.len() >= 2 || list.first_number > 1);
        let list = lists.next()?;
        if lists.next().is_some() || list.first_number > 1 {
            return Some(Vec::new());
        }
        Some(self.blocks.list_sections(self.source, self.outline, list))
    }

    fn is_aside(&self, heading: Option<usize>) -> bool {
        heading.is_some_and(|index| self.asides[index])
    }

    /// How much of the body is in `range`. Blocks do not count, so that adding one changes no step.
    fn share(&self, range: Span) -> f64 {
        let text = |range: Span| {
            range.len().saturating_sub(
                self.blocks
                    .within(range)
                    .map(|block| block.span.len())
                    .sum(),
            )
        };
        text(range) as f64 / text(self.outline.body).max(1) as f64
    }
}

/// Each step takes all the text up to the next.
fn in_sequence(numbered: Vec<(Numbering, Section)>) -> Found {
    let [(first, _), _, ..] = numbered.as_slice() else {
        return None;
    };
    let is_unbroken = numbered
        .windows(2)
        .all(|pair| pair[1].0.follows(pair[0].0) && pair[1].1.form == pair[0].1.form);
    if !first.is_first() || !is_unbroken {
        return Some(Vec::new());
    }
    let mut steps: Vec<_> = numbered.into_iter().map(|(_, section)| section).collect();
    for next in 1..steps.len() {
        steps[next - 1].span.end = steps[next].span.start;
    }
    Some(steps)
}
