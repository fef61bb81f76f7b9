//! What a `skillrun.toml` in a folder above the workspace says about a run there.

use toml::{Table, Value};

/// Its commands and paths are another project's. What it forbids holds all the way down, and so do its plugins' hooks.
const INHERITED: [&str; 4] = ["guards", "limits", "plugins", "sandbox"];

/// The restrictions in `table`, for a workspace that lies `depth` folders below the file.
pub(super) fn inherited(mut table: Table, depth: usize) -> Table {
    let up = "../".repeat(depth);
    table.retain(|key, _| INHERITED.contains(&key));
    let mut table = Value::Table(table);
    for key in ["writable", "readable"] {
        edit(&mut table, &["sandbox", key], &|path| {
            (!path.starts_with(['/', '~'])).then(|| format!("{up}{path}"))
        });
    }
    // A bare name holds in every folder.
    edit(&mut table, &["guards", "forbid", "paths"], &|glob| {
        let is_relative = glob.trim_end_matches('/').contains('/')
            && !glob.starts_with("//")
            && !glob.starts_with('~');
        is_relative.then(|| format!("{up}{}", glob.trim_start_matches('/')))
    });
    edit(&mut table, &["guards", "verify_after_edit"], &|command| {
        Some(format!("cd {up}; {command}"))
    });
    table.try_into().unwrap_or_default()
}

/// Changes each string at `keys`, through any arrays on the way.
fn edit(value: &mut Value, keys: &[&str], change: &dyn Fn(&str) -> Option<String>) {
    match (value, keys) {
        (Value::Array(items), _) => items.iter_mut().for_each(|item| edit(item, keys, change)),
        (Value::Table(table), [key, rest @ ..]) => table
            .get_mut(*key)
            .into_iter()
            .for_each(|inner| edit(inner, rest, change)),
        (Value::String(text), []) => {
            if let Some(changed) = change(text) {
                *text = changed;
            }
        }
        _ => {}
    }
}
