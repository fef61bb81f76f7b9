//! A unified diff as a terminal shows it: coloured, with the number of each line.

use console::Style;
use skillrun_runtime::{base::text::one_line, record::StepStatus};

use super::{output::Ink, rows::untabbed};

/// The columns before the text of a line: its number and its sign.
pub const MARGIN: usize = 6;

/// `✎ src/a.rs  +3 -1`
pub fn heading(path: &str, hunks: &str, ink: Ink) -> String {
    let counted = |sign: char, status| {
        let count = hunks.lines().filter(|line| line.starts_with(sign)).count();
        (count > 0).then(|| format!(" {}", ink.status(status, &format!("{sign}{count}"))))
    };
    let counts = [
        counted('+', StepStatus::Passed),
        counted('-', StepStatus::Failed),
    ];
    let counts: String = counts.into_iter().flatten().collect();
    format!("✎ {} {counts}", ink.bold(&one_line(path, 300)))
}

/// One file's hunks. A removed line has no number.
pub fn lines(hunks: &str, ink: Ink) -> Vec<String> {
    let mut number = None;
    let mut lines = Vec::new();
    for line in hunks.lines() {
        if line.starts_with("@@") {
            if !lines.is_empty() {
                lines.push(ink.dim("   ⋮"));
            }
            number = first_new_line(line);
            continue;
        }
        let (style, is_in_new_file) = match line.chars().next() {
            Some('+') => (Style::new().green(), true),
            Some('-') => (Style::new().red(), false),
            Some(' ') => (Style::new().dim(), true),
            Some('\\') => continue,
            // Text was left out here, so the numbers that follow are unknown.
            _ => {
                number = None;
                (Style::new().dim(), false)
            }
        };
        let shown = number.filter(|_| is_in_new_file);
        number = number.map(|number| number + usize::from(is_in_new_file));
        let margin = shown.map(|number| number.to_string()).unwrap_or_default();
        // A carriage return in a line must not start what looks like another.
        let text = untabbed(line).replace('\r', "\\r").replace('\x1b', "\\e");
        lines.push(format!(
            "{} {}",
            ink.dim(&format!("{margin:>4}")),
            ink.paint(style, &text)
        ));
    }
    lines
}

/// Each file of a patch in the format of `git diff`, whole.
pub fn patch(patch: &str, ink: Ink) -> Vec<String> {
    let file = |text: &str| {
        let (header, hunks) = text.split_at(text.find("\n@@").map_or(text.len(), |at| at + 1));
        let mut header = header.lines();
        // Both names are the same but for their prefixes, and either may hold spaces.
        let names = header.next().unwrap_or_default();
        let name = names
            .get(..names.len() / 2)
            .unwrap_or(names)
            .replacen("a/", "", 1);
        let is_said_otherwise = |line: &&str| {
            ["--- ", "+++ "].iter().any(|start| line.starts_with(start))
                || *line == "new file mode 100644"
        };
        let notes = header
            .filter(|line| !is_said_otherwise(line))
            .map(|line| ink.dim(&format!("     {line}")));
        [
            vec![heading(&name, hunks, ink)],
            notes.collect(),
            lines(hunks, ink),
        ]
        .concat()
    };
    let files = patch.strip_prefix("diff --git ").into_iter();
    files
        .flat_map(|files| files.split("\ndiff --git "))
        .flat_map(file)
        .collect()
}

/// The `7` of `@@ -3,2 +7,4 @@`.
fn first_new_line(header: &str) -> Option<usize> {
    let (_, new) = header.split_once('+')?;
    new.split([',', ' ']).next()?.parse().ok()
}
