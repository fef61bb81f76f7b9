//! The closing checklists of a plain file: sections such as "Definition of done".

use pulldown_cmark::{Event, Parser, Tag};

use super::{Document, Form, Heading, holding, infer, wording};
use crate::Span;

/// A longer list is one check, since each check is a request.
const MOST_ITEMS: usize = 12;

/// One thing that must hold when the run ends.
pub(crate) struct Criterion<'a> {
    /// The title of its section.
    pub heading: &'a str,
    pub span: Span,
}

/// In the order of the text.
pub(crate) fn criteria(document: &Document) -> Vec<Criterion<'_>> {
    let steps = &document.steps;
    let is_for_all = |heading: &Heading| match holding(steps, heading.span.start, |step| step.span)
    {
        Some(index) => steps[index].form == Form::WholeFile && heading.level <= 2,
        None => true,
    };
    let headings = document.outline.headings.iter();
    let mut criteria = Vec::new();
    for (heading, is_aside) in headings.zip(infer::asides(&document.outline)) {
        if is_aside || !wording::is_success_criteria(&heading.title) || !is_for_all(heading) {
            continue;
        }
        let body = Span::new(heading.span.end, heading.section.end);
        let parts = items(document, body).unwrap_or_else(|| vec![body]);
        let parts = parts.into_iter().filter(|&span| document.has_words(span));
        criteria.extend(parts.map(|span| Criterion {
            heading: &heading.title,
            span,
        }));
    }
    criteria
}

/// The items of a section that is one list, perhaps after a line that leads up to it. In any other section the
/// items may need the text around them.
fn items(document: &Document, body: Span) -> Option<Vec<Span>> {
    let text = document.source.slice(body);
    let mut items = Vec::new();
    let mut depth = 0_usize;
    let mut has_list = false;
    for (event, range) in Parser::new(text).into_offset_iter() {
        match &event {
            Event::Start(Tag::List(_)) if depth == 0 && !has_list => has_list = true,
            Event::Start(Tag::Paragraph) if depth == 0 && !has_list => {
                wording::leads_up_to_all(&text[range.clone()]).then_some(())?
            }
            Event::Start(_) if depth == 0 => return None,
            Event::Start(Tag::Item) if depth == 1 => {
                let item = without_marker(&text[range.clone()]);
                let end = body.start + range.end;
                items.push(Span::new(end - item.len(), end));
            }
            _ => {}
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    (1..=MOST_ITEMS).contains(&items.len()).then_some(items)
}

/// Without its bullet or number, and its check box.
fn without_marker(item: &str) -> &str {
    let after_marker = item.trim_start().split_once(char::is_whitespace);
    let text = after_marker.map_or("", |(_, text)| text.trim_start());
    let boxes = ["[ ] ", "[x] ", "[X] "].iter();
    boxes.fold(text, |text, mark| text.trim_start_matches(mark))
}
