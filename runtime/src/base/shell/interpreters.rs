//! The programs that run a script which is handed to them.

const SHELLS: [&str; 9] = [
    ".", "ash", "bash", "dash", "fish", "ksh", "sh", "source", "zsh",
];
const OTHERS: [&str; 13] = [
    "Rscript", "bun", "deno", "lua", "node", "perl", "php", "pwsh", "pypy", "python", "ruby",
    "ts-node", "tsx",
];

/// Whether the program reads shell syntax.
pub(crate) fn is_shell(program: &str) -> bool {
    SHELLS.contains(&unversioned(program))
}

/// Whether the program is a shell, or the interpreter of another language.
pub(crate) fn is_interpreter(program: &str) -> bool {
    is_shell(program) || OTHERS.contains(&unversioned(program))
}

/// A program's name without its version: `python3.12` is `python`.
pub(crate) fn unversioned(program: &str) -> &str {
    match program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "" => program,
        name => name,
    }
}
