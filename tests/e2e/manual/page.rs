//! A page of the manual, parsed.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

pub struct Page {
    pub path: PathBuf,
    pub fences: Vec<Fence>,
    pub links: Vec<String>,
}

pub struct Fence {
    pub language: String,
    pub text: String,
    /// The heading above it.
    pub section: String,
    /// The path, if the paragraph above ends with one and a colon, as in "Save this as `a.md`:".
    pub file: Option<String>,
}

impl Page {
    /// `path` may be relative to the repository.
    pub fn read(path: impl AsRef<Path>) -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
        let markdown = fs::read_to_string(&path).unwrap();
        let events: Vec<_> = Parser::new(&markdown).collect();
        let mut page = Self {
            path,
            fences: Vec::new(),
            links: Vec::new(),
        };
        let mut section = String::new();
        for (index, event) in events.iter().enumerate() {
            let (before, after) = (&events[..index], &events[index + 1..]);
            match event {
                Event::Start(Tag::Heading { .. }) => section = leading_text(after),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    page.fences.push(Fence {
                        language: language.to_string(),
                        text: leading_text(after),
                        section: section.clone(),
                        file: announced_file(before),
                    });
                }
                _ => {}
            }
        }
        page
    }

    /// The page with only the fences of some sections.
    pub fn sections(mut self, keep: impl Fn(&str) -> bool) -> Self {
        self.fences.retain(|fence| keep(&fence.section));
        self
    }
}

fn leading_text(events: &[Event]) -> String {
    let texts = events.iter().map_while(|event| match event {
        Event::Text(text) => Some(text.as_ref()),
        _ => None,
    });
    texts.collect()
}

fn announced_file(events: &[Event]) -> Option<String> {
    match events {
        [
            ..,
            Event::Code(path),
            Event::Text(colon),
            Event::End(TagEnd::Paragraph),
        ] if colon.as_ref() == ":" => Some(path.to_string()),
        _ => None,
    }
}
