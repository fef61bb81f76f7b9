//! The log that `SKILLRUN_LOG` switches on. Without that variable no subscriber is set, and no event is built.

use std::io::{self, Write};

use anyhow::anyhow;
use skillrun_runtime::{
    base::{Masker, text::printable},
    config::Host,
};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt};

use crate::report::output;

const VARIABLE: &str = "SKILLRUN_LOG";

pub fn start(host: &Host) -> anyhow::Result<()> {
    let Some(level) = host.var(VARIABLE) else {
        return Ok(());
    };
    let level: LevelFilter = level
        .parse()
        .map_err(|_| anyhow!("{VARIABLE} is `{level}`; set it to `debug`, `trace` or `off`"))?;
    // Libraries log headers and bodies, which may hold secrets that we don't know.
    let own_events = Targets::new().with_target("skillrun", level);
    let lines = fmt::layer()
        .with_writer(|| MaskedStderr)
        .with_filter(own_events);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines))?;
    tracing::debug!(version = env!("CARGO_PKG_VERSION"), os = std::env::consts::OS, workspace = ?host.workspace, "started");
    Ok(())
}

/// It is given one whole event at a time.
struct MaskedStderr;

impl Write for MaskedStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        let line = Masker::for_log().mask(text.trim_end()).replace('\n', "\\n");
        output::tell(&printable(&line));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
