//! The shell text behind `npm run NAME`, `make TARGET` and `just RECIPE`.

use std::{io::Read, path::Path};

use serde_json::Value as Json;

const MAX_FILE_BYTES: u64 = 256 * 1024;

/// The first of these names that is a script of the package in `dir`, after its `pre` script.
pub fn package_script<'a>(dir: &Path, mut names: impl Iterator<Item = &'a str>) -> Option<String> {
    let package: Json =
        serde_json::from_str(read(&dir.join("package.json"))?.trim_start_matches('\u{feff}'))
            .ok()?;
    let name = names.find(|name| package["scripts"][name].is_string())?;
    let text = |name: String| {
        package["scripts"][name]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };
    Some([format!("pre{name}"), name.into()].map(text).join("\n"))
}

pub fn recipes<'a>(dir: &Path, targets: impl Iterator<Item = &'a str>) -> Option<String> {
    let makefile = ["GNUmakefile", "makefile", "Makefile"]
        .iter()
        .find_map(|name| read(&dir.join(name)))?;
    Some(targets.map(|target| recipe(&makefile, target)).collect())
}

/// A target's prerequisites, as a command, and then its own lines.
fn recipe(makefile: &str, target: &str) -> String {
    let heads = |line: &&str| {
        !line.starts_with('\t')
            && line
                .split_once(':')
                .is_some_and(|(targets, _)| targets.split_whitespace().any(|name| name == target))
    };
    let mut lines = makefile.lines().skip_while(|line| !heads(line));
    let needed = lines
        .next()
        .and_then(|head| head.split_once(':'))
        .map_or("", |(_, needed)| {
            needed.split('#').next().unwrap_or_default().trim()
        });
    let first = if needed.is_empty() {
        String::new()
    } else {
        format!("make {needed}\n")
    };
    let own = lines
        .map_while(|line| line.strip_prefix('\t'))
        .map(|line| line.trim_start_matches(['@', '-', '+']));
    own.fold(first, |text, line| {
        text + &line.replace("$(MAKE)", "make").replace("$$", "$") + "\n"
    })
}

/// A recipe of the justfile in `dir`: those that it depends on, as commands, and then its own lines.
pub fn just_recipe(dir: &Path, name: &str) -> Option<String> {
    let names = ["justfile", "Justfile", ".justfile"];
    let justfile = names.iter().find_map(|name| read(&dir.join(name)))?;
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

pub(crate) fn read(file: &Path) -> Option<String> {
    let mut text = String::new();
    // Opening a named pipe would wait for ever.
    file.is_file().then_some(())?;
    fs_err::File::open(file)
        .ok()?
        .take(MAX_FILE_BYTES)
        .read_to_string(&mut text)
        .ok()?;
    Some(text)
}
