//! Walks bash's grammar to list every simple command, and the folders that it might run in.

use std::path::Path;

use brush_parser::ast::{
    self, CommandPrefixOrSuffixItem as Item, CompoundCommand as Compound,
    IoFileRedirectKind as Kind,
};

use super::{
    Clarity, Dirs, Script, Simple, Use, Word,
    expansion::{MAX_EXPANDED, without_braces},
    lexeme::{self, Lexeme, is_keyword, spellings, term_of},
    lexer::lex,
    wrappers::Inner,
};
use crate::base::path::normalize;

const MAX_BYTES: usize = 256 * 1024;
const MAX_LEXEMES: usize = 20_000;
/// The grammar recurses on compound commands, and reads the inside of a `case` twice.
const MAX_COMPOUNDS: usize = 48;
const MAX_CASES: usize = 6;
/// How many wrappers and substitutions may lie around a command.
const MAX_DEPTH: usize = 24;
const MAX_DIRS: usize = 8;

pub fn parse(text: &str, cwd: &Path, home: &Path) -> Script {
    let start = vec![Some(cwd.to_owned())];
    let walker = || Walker {
        script: Script::default(),
        home,
        dirs: start.clone(),
        fuel: 8 * MAX_BYTES,
        at: At::default(),
    };
    let mut exact = walker();
    if exact.code(text).is_some() {
        return exact.script;
    }
    let mut guess = walker();
    guess.guess(text);
    guess.script
}

struct Walker<'a> {
    script: Script,
    home: &'a Path,
    dirs: Dirs,
    /// How many more bytes may be read or copied. Wrappers have the same text read again.
    fuel: usize,
    at: At,
}

/// What a command inherits from those around it.
#[derive(Clone, Copy, Default)]
struct At {
    depth: usize,
    compounds: usize,
    inner: bool,
    fed_by_download: bool,
    after: Option<usize>,
}

impl Walker<'_> {
    /// Takes every piece between two operators for a command.
    fn guess(&mut self, text: &str) {
        self.script.clarity = Clarity::Unparsed;
        for piece in text
            .split([';', '&', '|', '(', ')', '`', '\n'])
            .take(MAX_LEXEMES)
        {
            let piece = piece.replace(['\'', '"', '\\'], "");
            let words = piece.split_whitespace().take(256).map(Word::literal);
            let words = words
                .skip_while(|word| word.assigned().is_some() || is_keyword(&word.text))
                .collect();
            self.fuel = self.fuel.max(piece.len());
            self.at = At {
                inner: true,
                ..At::default()
            };
            self.push(Simple::new(words));
        }
    }

    fn code(&mut self, text: &str) -> Option<()> {
        self.fuel = self
            .fuel
            .checked_sub(text.len())
            .filter(|_| text.len() <= MAX_BYTES)?;
        self.program(&lex(text)?)
    }

    fn program(&mut self, lexemes: &[Lexeme]) -> Option<()> {
        let outer = self.at;
        let count = |wanted: &[&str]| {
            spellings(lexemes)
                .filter(|spelling| wanted.contains(spelling))
                .count()
        };
        self.at.depth += 1;
        self.at.compounds += count(&["(", "{", "if", "for", "while", "until", "case", "coproc"]);
        let bounded = lexemes.len() <= MAX_LEXEMES
            && self.at.depth <= MAX_DEPTH
            && self.at.compounds <= MAX_COMPOUNDS
            && count(&["case"]) <= MAX_CASES;
        let program = bounded.then(|| lexeme::parse(lexemes))??;
        self.lists(&program.complete_commands, lexemes)?;
        self.at = outer;
        Some(())
    }

    fn lists<'a>(
        &mut self,
        lists: impl IntoIterator<Item = &'a ast::CompoundList>,
        lexemes: &[Lexeme],
    ) -> Option<()> {
        lists.into_iter().try_for_each(|it| self.list(it, lexemes))
    }

    fn list(&mut self, list: &ast::CompoundList, lexemes: &[Lexeme]) -> Option<()> {
        for ast::CompoundListItem(chain, _) in &list.0 {
            // After `cd x &&` the folder is x. After `;` or `||` the `cd` may have failed.
            let mut possible = self.dirs.clone();
            let after = self.at.after;
            let rest = chain.additional.iter().map(|link| match link {
                ast::AndOr::And(pipeline) => (true, pipeline),
                ast::AndOr::Or(pipeline) => (false, pipeline),
            });
            for (certain, pipeline) in [(true, &chain.first)].into_iter().chain(rest) {
                if !certain {
                    self.dirs = possible.clone();
                    self.at.after = after;
                }
                let before = self.dirs.clone();
                self.pipeline(pipeline, lexemes)?;
                if !certain || pipeline.bang || pipeline.seq.len() > 1 {
                    merge(&mut self.dirs, &before);
                } else if let [ast::Command::Simple(_)] = pipeline.seq[..] {
                    let mut commands = self.script.commands.iter();
                    self.at.after = commands.rposition(|it| it.inner == self.at.inner);
                }
                merge(&mut possible, &self.dirs);
            }
            self.at.after = after;
            self.dirs = possible;
        }
        Some(())
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline, lexemes: &[Lexeme]) -> Option<()> {
        let outer = self.at;
        let before = self.dirs.clone();
        for command in &pipeline.seq {
            let first = self.script.commands.len();
            self.dirs.clone_from(&before);
            self.command(command, lexemes)?;
            self.at.fed_by_download |= self.downloads_since(first);
        }
        self.at = outer;
        Some(())
    }

    fn downloads_since(&self, first: usize) -> bool {
        self.script.commands[first..]
            .iter()
            .any(|command| matches!(command.program(), Some("curl" | "wget")))
    }

    fn command(&mut self, command: &ast::Command, lexemes: &[Lexeme]) -> Option<()> {
        let (compound, redirections) = match command {
            ast::Command::Simple(simple) => return self.simple(simple, lexemes),
            ast::Command::Compound(compound, redirections) => (compound, redirections),
            ast::Command::Function(function) => {
                self.evaluates();
                (&function.body.0, &function.body.1)
            }
            ast::Command::ExtendedTest(..) => return None,
        };
        if let Some(redirections) = redirections {
            let mut simple = Simple::default();
            for redirection in &redirections.0 {
                self.redirection(redirection, &mut simple, lexemes)?;
            }
            self.push(simple)?;
        }
        self.compound(compound, lexemes)
    }

    fn compound(&mut self, compound: &Compound, lexemes: &[Lexeme]) -> Option<()> {
        let before = self.dirs.clone();
        match compound {
            Compound::BraceGroup(group) => self.list(&group.list, lexemes),
            Compound::Subshell(subshell) => self
                .list(&subshell.list, lexemes)
                .map(|()| self.dirs = before),
            Compound::ForClause(clause) => {
                let mut values = Vec::new();
                for value in clause.values.iter().flatten() {
                    values.push(self.word(value, lexemes)?);
                }
                let assignment = Word::literal(&format!("{}=", clause.variable_name));
                self.push(Simple {
                    assignments: vec![assignment],
                    ..Simple::default()
                })?;
                let first = self.script.commands.len();
                self.repeated(&[&clause.body.list], lexemes)?;
                self.unroll(
                    first,
                    &clause.variable_name,
                    without_braces(&values).unwrap_or(values),
                );
                Some(())
            }
            Compound::WhileClause(clause) | Compound::UntilClause(clause) => {
                self.repeated(&[&clause.0, &clause.1.list], lexemes)
            }
            Compound::CaseClause(clause) => {
                self.word(&clause.value, lexemes)?;
                for case in &clause.cases {
                    for pattern in &case.patterns {
                        self.word(pattern, lexemes)?;
                    }
                    self.lists(&case.cmd, lexemes)?;
                }
                Some(())
            }
            Compound::IfClause(clause) => {
                self.lists([&clause.condition, &clause.then], lexemes)?;
                for other in clause.elses.iter().flatten() {
                    self.lists(other.condition.iter().chain([&other.body]), lexemes)?;
                }
                Some(())
            }
            Compound::Coprocess(coprocess) => {
                self.evaluates();
                self.command(&coprocess.body, lexemes)
            }
            Compound::Arithmetic(_) | Compound::ArithmeticForClause(_) => None,
        }
    }

    /// A loop that changes folder could be anywhere on its second round.
    fn repeated(&mut self, lists: &[&ast::CompoundList], lexemes: &[Lexeme]) -> Option<()> {
        let first = self.script.commands.len();
        let before = self.dirs.clone();
        self.lists(lists.iter().copied(), lexemes)?;
        if self.dirs != before {
            merge(&mut self.dirs, &[None]);
            self.script.commands[first..]
                .iter_mut()
                .for_each(|command| merge(&mut command.dirs, &[None]));
        }
        Some(())
    }

    /// The loop's body is the commands from `first` on.
    fn unroll(&mut self, first: usize, variable: &str, values: Vec<Word>) {
        let Script {
            commands, unrolled, ..
        } = &mut self.script;
        // Which values it skips can't be told.
        if commands[first..]
            .iter()
            .any(|it| it.program() == Some("continue"))
        {
            return;
        }
        let rounds = values.iter().take(MAX_EXPANDED).flat_map(|value| {
            let body = commands[first..].iter();
            body.filter_map(move |command| command.with_value(variable, value))
        });
        unrolled.extend(rounds.take(MAX_EXPANDED - unrolled.len()));
    }

    fn simple(&mut self, command: &ast::SimpleCommand, lexemes: &[Lexeme]) -> Option<()> {
        let first = self.script.commands.len();
        let mut simple = Simple::default();
        for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
            self.item(item, &mut simple, lexemes)?;
        }
        simple.assignments = std::mem::take(&mut simple.words);
        if let Some(name) = &command.word_or_name {
            simple.words.push(self.word(name, lexemes)?);
        }
        for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut simple, lexemes)?;
        }
        let outer = self.at;
        self.at.fed_by_download |= self.downloads_since(first);
        self.push(simple)?;
        self.at = outer;
        Some(())
    }

    fn item(&mut self, item: &Item, simple: &mut Simple, lexemes: &[Lexeme]) -> Option<()> {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => {
                self.word(word, lexemes).map(|word| simple.words.push(word))
            }
            Item::IoRedirect(redirection) => self.redirection(redirection, simple, lexemes),
            Item::ProcessSubstitution(..) => None,
        }
    }

    fn redirection(
        &mut self,
        redirection: &ast::IoRedirect,
        simple: &mut Simple,
        lexemes: &[Lexeme],
    ) -> Option<()> {
        use ast::{IoFileRedirectTarget as Target, IoRedirect as Redirect};
        let (purpose, word) = match redirection {
            Redirect::File(_, _, Target::Fd(_)) => return Some(()),
            Redirect::File(_, kind, Target::Filename(word) | Target::Duplicate(word)) => {
                let word = self.word(word, lexemes)?;
                let descriptor = word
                    .text
                    .bytes()
                    .all(|byte| byte.is_ascii_digit() || byte == b'-');
                match kind {
                    Kind::DuplicateInput | Kind::DuplicateOutput if descriptor => return Some(()),
                    Kind::Read | Kind::DuplicateInput => (Use::Read, word),
                    _ => (Use::Write, word),
                }
            }
            Redirect::OutputAndError(word, _) => (Use::Write, self.word(word, lexemes)?),
            Redirect::HereString(_, word) => {
                return self
                    .word(word, lexemes)
                    .map(|word| simple.input = Some(word));
            }
            Redirect::File(_, _, Target::ProcessSubstitution(..)) | Redirect::HereDocument(..) => {
                return None;
            }
        };
        simple.redirections.push((purpose, word));
        Some(())
    }

    /// Finds the lexer's word again by its position, and walks its substitutions.
    fn word(&mut self, word: &ast::Word, lexemes: &[Lexeme]) -> Option<Word> {
        let term = term_of(word, lexemes)?;
        if term.evaluates {
            self.evaluates();
        }
        for substitution in &term.substitutions {
            let before = self.dirs.clone();
            self.program(substitution)?;
            self.dirs = before;
        }
        Some(term.word.clone())
    }

    fn evaluates(&mut self) {
        if !self.at.inner {
            self.script.clarity = self.script.clarity.max(Clarity::Evaluates);
        }
    }

    /// Records a command, then those that it starts.
    fn push(&mut self, mut simple: Simple) -> Option<()> {
        simple.dirs = self.dirs.clone();
        simple.inner = self.at.inner;
        simple.after = self.at.after;
        simple.fed_by_download = self.at.fed_by_download;
        let targets = simple.redirections.iter().map(|(_, target)| target);
        let size = simple
            .words
            .iter()
            .chain(&simple.input)
            .chain(targets)
            .map(cost)
            .sum();
        let started = simple.started();
        let moved = self.destination(&simple);
        self.script.commands.push(simple);
        self.fuel = self.fuel.checked_sub(size)?;

        let outer = self.at;
        let before = self.dirs.clone();
        for inner in started {
            self.at = At {
                depth: outer.depth + 1,
                inner: true,
                ..outer
            };
            (self.at.depth <= MAX_DEPTH).then_some(())?;
            match inner {
                Inner::Command(command) => self.push(command)?,
                Inner::Code(code) => self.code(&code)?,
            }
        }
        self.at = outer;
        merge(&mut self.dirs, &before);
        if let Some(moved) = moved {
            self.dirs = moved;
        }
        Some(())
    }

    fn destination(&self, simple: &Simple) -> Option<Dirs> {
        let to = |word: &Word, dir: Option<&Path>| {
            word.path(dir, self.home)
                .filter(|_| !word.glob)
                .map(|path| normalize(&path))
        };
        let program = simple.words.first()?.text.as_str();
        Some(match (program, simple.arguments()) {
            ("cd", []) => vec![Some(self.home.to_owned())],
            ("cd" | "pushd", [word]) if !word.text.starts_with(['-', '+']) => {
                self.dirs.iter().map(|it| to(word, it.as_deref())).collect()
            }
            ("cd" | "pushd" | "popd", _) => vec![None],
            _ => return None,
        })
    }
}

/// Judging a glob means reading folders, so a script may hold only a few hundred.
fn cost(word: &Word) -> usize {
    word.text.len() + if word.glob { 8192 } else { 1 }
}

fn merge(dirs: &mut Dirs, more: &[Option<std::path::PathBuf>]) {
    for dir in more {
        let dir = if dirs.len() < MAX_DIRS || dirs.contains(dir) {
            dir
        } else {
            &None
        };
        if !dirs.contains(dir) {
            dirs.push(dir.clone());
        }
    }
}
