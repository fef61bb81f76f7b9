//! Hook matchers that can never match.

use super::lint::nearest_tool;
use crate::config::hooks::{EventName, Matcher};

/// A warning for each tool name in the matcher that looks like a slip. `source` is where the hook is written.
pub(crate) fn misspelt_tools(source: &str, event: EventName, matcher: &Matcher) -> Vec<String> {
    let names = match matcher {
        Matcher::Names(names) if event.is_about_a_call() => names.as_slice(),
        _ => &[],
    };
    let warning = |name: &String| {
        let near = nearest_tool(name)?;
        Some(format!(
            "{source}: the {event} matcher `{name}` names no tool, so its hook never fires; did you mean `{near}`?"
        ))
    };
    names.iter().filter_map(warning).collect()
}
