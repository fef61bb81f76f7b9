//! What a model can call. A tool does its job and nothing else: the gate decides whether it may.

mod address;
mod background;
mod bash;
mod coerce;
mod context;
mod edit;
mod encoding;
mod exit_status;
mod fetch;
mod file_change;
mod glob;
mod grep;
mod image;
mod input;
mod patch;
mod read;
mod seen;
mod todo;
mod tool;
mod walk;
mod write;

use std::sync::Arc;

pub(crate) use coerce::coerce;
pub(crate) use context::ShellDirectory;
pub use context::{ShellState, ToolContext};
pub(crate) use image::image_from;
pub use input::{parse_input, spec};
pub use tool::{Tool, ToolOutput};

pub use crate::policy::Access;

/// The tools that are described in every request.
pub fn core() -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(bash::Bash),
        Arc::new(read::Read),
        Arc::new(write::Write),
        Arc::new(edit::Edit),
        Arc::new(glob::Glob),
        Arc::new(grep::Grep),
    ]
}

/// The tools that are only named until the model asks about them.
pub fn extra() -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(todo::TodoWrite::default()),
        Arc::new(fetch::WebFetch),
        Arc::new(background::BashOutput),
        Arc::new(background::KillShell),
    ]
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_core_tools_are_light_enough_for_every_request() {
        let specs: Vec<_> = super::core().iter().map(|tool| tool.spec()).collect();
        let bytes = serde_json::to_string(&specs).unwrap().len();
        assert!(bytes < 3200, "{bytes} bytes");
    }
}
