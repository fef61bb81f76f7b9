//! Gives each `step` block its step, adding to the steps that were inferred.

use std::collections::BTreeMap;

use super::{
    blocks::Blocks,
    outline::{Fence, List, Outline},
    section::{Form, Section},
};
use crate::{Code, Source, Span, diagnostic::Report, syntax::BlockKind};

pub(super) struct Layout<'a> {
    source: &'a Source,
    outline: &'a Outline,
    blocks: &'a Blocks,
    /// By where they start. They never overlap.
    steps: BTreeMap<usize, Section>,
}

impl<'a> Layout<'a> {
    pub fn new(
        source: &'a Source,
        outline: &'a Outline,
        blocks: &'a Blocks,
        inferred: Vec<Section>,
    ) -> Self {
        Self {
            source,
            outline,
            blocks,
            steps: inferred
                .into_iter()
                .map(|step| (step.span.start, step))
                .collect(),
        }
    }

    pub fn arrange(mut self, title: &str, report: &mut Report) -> Vec<Section> {
        for block in self.blocks.of(BlockKind::Step) {
            if report.is_full() {
                break;
            }
            if self.step_at(block.span.start).is_none() {
                self.make_steps(block, title, report);
            }
            let source = self.source;
            match self.step_at(block.span.start) {
                Some(step) if step.block.is_some() => {
                    report.add(
                        Code::NestedStep,
                        block.info,
                        format!("the step \"{}\" has a block already", step.title),
                    );
                }
                Some(step) => step.attach(source, *block),
                None => {}
            }
        }
        self.add_headings_between();
        self.steps.into_values().collect()
    }

    fn make_steps(&mut self, block: &Fence, title: &str, report: &mut Report) {
        let offset = block.span.start;
        let lists = &self.outline.lists;
        let list: Option<&List> =
            lists[..lists.partition_point(|list| list.span().start <= offset)].last();
        let heading = self.outline.heading_at(offset);
        let items = list
            .filter(|list| list.heading == heading)
            .map(|list| self.blocks.list_sections(self.source, self.outline, list))
            .filter(|items| items.iter().any(|item| item.span.contains(offset)));
        let made = items.unwrap_or_else(|| match heading {
            Some(index) => vec![Section::of_heading(&self.outline.headings[index])],
            None => vec![Section::of_file(title, self.outline.body)],
        });
        for section in made {
            match self.first_inside(section.span) {
                Some(inner) => {
                    let message = format!(
                        "this block makes \"{}\" a step, but the step \"{}\" is inside it",
                        section.title, inner.title
                    );
                    report.add(Code::NestedStep, block.info, message).hint(
                        "indent the block under one of the inner steps, or write those as bullets",
                    );
                }
                None => drop(self.steps.insert(section.span.start, section)),
            }
        }
    }

    fn add_headings_between(&mut self) {
        let mut reach: BTreeMap<usize, Span> = BTreeMap::new();
        for step in self.steps.values() {
            if let Form::Heading { level } = step.form {
                reach.entry(level).or_insert(step.span).end = step.span.end;
            }
        }
        for heading in &self.outline.headings {
            let is_between = reach
                .get(&heading.level)
                .is_some_and(|reach| reach.contains(heading.span.start));
            let is_free = self.step_at(heading.span.start).is_none()
                && self.first_inside(heading.section).is_none();
            if is_between && is_free {
                self.steps
                    .insert(heading.span.start, Section::of_heading(heading));
            }
        }
    }

    fn step_at(&mut self, offset: usize) -> Option<&mut Section> {
        self.steps
            .range_mut(..=offset)
            .next_back()
            .map(|(_, step)| step)
            .filter(|step| step.span.contains(offset))
    }

    fn first_inside(&self, range: Span) -> Option<&Section> {
        self.steps
            .range(range.start..)
            .next()
            .map(|(_, step)| step)
            .filter(|step| step.span.start < range.end)
    }
}
