//! Finds the failures that `set -e` overlooks before bash 4.1: those of `[[ ]]`, `(( ))`, `( )`, and of a
//! pipeline that ends in a compound command.

use brush_parser::ast::{self, Command, CompoundCommand as Compound};

use super::{
    Clarity, Script,
    lexeme::{self, Lexeme, term_of},
    lexer::lex,
};

/// Whether bash 3.2 could go on after a part of `script` has failed, where a later bash would stop.
pub fn old_bash_may_miss_a_failure(script: &str) -> bool {
    let may_pipe_into_compound = script.contains('|') && script.contains(['{', ';', '\n']);
    if !script.contains("[[") && !script.contains('(') && !may_pipe_into_compound {
        return false;
    }
    // The walk below recurses, so it gets only what has passed the limits on nesting.
    let is_parsed = Script::parse_anywhere(script).clarity != Clarity::Unparsed;
    let Some(lexemes) = lex(script).filter(|_| is_parsed) else {
        return true;
    };
    let Some(program) = lexeme::parse(&lexemes) else {
        return true;
    };
    let lists = &program.complete_commands;
    let mut numbered = lists.iter().enumerate();
    numbered.any(|(index, list)| in_list(list, index + 1 == lists.len(), &lexemes))
}

/// With `is_last`, the list's status is the script's, so its last command can't be overlooked.
fn in_list(list: &ast::CompoundList, is_last: bool, lexemes: &[Lexeme]) -> bool {
    list.0.iter().enumerate().any(|(index, item)| {
        // No bash stops for what comes before `&&` or `||`, or after `!`.
        let pipeline = match item.0.additional.last() {
            Some(ast::AndOr::And(pipeline) | ast::AndOr::Or(pipeline)) => pipeline,
            None => &item.0.first,
        };
        let is_last = is_last && index + 1 == list.0.len();
        let is_overlooked = match &pipeline.seq[..] {
            [.., Command::Simple(simple)] => is_test(simple, lexemes),
            [Command::Compound(Compound::Subshell(_), _)] | [_, _, ..] => true,
            _ => false,
        };
        let inside = |command| in_command(command, is_last, lexemes);
        !pipeline.bang && (is_overlooked && !is_last || pipeline.seq.iter().any(inside))
    })
}

fn in_command(command: &Command, is_last: bool, lexemes: &[Lexeme]) -> bool {
    // A function's status is that of its call, which is a simple command.
    let (compound, is_last) = match command {
        Command::Compound(compound, _) => (compound, is_last),
        Command::Function(function) => (&function.body.0, true),
        _ => return false,
    };
    let once = |list| in_list(list, is_last, lexemes);
    match compound {
        Compound::BraceGroup(group) => once(&group.list),
        Compound::Subshell(subshell) => once(&subshell.list),
        Compound::CaseClause(clause) => clause.cases.iter().flat_map(|case| &case.cmd).any(once),
        Compound::IfClause(clause) => {
            once(&clause.then) || clause.elses.iter().flatten().any(|other| once(&other.body))
        }
        Compound::ForClause(clause) => in_list(&clause.body.list, false, lexemes),
        Compound::WhileClause(clause) | Compound::UntilClause(clause) => {
            in_list(&clause.1.list, false, lexemes)
        }
        _ => true,
    }
}

/// The lexer gives `[[ ]]` and `(( ))` as simple commands.
fn is_test(command: &ast::SimpleCommand, lexemes: &[Lexeme]) -> bool {
    let term = command
        .word_or_name
        .as_ref()
        .and_then(|word| term_of(word, lexemes));
    term.is_some_and(|term| term.word.raw == "[[" || term.is_arithmetic)
}

#[cfg(test)]
mod tests {
    use super::old_bash_may_miss_a_failure;

    #[test]
    fn finds_the_forms_that_are_not_last_and_not_tested() {
        for script in [
            "[[ -f a ]]; echo ok",
            "[[ -f a ]]\necho ok",
            "(( 1 > 2 )); true",
            "(cd a && make); echo ok",
            "true && [[ -f a ]]; echo ok",
            "for f in a b; do [[ -f $f ]]; done",
            "if true; then [[ -f a ]]; fi; echo ok",
            "f() { [[ -f a ]]; echo ok; }; f",
            "false | while read x; do :; done; echo ok",
            "([[ -f a ]]; echo ok)",
        ] {
            assert!(old_bash_may_miss_a_failure(script), "{script}");
        }
        for script in [
            "[[ -f a ]]",
            "make; [[ -f a ]]\n",
            "make; (cd a && make)",
            "[[ -f a ]] && echo ok",
            "[[ -f a ]] || exit 1; echo ok",
            "if [[ -f a ]]; then make; fi; echo ok",
            "python3 -c 'print((1))'; echo $(date) $((1 + 2)) | cat; true",
            "f() { [[ -f a ]]; }; f; echo ok",
        ] {
            assert!(!old_bash_may_miss_a_failure(script), "{script}");
        }
    }
}
