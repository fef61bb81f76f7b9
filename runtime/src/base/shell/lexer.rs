//! Cuts a command into words and operators, in one pass, with bash's quoting rules.
//!
//! brush-parser supplies the grammar, but its own word reader takes exponential time on some input, panics on
//! other input, and ends some quotes where bash doesn't. Whatever is doubtful here gives `None`.

use super::{
    lexeme::{Lexeme, Term},
    word::{Word, is_name},
};

/// How deep substitutions and expansions may nest.
const MAX_DEPTH: usize = 12;

/// Longest first.
const OPERATORS: [&str; 24] = [
    ";;&", "<<<", "<<-", "&>>", "&&", "||", ";;", ";&", "|&", "&>", "<<", ">>", "<&", ">&", "<>",
    ">|", "&", "|", ";", "(", ")", "<", ">", "\n",
];

/// What a process substitution turns into.
pub const PIPE: &str = "/dev/fd/63";

struct HereDocument {
    /// Which lexeme gets the body.
    slot: usize,
    tag: Word,
    strip_tabs: bool,
}

pub fn lex(text: &str) -> Option<Vec<Lexeme>> {
    (!text.contains('\0')).then_some(())?;
    Lexer {
        rest: text,
        depth: 0,
    }
    .list(false)
}

struct Lexer<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Lexer<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self
            .rest
            .split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn since(&self, start: &'a str) -> &'a str {
        &start[..start.len() - self.rest.len()]
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.take_while(|c| c != '\n');
        }
    }

    fn deeper<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        (self.depth < MAX_DEPTH).then_some(())?;
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn at_process_substitution(&self) -> bool {
        self.rest.starts_with("<(") || self.rest.starts_with(">(")
    }

    fn operator(&mut self) -> Option<&'static str> {
        (!self.at_process_substitution()).then_some(())?;
        OPERATORS.into_iter().find(|operator| self.eat(operator))
    }

    /// Reads to the end, or if `nested` to the `)` that closes a substitution.
    /// A here-document comes out as a here-string, and descriptor numbers are left out.
    fn list(&mut self, nested: bool) -> Option<Vec<Lexeme>> {
        let mut lexemes = Vec::new();
        let mut documents = Vec::new();
        let mut parentheses = 0usize;
        let mut at_command = true;
        loop {
            self.skip_blanks();
            if self.rest.is_empty() {
                return (!nested && documents.is_empty()).then_some(lexemes);
            }
            if self.eat("((") {
                let mut term = Term::literal(":");
                term.is_arithmetic = true;
                self.arithmetic(&mut term)?;
                // `for ((…))` becomes `for _ in WORD`, which has the same parts.
                let looping =
                    matches!(lexemes.last(), Some(Lexeme::Word(last)) if last.word.raw == "for");
                if looping {
                    lexemes.extend(["_", "in"].map(|text| Lexeme::Word(Term::literal(text))));
                }
                lexemes.push(Lexeme::Word(term));
                at_command = false;
            } else if let Some(operator) = self.operator() {
                at_command = !operator.contains(['<', '>']);
                match operator {
                    "(" | "<<" if self.rest.starts_with("\\\n") => return None,
                    "(" => parentheses += 1,
                    ")" if nested && parentheses == 0 => {
                        return documents.is_empty().then_some(lexemes);
                    }
                    ")" => parentheses = parentheses.saturating_sub(1),
                    "<<" | "<<-" => {
                        self.skip_blanks();
                        let tag = Some(self.term()?.word)
                            .filter(|tag| !tag.raw.contains(['$', '`', '\n']))?;
                        documents.push(HereDocument {
                            slot: lexemes.len() + 1,
                            tag,
                            strip_tabs: operator == "<<-",
                        });
                        lexemes.extend([Lexeme::Operator("<<<"), Lexeme::Word(Term::default())]);
                        continue;
                    }
                    "\n" => {
                        for document in documents.drain(..) {
                            lexemes[document.slot] = Lexeme::Word(self.body(&document, nested)?);
                        }
                    }
                    _ => {}
                }
                lexemes.push(Lexeme::Operator(operator));
            } else {
                let term = self.term()?;
                let raw = term.word.raw.as_str();
                if self.rest.starts_with(['<', '>']) {
                    if raw.bytes().all(|byte| byte.is_ascii_digit()) {
                        continue;
                    }
                    // `{name}>file` sets a variable.
                    (!raw.starts_with('{')).then_some(())?;
                }
                let test = at_command && raw == "[[";
                at_command &= matches!(
                    raw,
                    "if" | "then" | "elif" | "else" | "while" | "until" | "do" | "!" | "{"
                );
                lexemes.push(Lexeme::Word(term));
                if test {
                    self.test(&mut lexemes)?;
                }
            }
        }
    }

    /// The inside of `[[ … ]]`, where operators are only words.
    fn test(&mut self, lexemes: &mut Vec<Lexeme>) -> Option<()> {
        let mut parentheses = 0usize;
        loop {
            self.skip_blanks();
            let mut term = match self.operator() {
                Some(operator @ ("&&" | "||" | "|" | "<" | ">" | "(" | ")")) => {
                    parentheses = (parentheses + usize::from(operator == "("))
                        .checked_sub((operator == ")").into())?;
                    Term::literal(operator)
                }
                Some(_) => return None,
                None => self.term()?,
            };
            term.evaluates |= matches!(
                term.word.text.as_str(),
                "-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge" | "-v"
            );
            let last = term.word.raw == "]]";
            lexemes.push(Lexeme::Word(term));
            if last {
                return Some(());
            }
        }
    }

    fn body(&mut self, document: &HereDocument, nested: bool) -> Option<Term> {
        let expands = document.tag.raw == document.tag.text;
        let mut body = String::new();
        loop {
            (!self.rest.is_empty()).then_some(())?;
            let mut line = String::new();
            loop {
                let part = self.take_while(|c| c != '\n');
                line.push_str(part);
                let continued =
                    expands && (part.len() - part.trim_end_matches('\\').len()) % 2 == 1;
                if !(self.eat("\n") && continued) {
                    break;
                }
                line.pop();
            }
            let line = if document.strip_tabs {
                line.trim_start_matches('\t')
            } else {
                &line
            };
            match line.strip_prefix(&document.tag.text) {
                Some("") => break,
                // Some versions of bash end the document, and the substitution, at `EOF)`.
                Some(after) if nested && after.contains(')') => return None,
                _ => body.extend([line, "\n"]),
            }
        }
        let mut term = Term::default();
        if expands {
            Lexer {
                rest: &body,
                depth: self.depth,
            }
            .quoted(&mut term, None)?;
        } else {
            term.word.text = body;
        }
        Some(term)
    }

    /// One word, never empty.
    fn term(&mut self) -> Option<Term> {
        let start = self.rest;
        let mut term = Term::default();
        let mut bracket = false;
        let mut brace = None;
        let mut alternatives = false;
        loop {
            if self.at_process_substitution() {
                self.rest = &self.rest[2..];
                term.substitutions
                    .push(self.deeper(|lexer| lexer.list(true))?);
                term.word.text.push_str(PIPE);
                continue;
            }
            let written = self.since(start);
            if self.rest.starts_with('(')
                && written
                    .strip_suffix('=')
                    .is_some_and(|name| is_name(name.trim_end_matches('+')))
            {
                self.deeper(|lexer| lexer.array(&mut term))?;
                break;
            }
            if self.rest.is_empty()
                || self
                    .rest
                    .starts_with([' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'])
            {
                break;
            }
            if self.eat("$'") {
                self.ansi_c(&mut term.word)?;
            } else if self.eat("\"") || self.eat("$\"") {
                self.quoted(&mut term, Some('"'))?;
            } else if self.rest.starts_with(['$', '`']) {
                self.expansion(&mut term, false)?;
            } else if self.eat("'") {
                term.word.text.push_str(self.take_while(|c| c != '\''));
                self.next()?;
            } else if self.eat("\\") {
                term.word
                    .text
                    .extend(Some(self.next()?).filter(|c| *c != '\n'));
            } else {
                let c = self.next()?;
                let word = &mut term.word;
                word.text.push(c);
                match (c, brace) {
                    ('*' | '?', _) => word.glob = true,
                    ('[', _) => bracket = true,
                    (']', _) => word.glob |= bracket,
                    ('{', None) => brace = Some(word.text.len() - 1),
                    (',', Some(_)) => alternatives = true,
                    ('.', Some(_)) => alternatives |= word.text.ends_with(".."),
                    ('}', Some(open)) if alternatives => {
                        word.holes
                            .truncate(word.holes.partition_point(|hole| hole.start < open));
                        word.holes.push(open..word.text.len());
                    }
                    _ => {}
                }
            }
        }
        term.word.raw = self.since(start).replace("\\\n", "");
        (!term.word.raw.is_empty()).then_some(term)
    }

    fn array(&mut self, term: &mut Term) -> Option<()> {
        let start = self.rest;
        self.next()?;
        loop {
            self.skip_blanks();
            if self.eat(")") {
                term.word.push_hole(self.since(start));
                return Some(());
            }
            if !self.eat("\n") {
                let element = self.term()?;
                term.evaluates |= element.evaluates || element.word.raw.starts_with('[');
                term.substitutions.extend(element.substitutions);
            }
        }
    }

    /// The inside of double quotes, or with no `end` the body of a here-document.
    fn quoted(&mut self, term: &mut Term, end: Option<char>) -> Option<()> {
        loop {
            if self.rest.starts_with(['$', '`']) {
                self.expansion(term, end.is_some())?;
                continue;
            }
            match self.next() {
                next if next == end => return Some(()),
                Some('\\') => match self.next()? {
                    '\n' => {}
                    c if matches!(c, '$' | '`' | '\\') || Some(c) == end => term.word.text.push(c),
                    c => term.word.text.extend(['\\', c]),
                },
                next => term.word.text.push(next?),
            }
        }
    }

    fn ansi_c(&mut self, word: &mut Word) -> Option<()> {
        loop {
            match self.next()? {
                '\'' => return Some(()),
                '\\' => match self.next()? {
                    'n' => word.text.push('\n'),
                    't' => word.text.push('\t'),
                    c @ ('\\' | '\'' | '"') => word.text.push(c),
                    c => word.push_hole(&format!("\\{c}")),
                },
                c => word.text.push(c),
            }
        }
    }

    /// Whatever starts at a `$` or a backtick.
    fn expansion(&mut self, term: &mut Term, in_quotes: bool) -> Option<()> {
        let start = self.rest;
        let mut inner = Term::default();
        if self.eat("$((") {
            self.deeper(|lexer| lexer.arithmetic(&mut inner))?;
        } else if self.eat("$(") {
            (!self.rest.starts_with("\\\n(")).then_some(())?;
            inner
                .substitutions
                .push(self.deeper(|lexer| lexer.list(true))?);
        } else if self.eat("${") {
            self.deeper(|lexer| lexer.parameter(&mut inner))?;
        } else if self.eat("`") {
            let code = self.backticks(in_quotes)?;
            inner.substitutions.push(
                Lexer {
                    rest: &code,
                    depth: self.depth,
                }
                .deeper(|lexer| lexer.list(false))?,
            );
        } else {
            self.next()?;
            (!self.rest.starts_with('[') && !self.rest.starts_with("\\\n")).then_some(())?;
            if self.variable().is_empty() {
                term.word.text.push('$');
                return Some(());
            }
        }
        term.word.push_hole(self.since(start));
        term.evaluates |= inner.evaluates;
        term.substitutions.append(&mut inner.substitutions);
        Some(())
    }

    fn variable(&mut self) -> &'a str {
        let start = self.rest;
        if self
            .take_while(|c| c.is_ascii_alphanumeric() || c == '_')
            .is_empty()
            && self.rest.starts_with(['@', '*', '#', '?', '-', '$', '!'])
        {
            self.next();
        }
        self.since(start)
    }

    fn backticks(&mut self, in_quotes: bool) -> Option<String> {
        let mut code = String::new();
        loop {
            match self.next()? {
                '`' => return Some(code),
                '\\' => match self.next()? {
                    '\n' => {}
                    c if matches!(c, '$' | '`' | '\\') || in_quotes && c == '"' => code.push(c),
                    c => code.extend(['\\', c]),
                },
                c => code.push(c),
            }
        }
    }

    /// The inside of `${…}`.
    fn parameter(&mut self, term: &mut Term) -> Option<()> {
        if !self.rest.starts_with("#}") {
            self.eat("#");
        }
        (!self.rest.starts_with("$(")
            && !self.rest.starts_with("${")
            && !self.variable().is_empty())
        .then_some(())?;
        let index = self
            .rest
            .strip_prefix('[')
            .map(|rest| rest.trim_start_matches(|c| matches!(c, '0'..='9' | '@' | '*')));
        self.rest = index
            .and_then(|rest| rest.strip_prefix(']'))
            .unwrap_or(self.rest);
        let inert = [
            "}", ":-", "-", ":+", "+", ":?", "?", "#", "%", "/", "^", ",",
        ]
        .iter()
        .any(|op| self.rest.starts_with(op))
            || self
                .rest
                .trim_start_matches(|c| matches!(c, '0'..='9' | ':'))
                .starts_with('}');
        term.evaluates |= !inert;
        loop {
            if self.rest.starts_with(['$', '`']) {
                self.expansion(term, false)?;
                continue;
            }
            (!self.at_process_substitution()).then_some(())?;
            match self.next()? {
                '}' => return Some(()),
                // What these mean depends on the quotes around the whole expansion.
                '\'' | '{' => return None,
                '"' => self.quoted(term, Some('"'))?,
                '\\' => drop(self.next()?),
                _ => {}
            }
        }
    }

    /// The inside of `((…))`.
    fn arithmetic(&mut self, term: &mut Term) -> Option<()> {
        let mut parentheses = 0usize;
        let mut inner = Term::default();
        loop {
            if self.rest.starts_with(['$', '`']) {
                term.evaluates = true;
                self.expansion(&mut inner, false)?;
                continue;
            }
            match self.next()? {
                '(' => parentheses += 1,
                ')' if parentheses > 0 => parentheses -= 1,
                ')' => {
                    term.substitutions.append(&mut inner.substitutions);
                    return self.eat(")").then_some(());
                }
                '\'' | '"' | '\\' | '#' => return None,
                c => term.evaluates |= c.is_alphabetic() || c == '_',
            }
        }
    }
}
