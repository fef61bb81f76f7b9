//! One target for each parser of ours. No input may make one panic, hang or use much memory.

use std::{fs, io::Write, path::Path};

use flate2::{Compression, write::GzEncoder};
use serde_json::json;
use skillrun_grammar::{Options, Source, analyze, compile, complete};
use skillrun_runtime::{
    config::{Api, Host},
    model::read_stream,
    policy::{Access, PolicyOptions, Rights},
    project::{Project, catalog::CatalogOptions},
    record::{
        Journal,
        bundle::Bundle,
        views::{RunResult, handoff},
    },
};

pub type Target = Box<dyn Fn(&[u8])>;

pub fn target(name: &str) -> Target {
    let scratch = tempfile::tempdir().unwrap();
    let host = Host::new(
        scratch.path(),
        [("HOME".into(), scratch.path().join("home").into())],
    )
    .unwrap();
    let project = Project::load(host, CatalogOptions::default()).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let name = name.to_owned();
    Box::new(move |input| {
        let text = String::from_utf8_lossy(input);
        match name.as_str() {
            "skill" => skill(&project, &text),
            "expression" => skill(
                &project,
                &format!("{DECLARATIONS}## A\n```step\n{text}\n```\n"),
            ),
            "rule" => rule(&project, &text),
            "journal" => journal(scratch.path(), input),
            "bundle" => bundle(&scratch.path().join("bundle"), input),
            "stream" => {
                for api in [Api::Anthropic, Api::Chat, Api::Responses] {
                    runtime.block_on(read_stream(api, input));
                }
            }
            _ => panic!("there is no parser `{name}`"),
        }
    })
}

const DECLARATIONS: &str = "```skill\ninput s: string\ninput n: int?\ninput l: [{a: path}]\n```\n";

fn skill(project: &Project, text: &str) {
    let source = Source::new("s.md", text);
    let compiled = compile("s", source.clone(), &project.catalog, Options::default());
    assert_eq!(
        compiled.graph.is_none(),
        compiled.diagnostics.iter().any(|found| found.is_error())
    );
    for found in &compiled.diagnostics {
        assert!(
            found
                .source_file
                .text()
                .get(found.span.start..found.span.end)
                .is_some()
        );
    }
    let cursor = source
        .text()
        .floor_char_boundary(source.text().len() * 3 / 4);
    analyze("s", &source, &project.catalog).mention_at(cursor);
    complete("s", &source, &project.catalog, cursor);
}

/// The first line is a rule, and the rest a command and a path for it to judge. Nothing is run.
fn rule(project: &Project, text: &str) {
    let (rule, subject) = text.split_once('\n').unwrap_or(("Bash", text));
    let root = &project.host.workspace;
    let shell = Access::Shell {
        command: subject.into(),
        cwd: root.clone(),
    };
    let rules = || vec![rule.to_owned()];
    for options in [
        PolicyOptions {
            allow: rules(),
            ..PolicyOptions::default()
        },
        PolicyOptions {
            deny: rules(),
            ..PolicyOptions::default()
        },
    ] {
        if let Ok(rights) = Rights::new(&project.host, &project.settings, &project.config, &options)
        {
            rights.decide("Bash", &json!({"command": subject}), &shell);
            rights.decide(
                "Read",
                &json!({"file_path": subject}),
                &Access::Read(root.join(subject)),
            );
        }
    }
}

fn journal(dir: &Path, input: &[u8]) {
    fs::write(Journal::path(dir), input).unwrap();
    if let Ok(state) = Journal::replay(dir, drop) {
        handoff(&state);
        serde_json::to_string(&RunResult::of(&state)).unwrap();
    }
}

/// The input is the archive inside the compression, whose checksum would stop nearly every mutation.
fn bundle(path: &Path, input: &[u8]) {
    let mut file = GzEncoder::new(fs::File::create(path).unwrap(), Compression::none());
    file.write_all(input).and_then(|()| file.finish()).unwrap();
    let _ = Bundle::read(path);
}
