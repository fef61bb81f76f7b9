//! The shell text behind `npm run NAME` and `just RECIPE`.

use std::path::Path;

use serde_json::Value as Json;

use crate::base::file::read_start;

pub const JUSTFILES: [&str; 3] = ["justfile", "Justfile", ".justfile"];
const MAX_FILE_BYTES: u64 = 256 * 1024;

/// The first of these names that is a script of the package in `dir`, after its `pre` script.
pub fn package_script<'a>(dir: &Path, mut names: impl Iterator<Item = &'a str>) -> Option<String> {
    let package: Json = serde_json::from_str(&read(&dir.join("package.json"))?).ok()?;
    let name = names.find(|name| package["scripts"][name].is_string())?;
    let text = |name: String| {
        package["scripts"][name]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };
    Some([format!("pre{name}"), name.into()].map(text).join("\n"))
}

/// A recipe of the justfile in `dir`: those that it depends on, as commands, and then its own lines.
pub fn just_recipe(dir: &Path, name: &str) -> Option<String> {
    let justfile = JUSTFILES.iter().find_map(|name| read(&dir.join(name)))?;
    let heads = |line: &&str| {
        let rest = line.trim_start_matches('@').strip_prefix(name);
        rest.is_some_and(|rest| {
            rest.starts_with([':', ' ']) && rest.contains(':') && !rest.contains(":=")
        })
    };
    let mut lines = justfile.lines().skip_while(|line| !heads(line));
    let (_, needed) = lines.next()?.rsplit_once(':')?;
    let needed = needed
        .split_whitespace()
        .map(|name| format!("just {name}\n"));
    let own = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t']));
    let own = own.map(|line| format!("{}\n", line.trim_start_matches([' ', '\t', '@', '-'])));
    Some(needed.chain(own).collect())
}

/// A script, or a file that defines tasks.
pub(crate) fn read(file: &Path) -> Option<String> {
    read_start(file, MAX_FILE_BYTES).ok()
}
