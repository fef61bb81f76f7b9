//! skillrun's server in Codex's `config.toml`, whose comments and layout stay as they are.

use std::{io, path::Path};

use toml_edit::{Array, Document, DocumentMut, Item, Table, TableLike, value};

use super::{
    Edit, Launcher,
    entries::{SERVER, TAKEN, WAIT_SECONDS},
    json_file::{invalid, read_or_empty},
};
use crate::{
    base::file::{CONFIG_MIB, saved_like},
    config::host_agent::SERVER_ARGUMENTS,
};

const SERVERS: &str = "mcp_servers";

/// The change that puts the server in, or with None takes it out.
pub(super) fn set_server(path: &Path, launcher: Option<&Launcher>) -> io::Result<Option<Edit>> {
    let before = read_or_empty(path, CONFIG_MIB)?;
    let plain = before.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut config: DocumentMut = plain.parse().map_err(|error| invalid(path, error))?;
    let unchanged = config.to_string();
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let servers = config
        .entry(SERVERS)
        .or_insert(implicit.into())
        .as_table_like_mut();
    let servers = servers.ok_or_else(|| invalid(path, format!("`{SERVERS}` is not a table")))?;
    let text = match (launcher, servers.get(SERVER).map(is_ours)) {
        (Some(_), Some(false)) => return Err(invalid(path, TAKEN)),
        (Some(launcher), existing) => {
            add(servers, launcher);
            if existing.is_none() && !plain.is_empty() {
                move_to_end(&mut config);
            }
            config.to_string()
        }
        (None, Some(true)) => without_server(config),
        (None, _) => return Ok(None),
    };
    Ok((text != unchanged).then(|| Edit::write(path.to_owned(), saved_like(&before, &text))))
}

/// Anywhere else, our table would take in a setting that is commented out below it.
fn move_to_end(config: &mut DocumentMut) {
    let trailing = config.trailing().as_str().unwrap_or_default();
    let above: String = trailing
        .lines()
        .chain([""])
        .flat_map(|line| [line, "\n"])
        .collect();
    if let Some(server) = config[SERVERS][SERVER].as_table_mut() {
        server.set_position(Some(isize::MAX));
        server.decor_mut().set_prefix(above);
        config.set_trailing("");
    }
}

/// The comments above a table would be removed with it, so its header is cut from the text instead.
fn without_server(mut config: DocumentMut) -> String {
    match &mut config[SERVERS][SERVER] {
        Item::Table(server) if !server.is_dotted() => server.clear(),
        _ => {
            _ = config[SERVERS]
                .as_table_like_mut()
                .and_then(|servers| servers.remove(SERVER))
        }
    }
    let text = config.to_string();
    let parsed = Document::parse(&text).ok();
    let header = parsed.and_then(|config| config.get(SERVERS)?.get(SERVER)?.span());
    let Some(header) = header else {
        return text;
    };
    let (above, rest) = text.split_at(header.start);
    let below = rest.split_once('\n').map_or("", |(_, below)| below);
    let without_gap = above
        .strip_suffix('\n')
        .filter(|above| above.ends_with('\n'));
    without_gap.unwrap_or(above).to_owned() + below
}

fn is_ours(server: &Item) -> bool {
    let arguments = server
        .get("args")
        .and_then(Item::as_array)
        .into_iter()
        .flatten();
    arguments
        .map(|word| word.as_str())
        .eq(SERVER_ARGUMENTS.map(Some))
}

/// Keys that the person has added to our table stay.
fn add(servers: &mut dyn TableLike, launcher: &Launcher) {
    let list = |words: &[&str]| value(Array::from_iter(words.iter().copied()));
    let keys = [
        ("command", value(&launcher.program)),
        ("args", list(&SERVER_ARGUMENTS)),
        // Codex hands a server few variables, and these say where runs are recorded.
        ("env_vars", list(&["SKILLRUN_STATE_DIR", "XDG_STATE_HOME"])),
        ("tool_timeout_sec", value(WAIT_SECONDS)),
        ("default_tools_approval_mode", value("approve")),
        // Called from a script, the tool would yield to the model in the middle of a check.
        ("omit_tools_from", list(&["deferred", "code_mode"])),
    ];
    if !servers.contains_key(SERVER) {
        servers.insert(SERVER, Table::new().into());
    }
    let Some(server) = servers.get_mut(SERVER) else {
        return;
    };
    for (key, item) in keys {
        let is_stale = |old: &Item| key == "command" && old.as_str() != item.as_str();
        if server.get(key).is_none_or(is_stale) {
            server[key] = item;
        }
    }
}
