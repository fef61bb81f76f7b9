use std::process::ExitCode;

use serde_json::json;
use skillrun_runtime::{
    base::text::{count, printable},
    manage::{
        doctor,
        doctor::{Finding, Level},
    },
    model::ModelChoice,
    record::StepStatus,
};

use crate::{
    context::Context,
    report::{
        history::ListFormat,
        output::{self, Ink},
    },
};

#[derive(clap::Args)]
#[command(after_help = "\
Exits 1 if it finds an error. It calls no model, and runs no hook.

Examples:
  skillrun doctor                            Check this workspace's set-up
  skillrun doctor --model ollama/qwen3       See where that model's requests would go
  skillrun doctor --format json")]
pub struct Args {
    /// Check this model instead of the default one
    #[arg(long, value_name = "MODEL")]
    model: Option<String>,

    /// What to print on stdout
    #[arg(long, visible_alias = "output-format", value_enum, default_value_t)]
    format: ListFormat,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let choice = ModelChoice {
        model: args.model,
        ..ModelChoice::default()
    };
    let findings = context.block_on(doctor::examine(
        &context.host,
        context.catalog_options(),
        choice,
    ))?;
    let total = |level| {
        findings
            .iter()
            .filter(|finding| finding.level == level)
            .count()
    };
    let errors = total(Level::Error);
    let warnings = total(Level::Warning);
    match args.format {
        ListFormat::Json => output::print_json(
            &json!({"errors": errors, "warnings": warnings, "findings": findings}),
        )?,
        ListFormat::Text => {
            let lines: String = findings
                .iter()
                .map(|finding| text(finding, Ink::stdout()))
                .collect();
            output::print(&format!(
                "{lines}\n{}, {}",
                count(errors, "error"),
                count(warnings, "warning")
            ))?;
        }
    }
    Ok(if errors == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn text(finding: &Finding, ink: Ink) -> String {
    const INDENT: &str = "\n               ";
    let mark = ink.mark(match finding.level {
        Level::Ok => StepStatus::Passed,
        Level::Warning => StepStatus::Tolerated,
        Level::Error => StepStatus::Failed,
    });
    let topic = ink.bold(&format!("{:<12}", format!("{:?}", finding.topic)));
    let fix = finding
        .fix
        .as_ref()
        .map(|fix| format!("{INDENT}{} {}", ink.dim("fix:"), printable(fix)));
    let message = printable(finding.message.trim_end()).replace('\n', INDENT);
    format!("{mark} {topic} {message}{}\n", fix.unwrap_or_default())
}
