//! The commands that change nothing and run nothing else.

use super::{
    Simple, Word,
    word::{after_options, has_any, is_among, operands},
};

/// No option of these writes or runs anything.
const ALWAYS: &str = ": basename cat cd cksum cmp column comm cut df diff dirname du echo egrep false fgrep grep head id \
    ls md5sum nl od pwd readlink realpath seq sha256sum sleep stat tail tr true uname wc which";

/// These only look, unless they are given one of `GIT_EFFECTS`.
const GIT_VIEWS: &str = "blame cat-file check-ignore cherry count-objects describe diff diff-tree for-each-ref grep log \
    ls-files ls-tree merge-base rev-list rev-parse shortlog show status";
const GIT_EFFECTS: [&str; 4] = ["--output", "--ext-diff", "--open-files-in-pager", "--help"];

impl Simple {
    /// Redirections are judged apart.
    pub fn is_read_only(&self) -> bool {
        let Some((program, arguments)) = self.words.split_first() else {
            return self.assigns_harmlessly();
        };
        if !self.assigns_harmlessly() || !program.is_known() {
            return false;
        }
        // An expansion or a glob could turn into any option.
        let known = arguments.iter().all(Word::is_known);
        let without = |options: &[&str]| known && !has_any(arguments, options);
        match program.text.as_str() {
            program if is_among(ALWAYS, program) => true,
            "whoami" | "type" | "[[" | "exit" => true,
            "command" => arguments.first().is_some_and(|word| word.text == "-v"),
            "set" => {
                known
                    && arguments.iter().all(|word| {
                        matches!(
                            word.text.as_str(),
                            "-e" | "-u" | "-x" | "-eu" | "-o" | "-eo" | "-euo" | "pipefail"
                        )
                    })
            }
            "printf" => arguments.first().is_some_and(|format| {
                format.is_known() && !format.is_option() && !format.text.contains("%n")
            }),
            "test" | "[" => without(&["-v", "-R"]),
            "date" => {
                known
                    && arguments.iter().all(|word| {
                        word.text.starts_with('+')
                            || matches!(word.text.as_str(), "-u" | "-R" | "-I" | "-Iseconds")
                    })
            }
            "file" => without(&["-C", "--compile", "-z", "-Z"]),
            "find" => without(&[
                "-exec", "-execdir", "-ok", "-okdir", "-delete", "-fprint", "-fprint0", "-fprintf",
                "-fls",
            ]),
            "jq" => arguments
                .iter()
                .all(|word| word.holes.is_empty() && !loads_a_module(&word.text)),
            "rg" => without(&["--pre", "--hostname-bin", "-z", "--search-zip"]),
            "sort" => without(&[
                "-o",
                "--output",
                "--compress-program",
                "-T",
                "--temporary-directory",
            ]),
            "tree" => without(&["-o", "-R"]),
            "uniq" => known && operands(arguments, &["-f", "-s", "-w"]).len() < 2,
            "sed" => self.is_plain_sed(&["-n", "-E", "-r", "-e", "-ne", "-nE", "-En"]),
            "git" => known && git_only_looks(arguments),
            _ => false,
        }
    }
}

/// Whether a jq filter has `import "…"` or `include "…"`, which read other files.
fn loads_a_module(filter: &str) -> bool {
    let mut keywords = filter
        .match_indices("import")
        .chain(filter.match_indices("include"));
    keywords.any(|(at, keyword)| {
        let after = filter[at + keyword.len()..].trim_start();
        !filter[..at].ends_with('"') && after.starts_with(['"', '#', '@'])
    })
}

fn git_only_looks(arguments: &[Word]) -> bool {
    let rest = after_options(arguments, &["-C"]);
    let global = &arguments[..arguments.len() - rest.len()];
    let harmless = |word: &Word| {
        !word.is_option()
            || matches!(
                word.text.as_str(),
                "-C" | "-P" | "--no-pager" | "--no-optional-locks" | "--version"
            )
    };
    let Some((action, arguments)) = rest.split_first() else {
        return global.iter().all(harmless);
    };
    let first = arguments.first().map(|word| word.text.as_str());
    let only = |allowed: &[&str]| {
        arguments
            .iter()
            .filter(|word| word.is_option())
            .all(|word| allowed.contains(&word.text.split('=').next().unwrap_or_default()))
    };
    let lists = |allowed: &[&str]| {
        let filters = [
            "-l",
            "--list",
            "--contains",
            "--merged",
            "--no-merged",
            "--points-at",
        ];
        let layout = [
            "--sort",
            "--format",
            "--color",
            "--no-color",
            "--column",
            "--no-column",
        ];
        only(&[allowed, &filters, &layout].concat())
            && (arguments.iter().all(Word::is_option)
                || first.is_some_and(|first| filters.contains(&first)))
    };
    global.iter().all(harmless)
        && !has_any(arguments, &GIT_EFFECTS)
        && match action.text.as_str() {
            "grep" => !has_any(arguments, &["-O", "--no-index", "--untracked"]),
            action if is_among(GIT_VIEWS, action) => true,
            "branch" => lists(&[
                "-a",
                "-r",
                "-v",
                "-vv",
                "--all",
                "--remotes",
                "--verbose",
                "--show-current",
            ]),
            "tag" => lists(&["-n"]),
            "remote" => {
                only(&["-v", "--verbose"])
                    && operands(arguments, &[])
                        .first()
                        .is_none_or(|word| word.text == "get-url")
            }
            "symbolic-ref" => {
                only(&["--short", "-q", "--quiet"]) && operands(arguments, &[]).len() == 1
            }
            "stash" => matches!(first, Some("list" | "show")),
            "worktree" => first == Some("list"),
            "reflog" => matches!(first, None | Some("show")),
            "config" => {
                matches!(first, Some("--get" | "--get-all" | "get"))
                    && only(&["--get", "--get-all"])
            }
            _ => false,
        }
}

/// Whether the commands that start with these words are meant only to look.
pub fn is_read_only_stem(stem: &str) -> bool {
    let mut words = stem.split(' ');
    let looks = match words.next() {
        Some("git") => words
            .next()
            .is_some_and(|action| is_among(GIT_VIEWS, action)),
        program => program.is_some_and(|program| is_among(ALWAYS, program)),
    };
    looks && !stem.contains(['>', '|', ';', '&', '(', '`', '\n'])
}
