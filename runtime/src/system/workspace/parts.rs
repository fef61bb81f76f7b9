//! Files of which only a part is protected: package.json and git's config.

use serde_json::Value as Json;

use super::{
    git,
    snapshots::Snapshots,
    tree::{Edit, Entry, Kind},
};
use crate::base::shell::invoked::Part;

/// Sections of git's config in which any key may name a program, or bring in keys that do.
const COMMAND_SECTIONS: [&str; 9] = [
    "alias",
    "filter",
    "hook",
    "include",
    "includeif",
    "pager",
    "protocol",
    "sendemail",
    "instaweb",
];
/// The last names of the other keys that do.
const COMMAND_KEYS: [&str; 27] = [
    "alternaterefscommand",
    "askpass",
    "cmd",
    "command",
    "defaultkeycommand",
    "difffilter",
    "driver",
    "editor",
    "external",
    "fsmonitor",
    "gitproxy",
    "helper",
    "hookspath",
    "packobjectshook",
    "pager",
    "path",
    "program",
    "receivepack",
    "recentobjectshook",
    "sshcommand",
    "templatedir",
    "textconv",
    "tunnel",
    "update",
    "uploadpack",
    "vcs",
    "worktreeconfig",
];

impl Snapshots {
    /// Whether an edit touches the protected part. A file that can't be understood is taken to differ.
    pub(super) fn differs_in(&self, part: Part, edit: &Edit) -> bool {
        match part {
            Part::Whole | Part::Tasks => true,
            Part::Scripts => differ(self.scripts(edit.from), self.scripts(edit.to)),
            Part::Commands => differ(self.commands(edit.from), self.commands(edit.to)),
        }
    }

    fn scripts(&self, entry: Option<Entry>) -> Option<Json> {
        let Some(entry) = entry else {
            return Some(Json::Null);
        };
        let content = String::from_utf8(self.plain_content(entry)?).ok()?;
        let package: Json = serde_json::from_str(content.trim_start_matches('\u{feff}')).ok()?;
        Some(package["scripts"].clone())
    }

    fn commands(&self, entry: Option<Entry>) -> Option<Vec<Vec<u8>>> {
        let Some(entry) = entry else {
            return Some(Vec::new());
        };
        let args = ["config", "--file", "-", "--no-includes", "--list", "--null"];
        let listed =
            git::output(&self.host, "/".as_ref(), &args, &self.plain_content(entry)?).ok()?;
        Some(
            listed
                .split(|&byte| byte == 0)
                .filter(|setting| runs_code(setting))
                .map(<[u8]>::to_vec)
                .collect(),
        )
    }

    fn plain_content(&self, entry: Entry) -> Option<Vec<u8>> {
        self.store
            .get(entry.id)
            .ok()
            .filter(|_| entry.kind != Kind::Link)
    }
}

fn differ<T: PartialEq>(before: Option<T>, after: Option<T>) -> bool {
    before.is_none() || before != after
}

/// `setting` is a key, a line break and a value.
fn runs_code(setting: &[u8]) -> bool {
    let setting = String::from_utf8_lossy(setting);
    let mut names = setting.lines().next().unwrap_or_default().split('.');
    names
        .next()
        .is_some_and(|section| COMMAND_SECTIONS.contains(&section))
        || names
            .next_back()
            .is_some_and(|key| COMMAND_KEYS.contains(&key))
}
