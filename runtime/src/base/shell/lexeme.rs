//! The tokens of a command, and how they are handed to brush-parser's grammar.

use std::sync::Arc;

use brush_parser::{ParserOptions, SourcePosition, SourceSpan, Token, ast};

use super::word::{Word, is_among, is_name};

/// A token of shell syntax.
#[derive(Debug)]
pub enum Lexeme {
    Operator(&'static str),
    Word(Term),
}

/// A word, with what runs when it is expanded.
#[derive(Debug, Default)]
pub struct Term {
    pub word: Word,
    pub substitutions: Vec<Vec<Lexeme>>,
    /// The shell evaluates a variable's value in it, as arithmetic or as a name, and that can run commands.
    pub evaluates: bool,
    /// It stands for a whole `(( ))` command.
    pub is_arithmetic: bool,
}

impl Term {
    pub fn literal(text: &str) -> Self {
        Self {
            word: Word::literal(text),
            ..Self::default()
        }
    }
}

/// The syntax tree. Its words are only placeholders, which [`term_of`] looks up.
pub fn parse(lexemes: &[Lexeme]) -> Option<ast::Program> {
    brush_parser::parse_tokens(&tokens(lexemes), &ParserOptions::default()).ok()
}

/// The term that a word of the tree stands for.
pub fn term_of<'a>(word: &ast::Word, lexemes: &'a [Lexeme]) -> Option<&'a Term> {
    match lexemes.get(word.loc.as_ref()?.start.line)? {
        Lexeme::Word(term) => Some(term),
        Lexeme::Operator(_) => None,
    }
}

pub fn is_keyword(text: &str) -> bool {
    is_among(
        "! { } case coproc do done elif else esac fi for function if in then time until while",
        text,
    )
}

pub fn spellings(lexemes: &[Lexeme]) -> impl Iterator<Item = &str> {
    lexemes.iter().map(|lexeme| match lexeme {
        Lexeme::Operator(operator) => *operator,
        Lexeme::Word(term) => &term.word.raw,
    })
}

/// The grammar gets keywords and names, and a placeholder for any other word. A token's line is its index.
fn tokens(lexemes: &[Lexeme]) -> Vec<Token> {
    let mut tokens = Vec::with_capacity(lexemes.len());
    for (index, lexeme) in lexemes.iter().enumerate() {
        let position = Arc::new(SourcePosition {
            index,
            line: index,
            column: 0,
        });
        let span = SourceSpan {
            start: position.clone(),
            end: position,
        };
        match lexeme {
            Lexeme::Operator(operator) => {
                // The grammar would take `( (` for arithmetic.
                if *operator == "("
                    && matches!(tokens.last(), Some(Token::Operator(last, _)) if last == "(")
                {
                    tokens.push(Token::Operator("\n".into(), span.clone()));
                }
                tokens.push(Token::Operator((*operator).into(), span));
            }
            Lexeme::Word(term) => {
                let raw = term.word.raw.as_str();
                let text = match term.word.assigned() {
                    Some(_) => "_=",
                    None if is_keyword(raw) || raw == "-p" || is_name(raw) => raw,
                    None => "_",
                };
                tokens.push(Token::Word(text.into(), span));
            }
        }
    }
    tokens
}
