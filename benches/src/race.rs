//! The same work for each runner, in turn, round after round.

use std::path::Path;

use skillrun_testkit::ModelServer;

use crate::{measure::median, peers::Racer, work};

const ROUNDS: usize = 7;

pub fn run(programs: &Path, names: &[&str]) {
    println!(
        "| Work | Runner | Wall time | Peak memory | Sent | Of which new |\n|---|---|--:|--:|--:|--:|"
    );
    for work in work::ALL
        .iter()
        .filter(|work| crate::is_wanted(work.title, names))
    {
        // Each keeps its project and home, so the first round warms whatever it caches there.
        let mut lanes = Racer::ALL.map(|racer| (racer, Some(work.project()), Vec::new(), (0, 0)));
        for round in 0..=ROUNDS {
            for (racer, project, samples, bytes) in &mut lanes {
                let model = work.model();
                let (used, sample) = racer.run(
                    work,
                    project.take().unwrap().file("log", ""),
                    &model,
                    programs,
                );
                work.assert_done(project.insert(used), racer.name());
                samples.extend((round > 0).then_some(sample));
                *bytes = traffic(&model);
            }
        }
        for (racer, _, samples, (sent, new)) in lanes {
            let title = if racer == Racer::ALL[0] {
                work.title
            } else {
                ""
            };
            let sample = median(&samples);
            println!(
                "| {title} | {} | {:.0} ms | {:.0} MB | {} | {} |",
                racer.name(),
                sample.ms,
                sample.peak_mb,
                size(sent),
                size(new)
            );
        }
    }
}

/// All bytes of all requests, and those that a prefix cache could not have served from the request before.
fn traffic(model: &ModelServer) -> (usize, usize) {
    let requests = model.requests();
    let sent: usize = requests.iter().map(|request| request.body.len()).sum();
    let repeated: usize = requests
        .windows(2)
        .map(|pair| repeated_bytes(&pair[0].json, &pair[1].json))
        .sum();
    (sent, sent.saturating_sub(repeated))
}

/// Providers cache the tools, then the system text, then the messages, whatever their order in the JSON.
fn repeated_bytes(before: &serde_json::Value, after: &serde_json::Value) -> usize {
    let parts = |request: &serde_json::Value| {
        let fixed = ["tools", "system", "instructions"].map(|key| request[key].clone());
        let messages = ["messages", "input"]
            .into_iter()
            .flat_map(|key| request[key].as_array().cloned().unwrap_or_default());
        let unmarked = |part: serde_json::Value| {
            part.to_string()
                .replace(r#","cache_control":{"type":"ephemeral"}"#, "")
        };
        fixed
            .into_iter()
            .chain(messages)
            .filter(|part| !part.is_null())
            .map(unmarked)
            .collect::<Vec<_>>()
    };
    parts(before)
        .iter()
        .zip(parts(after))
        .take_while(|(a, b)| *a == b)
        .map(|(part, _)| part.len())
        .sum()
}

fn size(bytes: usize) -> String {
    match bytes {
        0 => "none".into(),
        1..1_000_000 => format!("{:.0} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
