//! The shell text behind `make TARGET`, as far as it can be read without expanding variables.

use std::path::Path;

use super::tasks::read;

/// In the order in which make looks for them.
pub const NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const MAX_INCLUDES: usize = 32;

/// A makefile, with the files that it includes.
pub struct Makefile {
    /// Each continued line is joined to the one before.
    text: String,
    /// From make's folder. Those of `-include` are left out, since a build usually writes them.
    pub included: Vec<String>,
}

impl Makefile {
    /// The first of these files in `dir`.
    pub fn find(dir: &Path, names: &[&str]) -> Option<Self> {
        let read = |name: &str| {
            let text = read(&dir.join(name))?;
            Some(text.replace("\r\n", "\n").replace("\\\n", " ") + "\n")
        };
        let mut makefile = Self {
            text: names.iter().find_map(|name| read(name))?,
            included: Vec::new(),
        };
        while makefile.included.len() < MAX_INCLUDES
            && let Some(name) = makefile.next_include()
        {
            makefile.text.extend(read(&name));
            makefile.included.push(name);
        }
        Some(makefile)
    }

    /// The commands of each target in turn.
    pub fn recipes<'a>(&self, targets: impl Iterator<Item = &'a str>) -> String {
        targets.filter_map(|target| self.recipe(target)).collect()
    }

    /// A target's prerequisites, as a command, and then its own lines. Several rules may share a target.
    pub fn recipe(&self, target: &str) -> Option<String> {
        let mut is_target = false;
        let mut is_in_rule = false;
        let mut prerequisites = Vec::new();
        let mut lines = Vec::new();
        for line in self.text.lines() {
            if let Some(command) = line.strip_prefix('\t') {
                lines.extend(is_in_rule.then_some(command));
            } else if let Some((targets, rest)) = rule(line) {
                is_in_rule = targets.split_whitespace().any(|name| name == target);
                is_target |= is_in_rule;
                // With `=`, the line only sets a variable for the target.
                let (needed, command) = rest.split_once(';').unwrap_or((rest, ""));
                if is_in_rule && !needed.contains('=') {
                    prerequisites.extend(needed.split_whitespace().filter(|name| *name != "|"));
                    lines.push(command);
                }
            }
        }
        let mut text = match prerequisites.is_empty() {
            true => String::new(),
            false => format!("make {}\n", prerequisites.join(" ")),
        };
        for line in lines {
            let command = line.trim_start_matches([' ', '@', '-', '+']);
            text += &command.replace("$(MAKE)", "make").replace("$$", "$");
            text.push('\n');
        }
        is_target.then_some(text)
    }

    /// The first file that is included by its plain name and not read yet, unless a rule makes it.
    fn next_include(&self) -> Option<String> {
        let lines = self.text.lines().map(without_comment);
        let lists = lines.filter_map(|line| line.trim_start_matches(' ').strip_prefix("include "));
        let is_new = |name: &&str| !self.included.iter().any(|known| known == name);
        lists
            .flat_map(str::split_whitespace)
            .filter(|name| !name.contains(['$', '*', ')']))
            .filter(is_new)
            .take(MAX_INCLUDES)
            .find(|name| self.recipe(name).is_none())
            .map(str::to_owned)
    }
}

/// The targets of a line that starts a rule, and what follows the colon.
fn rule(line: &str) -> Option<(&str, &str)> {
    let (targets, rest) = without_comment(line).split_once(':')?;
    let rest = rest.trim_start_matches(':');
    (!targets.contains('=') && !rest.starts_with('=')).then_some((targets, rest))
}

fn without_comment(line: &str) -> &str {
    line.split('#').next().unwrap_or_default()
}
