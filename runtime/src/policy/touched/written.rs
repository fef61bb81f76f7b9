//! The arguments that well-known programs change.

use crate::base::shell::{Simple, Word, after_options, has_any, operands};

/// A copy, a link or a move.
pub(super) struct Transfer {
    pub sources: Vec<Word>,
    pub target: Word,
    pub moves: bool,
}

impl Simple {
    pub(super) fn written_files(&self) -> Vec<Word> {
        if let Some(Transfer {
            sources,
            target,
            moves,
        }) = self.transfer()
        {
            return sources
                .into_iter()
                .filter(|_| moves)
                .chain([target])
                .collect();
        }
        if let Some(removed) = self.removed() {
            return owned_operands(removed, &[]);
        }
        let arguments = self.arguments();
        let all = |valued: &[&str]| owned_operands(arguments, valued);
        let after_script = |script_options: &[&str]| {
            all(script_options)
                .into_iter()
                .filter(|word| !word.text.is_empty())
                .skip(usize::from(!has_any(arguments, script_options)))
                .collect()
        };
        let value = |prefix: &str| {
            arguments
                .iter()
                .filter_map(|word| word.known_start().strip_prefix(prefix))
                .map(Word::literal)
                .collect()
        };
        match self.program().unwrap_or_default() {
            "rmdir" | "unlink" | "shred" | "tee" => all(&[]),
            "touch" => all(&["-d", "-r", "-t"]),
            "mkdir" => all(&["-m"]),
            "truncate" => all(&["-s", "-r"]),
            "sed" if has_any(arguments, &["-i", "--in-place"]) => after_script(&["-e", "-f"]),
            "perl" | "ruby" if edits_in_place(arguments) => after_script(&["-e", "-E"]),
            "dd" => value("of="),
            "git" => value("--output="),
            _ => Vec::new(),
        }
    }

    /// The arguments of `rm`, or of a `git rm` that removes files from the disk.
    pub(super) fn removed(&self) -> Option<&[Word]> {
        if self.program()? == "rm" {
            return Some(self.arguments());
        }
        self.git_action("rm")
            .filter(|words| !has_any(words, &["--cached", "-n", "--dry-run"]))
    }

    pub(super) fn transfer(&self) -> Option<Transfer> {
        let program = self.program()?;
        let arguments = match program {
            "cp" | "ln" | "install" | "rsync" | "mv" => self.arguments(),
            _ => self.git_action("mv")?,
        };
        let mut sources = owned_operands(arguments, &[]);
        // To rsync, `-t` is about times.
        let is_named = |pair: &&[Word]| program != "rsync" && pair[0].text == "-t";
        let target = match arguments.windows(2).find(is_named) {
            Some(pair) => sources.remove(sources.iter().position(|word| *word == pair[1])?),
            None => sources.pop()?,
        };
        Some(Transfer {
            sources,
            target,
            moves: matches!(program, "mv" | "git"),
        })
    }
}

fn owned_operands(words: &[Word], valued: &[&str]) -> Vec<Word> {
    operands(words, valued).into_iter().cloned().collect()
}

/// The `i` of `-pi` counts, but not that of `-Ilib`, nor one among a script's own arguments.
fn edits_in_place(arguments: &[Word]) -> bool {
    let is_flag = |c| matches!(c, 'a' | 'l' | 'n' | 'p' | 'w' | '0'..='9');
    let rest = after_options(arguments, &["-e", "-E"]);
    arguments[..arguments.len() - rest.len()]
        .iter()
        .any(|word| word.is_option() && word.text[1..].trim_start_matches(is_flag).starts_with('i'))
}
