//! What a `skillrun.toml` in a folder above the workspace says about a run there.

use std::path::Path;

use toml::{Table, Value};

/// Its commands and paths are another project's. What it forbids holds all the way down, and so do its plugins' hooks.
const INHERITED: [&str; 4] = ["guards", "limits", "plugins", "sandbox"];

/// The restrictions in `table`, for the workspace at `sub_folder`, a path from the file's folder.
pub(super) fn inherited(mut table: Table, sub_folder: &Path) -> Table {
    let up = "../".repeat(sub_folder.iter().count());
    table.retain(|key, _| INHERITED.contains(&key));
    let mut table = Value::Table(table);
    for key in ["writable", "readable"] {
        edit(&mut table, &["sandbox", key], &|path| {
            (!path.starts_with(['/', '~'])).then(|| format!("{up}{path}"))
        });
    }
    edit(&mut table, &["guards", "forbid", "paths"], &|written| {
        let glob = written.trim_start_matches('!');
        let sign = &written[..written.len() - glob.len()];
        // A bare name holds at any depth, and so may be that of a folder above the workspace.
        let depth = if glob.trim_end_matches('/').contains('/') || glob == "." {
            ""
        } else {
            "**/"
        };
        (!glob.starts_with("//") && !glob.starts_with('~'))
            .then(|| format!("{sign}{up}{depth}{}", glob.trim_start_matches('/')))
    });
    edit(&mut table, &["guards", "verify_after_edit"], &|command| {
        Some(format!("cd {up}; {command}"))
    });
    if let Some(Value::Table(guards)) = table.get_mut("guards") {
        guards.retain(|name, guard| name != "sql" || move_migrations(guard, sub_folder).is_some());
    }
    table.try_into().unwrap_or_default()
}

/// `None` if they lie outside the workspace, where the guard can't read them and would find every name missing.
fn move_migrations(sql: &mut Value, sub_folder: &Path) -> Option<()> {
    let glob = sql.get_mut("migrations")?;
    let written = glob.as_str()?.trim_start_matches("./");
    if !written.starts_with("**/") {
        *glob = Path::new(written)
            .strip_prefix(sub_folder)
            .ok()?
            .to_str()?
            .into();
    }
    Some(())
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
