//! What a linter printed, as findings that stay the same when lines move.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

use super::text::regex;
use crate::record::SuiteRun;

#[derive(Clone)]
pub(super) struct Finding {
    pub file: String,
    /// Without its numbers.
    pub message: String,
    /// As it was printed.
    pub text: String,
}

/// `a.py:1:2: message`, and tsc's `a.ts(1,2): message`.
static ON_ONE_LINE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:vet: )?([^\s:(]+)[:(]\d+(?:[:,]\d+)?\)?:? (.+)"));
/// rustc's `--> a.rs:1:2`, under its message.
static UNDER_MESSAGE: LazyLock<Regex> = LazyLock::new(|| regex(r"^ *--> (\S+?):\d+"));
/// eslint's `1:2 error message`, under its file.
static UNDER_FILE: LazyLock<Regex> = LazyLock::new(|| regex(r"^ +\d+:\d+ +(\w+ .+)"));
/// A formatter's list of files.
static UNFORMATTED: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^(?:\[warn\] |[Ww]ould reformat:? |Diff in )?([^\s:]+\.\w+)(?::\d+:| at line \d+:)?$")
});
static NUMBERS: LazyLock<Regex> = LazyLock::new(|| regex(r"\b\d[\d.]*(?:ms|s)?\b|\s+"));

/// A file that the linter rewrote is a finding too, since it would have fixed something there.
pub(super) fn of(run: &SuiteRun, root: &Path) -> Vec<Finding> {
    let mut findings = if run.exit == 0 {
        Vec::new()
    } else {
        parse(&run.output, root)
    };
    if findings.is_empty() && run.exit != 0 {
        let lines = run.output.lines().filter(|line| !line.trim().is_empty());
        let exited = format!("The linter exited {}.", run.exit);
        findings.extend(lines.chain([&*exited]).map(|line| finding("", line, line)));
    }
    for file in run.rewrote.iter().map(|file| file.display().to_string()) {
        let text = format!("{file}: the linter would change this file; run it yourself");
        findings.push(finding(&file, "would change", &text));
    }
    findings
}

fn finding(file: &str, message: &str, text: &str) -> Finding {
    Finding {
        file: file.trim_start_matches("./").into(),
        message: NUMBERS.replace_all(message, "").into_owned(),
        text: text.into(),
    }
}

fn parse(output: &str, root: &Path) -> Vec<Finding> {
    let lines: Vec<_> = output.lines().collect();
    let mut findings = Vec::new();
    let mut heading = "";
    for (index, line) in lines.iter().enumerate() {
        let is_heading = lines
            .get(index + 1)
            .is_some_and(|next| UNDER_FILE.is_match(next));
        let message = index.checked_sub(1).map_or("", |last| lines[last]);
        if let Some(found) = UNDER_FILE.captures(line) {
            findings.push(finding(
                heading,
                &found[1],
                &format!("{heading}:{}", line.trim()),
            ));
        } else if is_heading {
            heading = line;
        } else if let Some(found) = ON_ONE_LINE.captures(line) {
            findings.push(finding(&found[1], &found[2], line));
        } else if let Some(found) = UNDER_MESSAGE
            .captures(line)
            .filter(|_| !message.starts_with("note"))
        {
            let block = lines[index..].iter().take_while(|line| !line.is_empty());
            let block: Vec<_> = [message].into_iter().chain(block.copied()).collect();
            findings.push(finding(&found[1], message, &block.join("\n")));
        } else if let Some(found) = UNFORMATTED
            .captures(line)
            .filter(|it| root.join(&it[1]).is_file())
        {
            findings.push(finding(
                &found[1],
                "unformatted",
                &format!("{}: not formatted", &found[1]),
            ));
        }
    }
    findings
}

/// Those of `now` that `before` lacks. A finding may have moved out of a file that `is_gone`.
pub(super) fn added(
    now: &[Finding],
    before: &[Finding],
    is_gone: impl Fn(&str) -> bool,
) -> Vec<Finding> {
    let place = |file: &str| {
        if is_gone(file) {
            None
        } else {
            Some(file.to_owned())
        }
    };
    let mut spare = std::collections::HashMap::<_, usize>::new();
    for finding in before {
        *spare
            .entry((place(&finding.file), finding.message.clone()))
            .or_default() += 1;
    }
    let mut added = Vec::new();
    for finding in now {
        let mut take = |file: Option<String>| {
            let count = spare.get_mut(&(file, finding.message.clone()));
            count
                .filter(|count| **count > 0)
                .map(|count| *count -= 1)
                .is_some()
        };
        if !take(Some(finding.file.clone())) && !take(None) {
            added.push(finding.clone());
        }
    }
    added
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_new_counts_in_each_format() {
        let before = "\
a.py:1:8: F401 [*] `os` imported but unused
b.ts(3,1): error TS2304: Cannot find name 'x'.
error: unneeded `return` statement
 --> src/lib.rs:2:5
  |

c.js
  4:7  error  'y' is assigned a value but never used  no-unused-vars
Found 4 errors.";
        let moved = before
            .replace(":1:", ":11:")
            .replace("(3,", "(4,")
            .replace(":2:", ":9:")
            .replace("4:7", "14:7");
        let now = format!(
            "{moved}\nd.js\n  1:1  error  'y' is assigned a value but never used  no-unused-vars\n./e.go:5:2: unreachable code"
        );
        let before = parse(before, Path::new("/"));
        assert_eq!(before.len(), 4);
        let added = added(&parse(&now, Path::new("/")), &before, |_| false);
        assert_eq!(
            Vec::from_iter(added.iter().map(|it| &*it.file)),
            ["d.js", "e.go"]
        );
    }
}
