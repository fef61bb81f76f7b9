//! The parts of a Markdown body that matter here, from one pass of a CommonMark parser.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::preprocess::preprocess;
use crate::{Source, Span};

/// Every list is in the order of the text. Headings, paragraphs and lists are the outermost only.
#[derive(Default)]
pub(crate) struct Outline {
    pub body: Span,
    pub headings: Vec<Heading>,
    pub paragraphs: Vec<Span>,
    pub lists: Vec<List>,
    pub fences: Vec<Fence>,
    pub code_spans: Vec<Span>,
    pub comments: Vec<Span>,
}

pub(crate) struct Heading {
    pub level: usize,
    pub title: String,
    pub span: Span,
    /// Up to the next heading that is not below it.
    pub section: Span,
    /// Where the next heading of any level starts.
    pub own_end: usize,
    pub parent: Option<usize>,
}

/// A numbered list. One that goes on after an interruption is still one list.
pub(crate) struct List {
    pub first_number: u64,
    /// Each from its number up to the next item.
    pub items: Vec<Span>,
    pub heading: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct Fence {
    pub span: Span,
    pub info: Span,
    pub content: Span,
    pub indent: usize,
    /// The number of backticks or tildes.
    pub width: usize,
    pub closed: bool,
    pub quoted: bool,
}

impl Fence {
    /// Whether it is marked `!`, and so holds a command.
    pub fn is_command(&self, source: &Source) -> bool {
        source.slice(self.info).trim() == "!"
    }
}

impl List {
    pub fn span(&self) -> Span {
        self.items
            .first()
            .zip(self.items.last())
            .map(|(first, last)| first.to(*last))
            .unwrap_or_default()
    }
}

impl Outline {
    pub fn read(source: &Source, body: Span) -> Outline {
        let mut outline = Outline {
            body,
            ..Outline::default()
        };
        let text = preprocess(source.slice(body));
        let mut depth = 0_usize;
        let mut quotes = 0_usize;
        let mut numbered = false;
        for (event, range) in Parser::new(&text).into_offset_iter() {
            let span = Span::new(body.start + range.start, body.start + range.end);
            match &event {
                Event::Start(Tag::Heading { level, .. }) if depth == 0 => {
                    outline.add_heading(source, *level as usize, span)
                }
                Event::Start(Tag::Paragraph) if depth == 0 => outline.paragraphs.push(span),
                Event::Start(Tag::List(first)) if depth == 0 => {
                    numbered = first.is_some();
                    first.iter().for_each(|&number| outline.start_list(number));
                }
                Event::Start(Tag::Item) if depth == 1 && numbered => outline.add_item(span),
                Event::End(TagEnd::List(_)) if depth == 1 => numbered = false,
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                    outline.add_fence(source, span, quotes > 0)
                }
                Event::Start(Tag::BlockQuote(_)) => quotes += 1,
                Event::End(TagEnd::BlockQuote(_)) => quotes -= 1,
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_)
                    if source.slice(span).trim_start().starts_with("<!--") =>
                {
                    outline.comments.push(span);
                }
                Event::Code(_) => outline.code_spans.push(span),
                _ => {}
            }
            match event {
                Event::Start(_) => depth += 1,
                Event::End(_) => depth -= 1,
                _ => {}
            }
        }
        outline
    }

    pub fn fence_at(&self, offset: usize) -> Option<&Fence> {
        holding(&self.fences, offset, |fence| fence.span).map(|index| &self.fences[index])
    }

    /// The last heading before `offset`.
    pub fn heading_at(&self, offset: usize) -> Option<usize> {
        self.headings
            .partition_point(|heading| heading.span.start <= offset)
            .checked_sub(1)
    }

    /// A heading and those above it, innermost first.
    pub fn lineage(&self, heading: Option<usize>) -> impl Iterator<Item = &Heading> {
        let at = |index: Option<usize>| index.map(|index| &self.headings[index]);
        std::iter::successors(at(heading), move |heading| at(heading.parent))
    }

    fn add_heading(&mut self, source: &Source, level: usize, span: Span) {
        let mut parent = self.headings.len().checked_sub(1);
        if let Some(last) = self.headings.last_mut() {
            last.own_end = span.start;
        }
        while let Some(ended) = parent
            .map(|index| &mut self.headings[index])
            .filter(|open| open.level >= level)
        {
            ended.section.end = span.start;
            parent = ended.parent;
        }
        let line = source
            .slice(span)
            .lines()
            .next()
            .unwrap_or_default()
            .trim()
            .trim_start_matches('#');
        let title = plain_title(line.trim_end_matches('#').strip_suffix(' ').unwrap_or(line));
        let section = Span::new(span.start, self.body.end);
        self.headings.push(Heading {
            level,
            title,
            span,
            section,
            own_end: section.end,
            parent,
        });
    }

    fn start_list(&mut self, first_number: u64) {
        let heading = self.headings.len().checked_sub(1);
        let goes_on = |list: &List| {
            list.heading == heading && list.first_number + list.items.len() as u64 == first_number
        };
        if !self.lists.last().is_some_and(goes_on) {
            self.lists.push(List {
                first_number,
                items: Vec::new(),
                heading,
            });
        }
    }

    fn add_item(&mut self, span: Span) {
        if let Some(list) = self.lists.last_mut() {
            if let Some(previous) = list.items.last_mut() {
                previous.end = span.start;
            }
            list.items.push(span);
        }
    }

    fn add_fence(&mut self, source: &Source, span: Span, quoted: bool) {
        let text = source.slice(span);
        let opening = text.lines().next().unwrap_or_default();
        let marker = opening.trim_start().chars().next().unwrap_or('`');
        let info = opening.trim_start().trim_start_matches(marker);
        let width = opening.trim_start().len() - info.len();
        let info = Span::new(
            span.start + opening.len() - info.len(),
            span.start + opening.len(),
        );
        let last = text.trim_end().rsplit_once('\n').filter(|(_, last)| {
            let last = last.trim_start_matches([' ', '\t', '>']);
            last.len() >= width && last.chars().all(|c| c == marker)
        });
        let content_start = span.end.min(info.end + 1);
        let content_end = last
            .map_or(span.end, |(before, _)| span.start + before.len())
            .max(content_start);
        let indent = source.text()[..span.start]
            .bytes()
            .rev()
            .take_while(|&byte| byte != b'\n')
            .count();
        let content = Span::new(content_start, content_end);
        self.fences.push(Fence {
            span,
            info,
            content,
            indent,
            width,
            closed: last.is_some(),
            quoted,
        });
    }
}

/// The position of the item that holds `offset`, among items that are in order and do not overlap.
pub(crate) fn holding<T>(items: &[T], offset: usize, span: impl Fn(&T) -> Span) -> Option<usize> {
    let index = items.partition_point(|item| span(item).end <= offset);
    items
        .get(index)
        .filter(|item| span(item).contains(offset))
        .map(|_| index)
}

/// The items that start inside `range`.
pub(crate) fn within<T>(items: &[T], range: Span, span: impl Fn(&T) -> Span) -> &[T] {
    let from = &items[items.partition_point(|item| span(item).start < range.start)..];
    &from[..from.partition_point(|item| span(item).start < range.end)]
}

pub(super) fn plain_title(line: &str) -> String {
    line.replace("**", "")
        .trim()
        .trim_end_matches([':', '：'])
        .trim_end()
        .to_owned()
}
