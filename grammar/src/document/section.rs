//! The stretch of Markdown that is one step.

use super::{
    outline::{Fence, Heading, List, Outline, plain_title, within},
    preprocess::NUMBER_MARKS,
};
use crate::{Source, Span};

/// The most characters in a title that is cut from running text.
const TITLE_LENGTH: usize = 72;

#[derive(Clone)]
pub(crate) struct Section {
    pub title: String,
    /// The title in the source.
    pub head: Span,
    pub span: Span,
    pub form: Form,
    pub block: Option<Fence>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Heading {
        level: usize,
    },
    /// A numbered item or a bold paragraph, whose text is indented so far.
    Item {
        indent: usize,
    },
    WholeFile,
}

impl Form {
    pub fn indent(self) -> usize {
        match self {
            Form::Item { indent } => indent,
            Form::Heading { .. } | Form::WholeFile => 0,
        }
    }
}

impl Section {
    pub(super) fn of_heading(heading: &Heading) -> Section {
        let form = Form::Heading {
            level: heading.level,
        };
        Section {
            title: heading.title.clone(),
            head: heading.span,
            span: heading.section,
            form,
            block: None,
        }
    }

    pub(super) fn of_paragraph(source: &Source, span: Span) -> Section {
        Self::of_text(source, span, span.start, 0)
    }

    pub(super) fn of_file(title: &str, body: Span) -> Section {
        let head = Span::new(body.start, body.start);
        Section {
            title: title.to_owned(),
            head,
            span: body,
            form: Form::WholeFile,
            block: None,
        }
    }

    /// One for each item. The last also takes the fences right after it that `is_its_own` accepts.
    pub(super) fn of_list(
        source: &Source,
        outline: &Outline,
        list: &List,
        is_its_own: impl Fn(&Fence) -> bool,
    ) -> Vec<Section> {
        let of_item = |&span: &Span| {
            let line = source.slice(span).lines().next().unwrap_or_default();
            let after_number = line
                .trim_start()
                .trim_start_matches(|c: char| c.is_ascii_digit());
            let marker = line.len()
                - after_number
                    .trim_start_matches(NUMBER_MARKS)
                    .trim_start()
                    .len();
            let start = span.start + marker;
            Self::of_text(source, span, start, start - source.line_at(start).start)
        };
        let mut sections: Vec<_> = list.items.iter().map(of_item).collect();
        if let Some(last) = sections.last_mut() {
            for fence in within(
                &outline.fences,
                Span::new(last.span.end, outline.body.end),
                |fence| fence.span,
            ) {
                if !is_its_own(fence)
                    || !source
                        .slice(Span::new(last.span.end, fence.span.start))
                        .trim()
                        .is_empty()
                {
                    break;
                }
                last.span.end = fence.span.end;
            }
        }
        sections
    }

    fn of_text(source: &Source, span: Span, start: usize, indent: usize) -> Section {
        let line = source
            .slice(Span::new(start, span.end))
            .lines()
            .next()
            .unwrap_or_default();
        let head = Span::new(start, start + line.len());
        Section {
            title: short_title(line),
            head,
            span,
            form: Form::Item { indent },
            block: None,
        }
    }

    pub(super) fn attach(&mut self, source: &Source, block: Fence) {
        self.block = Some(block);
        if let Form::Item { .. } = self.form {
            self.head.end = self.head.end.min(block.span.start);
            self.title = plain_title(source.slice(self.head));
        }
    }

    /// The best place to point at the step.
    pub fn label(&self, source: &Source) -> Span {
        let line = source.slice(Span::new(self.head.start, self.span.end));
        let start = self.head.start + line.len() - line.trim_start().len();
        Span::new(
            start,
            start + line.trim_start().lines().next().unwrap_or_default().len(),
        )
    }
}

/// A bold lead-in, or else the start of the line.
fn short_title(line: &str) -> String {
    let lead = line
        .strip_prefix("**")
        .and_then(|rest| rest.split_once("**"))
        .map(|(lead, _)| plain_title(lead));
    let is_telling = |lead: &String| {
        !lead.ends_with(|c: char| c.is_ascii_digit()) && (lead.contains(' ') || !lead.is_ascii())
    };
    let title = lead.filter(is_telling).unwrap_or_else(|| plain_title(line));
    let sentence = title
        .match_indices(['.', '。'])
        .find(|&(at, mark)| at > 12 && (mark != "." || title[at..].starts_with(". ")));
    let title = sentence
        .map_or(title.as_str(), |(end, _)| &title[..end])
        .trim_end_matches('.');
    match title.char_indices().nth(TITLE_LENGTH) {
        Some((cut, _)) => {
            format!(
                "{}…",
                title[..cut]
                    .rsplit_once(' ')
                    .map_or(&title[..cut], |(words, _)| words)
            )
        }
        None => title.to_owned(),
    }
}
