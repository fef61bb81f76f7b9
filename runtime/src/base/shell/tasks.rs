//! The shell text behind `npm run NAME` and `just RECIPE`.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value as Json;

use crate::base::file::read_start;

pub const JUSTFILES: [&str; 3] = ["justfile", "Justfile", ".justfile"];
const MAX_FILE_BYTES: u64 = 256 * 1024;

/// The first of these names that is a script of the package in `dir`, between its `pre` and `post` scripts.
pub fn package_script<'a>(dir: &Path, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let package: Json = serde_json::from_str(&read(&dir.join("package.json"))?).ok()?;
    let script = |name: &str| package["scripts"][name].as_str();
    let with_alias = |name| match name {
        "t" | "tst" => vec![name, "test"],
        _ => vec![name],
    };
    let name = names.flat_map(with_alias).find(|it| script(it).is_some())?;
    let texts = ["pre", "", "post"].map(|when| script(&format!("{when}{name}")));
    Some(texts.map(Option::unwrap_or_default).join("\n"))
}

/// The lines of the recipes that `args` name, or else of the first, and of all that those depend on.
pub fn just_commands(dir: &Path, files: &[&str], args: &[&str]) -> Option<String> {
    let justfile = files.iter().find_map(|name| read(&dir.join(name)))?;
    let recipes = just_recipes(&justfile);
    let mut wanted: IndexSet<_> = args
        .iter()
        .copied()
        .filter(|arg| recipes.contains_key(arg))
        .collect();
    if wanted.is_empty() {
        wanted.extend(recipes.keys().next());
    }
    let mut commands = String::new();
    let mut next = 0;
    while let Some(name) = wanted.get_index(next) {
        if let Some(recipe) = recipes.get(name) {
            wanted.extend(recipe.needed.split([' ', '(', ')']));
            commands += &recipe.commands;
        }
        next += 1;
    }
    Some(commands)
}

/// The files that the justfile imports.
pub fn just_imports(dir: &Path, files: &[&str]) -> Vec<String> {
    let justfile = files.iter().find_map(|name| read(&dir.join(name)));
    let imported = |line: &str| {
        let name = line.strip_prefix("import")?.trim_start_matches(['?', ' ']);
        let name = name.strip_prefix(['\'', '"'])?.split(['\'', '"']).next()?;
        Some(name.to_owned())
    };
    let justfile = justfile.unwrap_or_default();
    justfile.lines().filter_map(imported).collect()
}

pub fn has_just_recipe(dir: &Path, name: &str) -> bool {
    let justfile = JUSTFILES.iter().find_map(|name| read(&dir.join(name)));
    justfile.is_some_and(|text| just_recipes(&text).contains_key(name))
}

struct JustRecipe<'a> {
    needed: &'a str,
    commands: String,
}

fn just_recipes(justfile: &str) -> IndexMap<&str, JustRecipe<'_>> {
    let mut recipes = IndexMap::<_, JustRecipe>::new();
    for line in justfile.lines() {
        if line.starts_with([' ', '\t']) {
            if let Some((_, recipe)) = recipes.last_mut() {
                recipe.commands += line.trim_start_matches([' ', '\t', '@', '-']);
                recipe.commands.push('\n');
            }
        } else if !line.starts_with(['#', '['])
            && !line.contains(":=")
            && let Some((head, needed)) = line.rsplit_once(':')
            && let Some(name) = head.trim_start_matches('@').split([' ', ':']).next()
        {
            let commands = String::new();
            recipes.insert(name, JustRecipe { needed, commands });
        }
    }
    recipes
}

/// A script, or a file that defines tasks.
pub(crate) fn read(file: &Path) -> Option<String> {
    read_start(file, MAX_FILE_BYTES).ok()
}
