//! The results of `skillrun eval`.

use std::time::Duration;

use serde_json::json;
use skillrun_runtime::{
    base::text::{dollars, duration, one_line, tokens},
    manage::scenario::{Arm, Sample, Tally},
    record::StepStatus,
};

use super::{
    Format,
    output::{self, Ink},
    table::table,
};

/// Tells of one finished run.
pub fn progress(
    sample: &Sample,
    number: usize,
    total: usize,
    format: Format,
) -> anyhow::Result<()> {
    if format == Format::StreamJson {
        return Ok(output::print_json(sample)?);
    }
    let ink = Ink::stderr();
    let mark = ink.mark(if sample.passed {
        StepStatus::Passed
    } else {
        StepStatus::Failed
    });
    let what = one_line(
        &format!(
            "{}/{} · {} · {}",
            sample.skill,
            sample.scenario,
            sample.model,
            arm(sample.arm)
        ),
        200,
    );
    let time = duration(Duration::from_secs_f64(sample.effort.seconds));
    output::tell(&format!(
        "{mark} [{number}/{total}] {what}  {}",
        ink.dim(&time)
    ));
    let kept = sample
        .kept
        .iter()
        .map(|folder| format!("its files are kept in {}", folder.display()));
    for detail in sample
        .problem
        .iter()
        .map(|problem| one_line(problem, 300))
        .chain(kept)
    {
        output::tell(&ink.quote("  ", &detail).join("\n"));
    }
    Ok(())
}

pub fn print(samples: &[Sample], repeat: u16, format: Format) -> anyhow::Result<()> {
    let models = Tally::by_model(samples);
    let steps = Tally::by_step(samples);
    if format != Format::Text {
        return Ok(output::print_json(
            &json!({"repeat": repeat, "models": models, "steps": steps, "runs": samples}),
        )?);
    }
    let always = format!(">ALL OF {repeat}");
    let render = |second, tallies: &[Tally]| {
        let headings = [
            "MODEL",
            second,
            ">PASSED",
            ">RATE",
            &always,
            ">FALSE PASS",
            ">TURNS",
            ">TOKENS",
            ">COST",
            ">TIME",
        ];
        table(headings, tallies.iter().map(row), Ink::stdout())
    };
    if !samples.is_empty() {
        let legend = Ink::stdout().dim("Turns, tokens, cost and time are means for one run.");
        output::print(&format!(
            "{}\n\n{}\n\n{legend}",
            render("GIVEN", &models),
            render("STEP", &steps)
        ))?;
    }
    Ok(())
}

fn row(tally: &Tally) -> [String; 10] {
    let runs = tally.runs as f64;
    let effort = tally.effort;
    [
        one_line(&tally.model, 60),
        one_line(tally.step.as_deref().unwrap_or(arm(tally.arm)), 60),
        format!("{}/{}", tally.passed, tally.runs),
        format!("{:.0}%", tally.pass_rate * 100.0),
        format!("{}/{}", tally.always_passed, tally.scenarios),
        tally.false_passes.to_string(),
        format!("{:.1}", effort.turns as f64 / runs),
        tokens((effort.tokens as f64 / runs) as u64),
        dollars(effort.cost_usd.map(|cost| cost / runs)),
        duration(Duration::from_secs_f64(effort.seconds / runs)),
    ]
}

fn arm(arm: Arm) -> &'static str {
    match arm {
        Arm::Skill => "steps",
        Arm::Baseline => "one prompt",
    }
}
