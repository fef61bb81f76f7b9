//! Tells the tests inside a Rust source file from the code around them.
//!
//! It works on token trees, so a file with a mistake inside some function can still be taken apart.

use std::{collections::BTreeMap, ops::Range};

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

/// Modules nest no deeper than this in real code.
const MAX_DEPTH: usize = 32;

/// A source file, with the places of its tests.
#[derive(Default)]
pub(super) struct RustFile<'a> {
    text: &'a str,
    tests: Vec<TestItem>,
    /// Where the body of each module, `impl` and trait ends, by its path.
    ends: BTreeMap<String, usize>,
    /// The documentation of each item, by its path.
    docs: BTreeMap<String, Range<usize>>,
    /// The modules that it declares with `mod name;`, and whether each is only for tests.
    pub modules: BTreeMap<String, bool>,
    imports: Vec<Range<usize>>,
}

struct TestItem {
    /// The path of what holds it.
    parent: String,
    range: Range<usize>,
    /// Its tokens, without comments and layout.
    tokens: String,
}

impl<'a> RustFile<'a> {
    /// A file whose brackets or quotes don't match has no tests that we can see.
    pub fn parse(text: &'a str) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let mut file = Self {
            text,
            ..Self::default()
        };
        file.ends.insert(String::new(), text.len());
        if let Ok(tokens) = text.parse() {
            file.read_items(tokens, "", 0);
        }
        // The lexer keeps each text for as long as its spans may be used.
        proc_macro2::extra::invalidate_current_thread_spans();
        file
    }

    /// Equal for two files whose tests differ only in comments and layout.
    pub fn test_tokens(&self) -> Vec<&str> {
        self.tests.iter().map(|test| test.tokens.as_str()).collect()
    }

    /// The items that both files have, and whose documentation has other examples in each.
    pub fn differing_examples<'s>(&'s self, other: &'s Self) -> impl Iterator<Item = &'s String> {
        self.docs.keys().filter(|path| {
            other.docs.contains_key(*path) && self.examples(path) != other.examples(path)
        })
    }

    /// The lines of code in an item's documentation.
    pub fn examples(&self, path: &str) -> Vec<&str> {
        let docs = self.docs.get(path).map_or("", |it| &self.text[it.clone()]);
        let blocks = docs.split("```").skip(1).step_by(2);
        blocks.flat_map(str::lines).map(str::trim).collect()
    }

    /// This file's code with the other's tests and examples in place of its own.
    pub fn with_tests_of(&self, other: &Self) -> String {
        let mut edits = Vec::new();
        if self.test_tokens() != other.test_tokens() {
            edits.extend(
                self.tests
                    .iter()
                    .map(|test| (test.range.clone(), String::new())),
            );
            for test in &other.tests {
                // Tests whose module is gone go to the end of the file, where they pass or fail on their merits.
                let end = *self.ends.get(&test.parent).unwrap_or(&self.text.len());
                edits.push((end..end, format!("\n{}\n", &other.text[test.range.clone()])));
            }
        }
        for path in self.differing_examples(other) {
            let docs = &other.text[other.docs[path].clone()];
            edits.push((self.docs[path].clone(), format!("{docs}\n")));
        }
        edits.sort_by_key(|(range, _)| range.start);
        let mut text = String::new();
        let mut done = 0;
        for (range, new) in edits {
            text += &self.text[done..range.start.max(done)];
            text += &new;
            done = range.end.max(done);
        }
        text + &self.text[done..]
    }

    /// Its tests and examples as they are written.
    pub fn test_text(&self) -> String {
        let examples = self.docs.keys().flat_map(|path| self.examples(path));
        let tests = self.tests.iter().map(|test| &self.text[test.range.clone()]);
        examples
            .chain(tests)
            .flat_map(|part| [part, "\n"])
            .collect()
    }

    /// Its tests and imports, without its code.
    pub fn tests_alone(&self) -> String {
        let tests = self.tests.iter().map(|test| &test.range);
        let parts = self.imports.iter().chain(tests);
        parts
            .flat_map(|range| [&self.text[range.clone()], "\n"])
            .collect()
    }

    fn read_items(&mut self, tokens: TokenStream, parent: &str, depth: usize) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let (inner, mut rest) = split_attributes(&tokens, 3);
        if attributes(inner).any(is_for_tests) {
            return self.add_test(parent, &tokens);
        }
        if let Some(docs) = documentation(inner, 3) {
            self.docs.insert(format!("{parent}/!"), docs);
        }
        while !rest.is_empty() {
            let (outer, after) = split_attributes(rest, 2);
            let (item, next) = rest.split_at(outer.len() + item_length(after));
            self.read_item(item, outer.len(), parent, depth);
            rest = next;
        }
    }

    fn read_item(&mut self, item: &[TokenTree], body_at: usize, parent: &str, depth: usize) {
        let (outer, body) = item.split_at(body_at);
        let words = heading(body);
        let is_test = attributes(outer).any(is_for_tests);
        if let ([keyword, name], true) = (&words[..], body.last().is_some_and(|end| is(end, ';')))
            && keyword == "mod"
        {
            self.modules.insert(name.clone(), is_test);
        }
        if is_test {
            return self.add_test(parent, item);
        }
        let keyword = words.first().map_or("", String::as_str);
        if keyword == "use" && depth == 0 {
            self.imports.push(range(item));
        }
        let mut path = format!("{parent}/{}", words.join(" "));
        let is_container = matches!(keyword, "mod" | "impl" | "trait");
        // A type may have several `impl` blocks, whose items are told apart by their own names.
        while !is_container && self.docs.contains_key(&path) {
            path.push('\'');
        }
        let start = range(item).start;
        self.docs.insert(
            path.clone(),
            documentation(outer, 2).unwrap_or(start..start),
        );
        if let Some(TokenTree::Group(block)) = body.last()
            && is_container
            && depth < MAX_DEPTH
        {
            self.ends
                .insert(path.clone(), block.span_close().byte_range().start);
            self.read_items(block.stream(), &path, depth + 1);
        }
    }

    fn add_test(&mut self, parent: &str, item: &[TokenTree]) {
        self.tests.push(TestItem {
            parent: parent.into(),
            range: range(item),
            tokens: flatten(item.to_vec()),
        });
    }
}

fn is(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign)
}

fn range(tokens: &[TokenTree]) -> Range<usize> {
    let span = |token: Option<&TokenTree>| token.map_or(0..0, |it| it.span().byte_range());
    span(tokens.first()).start..span(tokens.last()).end
}

/// The leading attributes, and what follows. An outer one is two tokens long, and an inner one three.
fn split_attributes(tokens: &[TokenTree], length: usize) -> (&[TokenTree], &[TokenTree]) {
    let is_attribute = |tokens: &&[TokenTree]| match tokens {
        [hash, TokenTree::Group(_)] => is(hash, '#'),
        [hash, bang, TokenTree::Group(_)] => is(hash, '#') && is(bang, '!'),
        _ => false,
    };
    let count = tokens.chunks_exact(length).take_while(is_attribute).count();
    tokens.split_at(count * length)
}

fn attributes(tokens: &[TokenTree]) -> impl Iterator<Item = &Group> {
    tokens.iter().filter_map(|token| match token {
        TokenTree::Group(group) => Some(group),
        _ => None,
    })
}

/// From the first doc comment among these attributes to the last.
fn documentation(tokens: &[TokenTree], length: usize) -> Option<Range<usize>> {
    let is_doc = |attribute: &&[TokenTree]| {
        let first = attributes(attribute).find_map(|group| group.stream().into_iter().next());
        matches!(first, Some(TokenTree::Ident(name)) if name == "doc")
    };
    let docs = tokens.chunks_exact(length).filter(is_doc).map(range);
    docs.reduce(|first, last| first.start..last.end)
}

/// `#[test]`, a framework's own such as `#[tokio::test]`, or a `cfg` that only holds in tests.
fn is_for_tests(attribute: &Group) -> bool {
    let tokens = flatten(attribute.stream().into_iter().collect());
    let (path, arguments) = tokens.split_once('(').unwrap_or((&tokens, ""));
    match path.split_whitespace().last() {
        Some("test" | "rstest" | "test_case" | "quickcheck" | "proptest") => true,
        Some("cfg") => {
            let mut depth = 0;
            let all = arguments.trim_start().strip_prefix("all (");
            all.unwrap_or(arguments).split_whitespace().any(|word| {
                depth += i32::from(word == "(") - i32::from(word == ")");
                word == "test" && depth == 0
            })
        }
        _ => false,
    }
}

/// The tokens with a space after each. It doesn't recurse, so any nesting will do.
fn flatten(tokens: Vec<TokenTree>) -> String {
    let mut text = String::new();
    let mut open = vec![TokenStream::from_iter(tokens).into_iter()];
    while let Some(innermost) = open.last_mut() {
        match innermost.next() {
            Some(TokenTree::Group(group)) => {
                text += "( ";
                open.push(group.stream().into_iter());
            }
            Some(token) => text += &format!("{token} "),
            None => {
                open.pop();
                text += if open.is_empty() { "" } else { ") " };
            }
        }
    }
    text
}

/// How many of these tokens make one item.
fn item_length(tokens: &[TokenTree]) -> usize {
    let words = heading(tokens);
    let keyword = words.first().map_or("", String::as_str);
    let ends_with_block = !matches!(keyword, "use" | "const" | "static" | "type");
    let is_end = |token: &TokenTree| match token {
        TokenTree::Group(group) => ends_with_block && group.delimiter() == Delimiter::Brace,
        _ => is(token, ';'),
    };
    tokens
        .iter()
        .position(is_end)
        .map_or(tokens.len(), |at| at + 1)
}

/// An item's keyword and name, or for an `impl` the names before its body.
fn heading(tokens: &[TokenTree]) -> Vec<String> {
    let is_inside = |token: &&TokenTree| match token {
        TokenTree::Group(group) => group.delimiter() != Delimiter::Brace,
        token => !is(token, ';') && !is(token, '='),
    };
    let names = tokens
        .iter()
        .take_while(is_inside)
        .filter_map(|token| match token {
            TokenTree::Ident(name) => Some(name.to_string()),
            _ => None,
        });
    let is_modifier = |word: &String| matches!(&**word, "pub" | "unsafe" | "async" | "extern");
    let mut words: Vec<_> = names.filter(|word| !is_modifier(word)).collect();
    if words.starts_with(&["const".into(), "fn".into()]) {
        words.remove(0);
    }
    if words.first().is_some_and(|keyword| keyword != "impl") {
        words.truncate(2);
    }
    words
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const OLD: &str = r##"//! Sums.
const BRACE: &str = r#"} #[test] "#;

/// ```
/// assert_eq!(one(), 1);
/// ```
pub fn one() -> u8 { 1 }

#[cfg(any(test, feature = "x"))]
fn shared() {}

mod inner {
    pub fn two() -> u8 { 2 }
    #[tokio::test]
    async fn it_is_two() { assert_eq!(two(), 2); }
}

#[cfg(all(unix, not(miri), test))] mod tests { #[test] fn it_is_one() { assert_eq!(super::one(), 1); } }
fn last() {}
"##;

    fn graft(source: &str, tests: &str) -> String {
        RustFile::parse(source).with_tests_of(&RustFile::parse(tests))
    }

    #[test]
    fn old_tests_and_examples_go_onto_new_code() {
        let new = OLD.replace(", 1)", ", 11)").replace("{ 1 }", "{ 11 }");
        let new = new.replace(", 2)", ", 22)").replace("shared", "common");
        let text = graft(&new, OLD);
        for kept in [
            "{ 11 }",
            "fn common",
            "fn last",
            "/// assert_eq!(one(), 1);",
        ] {
            assert!(text.contains(kept), "{kept} in {text}");
        }
        assert!(!text.contains(", 11)"), "{text}");
        let grafted = RustFile::parse(&text);
        assert_eq!(grafted.test_tokens(), RustFile::parse(OLD).test_tokens());
        assert_eq!(grafted.tests[0].parent, "/mod inner");
        assert_eq!(grafted.tests.len(), 2);
    }

    #[test]
    fn layout_and_comments_are_no_change() {
        let spaced = OLD.replace("#[test] fn", "#[test] // one\n fn");
        assert_eq!(graft(OLD, &spaced), OLD);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_two_texts_can_be_grafted(a in 0..OLD.len(), b in 0..OLD.len(), noise in "[#\\[\\]{};!a-z /é\n]{0,12}") {
            let damaged = format!("{}{noise}{}", &OLD[..a.min(b)], &OLD[a.max(b)..]);
            graft(OLD, &damaged);
            graft(&damaged, OLD);
            prop_assert_eq!(graft(&damaged, &damaged), damaged);
        }
    }
}
