//! Showing what a plugin can do, and asking.

use std::io::{self, IsTerminal};

use anyhow::ensure;
use skillrun_runtime::{
    base::text::{one_line, printable},
    project::plugin::{Capabilities, CapabilityKind, Proposal},
};

use crate::report::output::{self, Ink};

/// A new plugin always needs consent, and an update only if the plugin can do more or comes from elsewhere.
pub fn obtain(proposal: &Proposal, title: &str, yes: bool) -> anyhow::Result<()> {
    let pin = &proposal.pin;
    let heading = format!(
        "{} from {}",
        Ink::stderr().bold(title),
        one_line(&pin.location.to_string(), 400)
    );
    match &proposal.previous {
        None => {
            output::tell(&heading);
            output::tell(&one_line(
                proposal.description.as_deref().unwrap_or_default(),
                400,
            ));
            show("It brings:", ' ', &pin.capabilities);
        }
        Some(previous) if previous == pin => return Ok(()),
        Some(previous) => {
            let gained = pin.capabilities.beyond(&previous.capabilities);
            output::tell(&heading);
            show(
                "It no longer brings:",
                '-',
                &previous.capabilities.beyond(&pin.capabilities),
            );
            show("It now also brings:", '+', &gained);
            if previous.location.base != pin.location.base {
                output::tell(&format!(
                    "Until now it came from {}.",
                    one_line(&previous.location.to_string(), 400)
                ));
            } else if gained.is_empty() {
                output::tell("It brings no new commands, hooks, tools, servers or secrets.");
                return Ok(());
            }
        }
    }
    if yes {
        return Ok(());
    }
    let name = &proposal.name;
    let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
    ensure!(
        can_ask,
        "`{name}` needs your consent, and there is no terminal to ask on. To agree to the above, pass --yes"
    );
    output::tell("Its commands, hooks and servers will run with your rights. Go on? [y/N]");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(
        matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
        "you did not agree, so `{name}` is as it was"
    );
    Ok(())
}

/// Nothing is shortened: the end of a command matters as much as its start.
fn show(heading: &str, sign: char, capabilities: &Capabilities) {
    if !capabilities.is_empty() {
        output::tell(heading);
    }
    for (kind, items) in capabilities.iter() {
        output::tell(&format!("  {}", Ink::stderr().bold(label(kind))));
        for item in items {
            output::tell(&format!(
                "  {sign} {}",
                printable(item).replace('\n', "\n      ")
            ));
        }
    }
}

fn label(kind: CapabilityKind) -> &'static str {
    match kind {
        CapabilityKind::Skills => "Skills",
        CapabilityKind::Agents => "Agents",
        CapabilityKind::Commands => "Commands that its skills run",
        CapabilityKind::Hooks => "Hooks",
        CapabilityKind::Tools => "Tools that its skills grant to the model",
        CapabilityKind::Servers => "MCP servers",
        CapabilityKind::Secrets => "Secrets and variables that it is given",
        CapabilityKind::Programs => "Programs that it puts on PATH",
    }
}
