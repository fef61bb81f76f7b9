//! Unknown top-level keys that were meant to restrict. Any other may be one that only Claude Code reads.

use crate::base::shell::is_among;

const IN_PERMISSIONS: &str = "allow ask deny defaultmode additionaldirectories disablebypasspermissionsmode \
    denyinsteadofprompting";
const SECTIONS: [&str; 3] = ["permissions", "hooks", "sandbox"];

pub(super) fn warning(key: &str) -> Option<String> {
    let lower = key.trim().to_lowercase();
    if is_among(IN_PERMISSIONS, &lower) {
        return Some(format!(
            "`{key}` does nothing here; move it into `permissions`"
        ));
    }
    let name = lower.split('.').next()?;
    let section = SECTIONS
        .iter()
        .find(|section| strsim::damerau_levenshtein(section, name) <= 1)?;
    Some(match key.split_once('.') {
        Some((_, inner)) => {
            format!("`{key}` does nothing here; write `{inner}` inside a `{section}` object")
        }
        None => format!("`{key}` does nothing here; write `{section}`"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_keys_that_were_meant_to_restrict_are_warned_of() {
        for key in [
            "permission",
            "Permissions",
            "permissions.deny",
            "ask",
            "defaultMode",
            "hook",
            "sandbox.enabled",
        ] {
            assert!(warning(key).is_some(), "{key}");
        }
        for key in [
            "$schema",
            "theme",
            "statusLine",
            "permissionExplainerEnabled",
            "",
        ] {
            assert_eq!(warning(key), None);
        }
    }
}
