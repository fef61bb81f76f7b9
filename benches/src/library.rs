//! The parts that are timed in this process, through the library.

use std::{hint::black_box, time::Instant};

use skillrun_grammar::{Options, Source};
use skillrun_runtime::{
    config::Host,
    engine::{Request, Runner},
    policy::{Access, Decision, PolicyOptions, Rights},
    project::catalog::CatalogOptions,
    record::{RunStatus, Store},
    system::workspace::Snapshots,
};
use skillrun_testkit::{Project, Value, json};

use crate::measure::{Sample, repeat};

fn time(mut work: impl FnMut()) -> Sample {
    repeat(9, || {
        let started = Instant::now();
        work();
        Sample {
            ms: started.elapsed().as_secs_f64() * 1e3,
            ..Sample::default()
        }
    })
}

fn host(project: &Project) -> Host {
    let command = project.program("true");
    Host::new(
        &project.workspace(),
        command
            .get_envs()
            .filter_map(|(name, value)| Some((name.into(), value?.into()))),
    )
    .unwrap()
}

fn load(project: &Project) -> skillrun_runtime::project::Project {
    skillrun_runtime::project::Project::load(host(project), CatalogOptions::default()).unwrap()
}

pub fn compile(text: &str) -> Sample {
    let catalog = load(&crate::project()).catalog;
    time(|| {
        assert!(
            skillrun_grammar::compile("s", Source::new("s.md", text), &catalog, Options::default())
                .graph
                .is_some()
        )
    })
}

pub fn run(project: &Project) -> Sample {
    let runner = Runner::new(host(project));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    time(|| {
        assert_eq!(
            runtime
                .block_on(runner.run(Request::new(["s"])))
                .unwrap()
                .status(),
            RunStatus::Passed
        )
    })
}

pub fn snapshot(project: &Project, within_one_run: bool) -> Sample {
    let host = host(project);
    let store = Store::new(&host);
    let of_new_run = || Snapshots::new(&host, &store.run_dir(&store.create_run().unwrap()));
    let snapshots = of_new_run();
    time(|| {
        _ = black_box(
            if within_one_run {
                snapshots.take()
            } else {
                of_new_run().take()
            }
            .unwrap(),
        )
    })
}

/// Settings with this many rules, none of which matches the calls that are timed.
pub fn rules(count: usize) -> Value {
    let some = |rule: fn(usize) -> String| (0..count / 4).map(rule);
    let allow: Vec<_> = some(|n| format!("Bash(tool{n} run *)"))
        .chain(some(|n| format!("Edit(lib{n}/**)")))
        .collect();
    let deny: Vec<_> = some(|n| format!("Bash(* --force{n} *)"))
        .chain(some(|n| format!("Read(**/private{n}/*.txt)")))
        .collect();
    json!({"permissions": {"allow": allow, "deny": deny}})
}

pub fn decisions(project: &Project, rule_count: usize) -> Sample {
    project.write(".claude/settings.json", &rules(rule_count).to_string());
    let loaded = load(project);
    let options = PolicyOptions {
        allow: vec!["Bash".into()],
        ..PolicyOptions::default()
    };
    let rights = Rights::new(&loaded.host, &loaded.settings, &loaded.config, &options).unwrap();
    time(|| {
        for n in 0..1000 {
            let command = format!("cd src && grep -rn name{n} . | head -20 > ../out.txt");
            let input = json!({"command": command});
            let access = Access::Shell {
                command,
                cwd: project.workspace(),
            };
            assert!(matches!(
                rights.decide("Bash", &input, &access),
                Decision::Allow
            ));
        }
    })
}
