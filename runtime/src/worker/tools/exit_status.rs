//! Telling a command's "no" from its failure.

use crate::base::shell::simple_commands;

/// Whether status 1 can only be an answer, such as "no match" or "they differ", and not a failure.
pub(super) fn only_answers_no(command: &str) -> bool {
    let answers = |words: &Vec<String>| match words.first().map(String::as_str) {
        Some("git") => words
            .get(1)
            .is_some_and(|word| word == "diff" || word == "grep"),
        Some(name) => ["grep", "rg", "egrep", "fgrep", "find", "diff", "test", "["].contains(&name),
        None => false,
    };
    let is = |words: &Vec<String>, names: &[&str]| {
        words
            .first()
            .is_some_and(|name| names.contains(&name.as_str()))
    };
    let commands = simple_commands(command).unwrap_or_default();
    commands.split_last().is_some_and(|(last, earlier)| {
        // After `make && grep …` or `set -e`, the status may be an earlier command's.
        let may_stop_early =
            command.contains("&&") || earlier.iter().any(|words| is(words, &["set", "exit"]));
        let harmless = |words| answers(words) || is(words, &["cd", "echo"]);
        answers(last) && (!may_stop_early || earlier.iter().all(harmless))
    })
}

#[cfg(test)]
mod tests {
    use super::only_answers_no;

    #[test]
    fn status_one_is_an_answer_only_when_a_search_or_comparison_gave_it() {
        for command in [
            "grep x f",
            "cat f | rg x",
            "cd src && grep x f",
            "git diff --quiet",
            "[ -f x ]",
        ] {
            assert!(only_answers_no(command), "{command}");
        }
        for command in [
            "make",
            "make && grep x f",
            "grep x f; make",
            "set -e; make; grep x f",
            "git push",
            "grep '",
        ] {
            assert!(!only_answers_no(command), "{command}");
        }
    }
}
