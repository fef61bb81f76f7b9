//! The scheduler against generated graphs and outcomes, with no process started.

use jiff::Timestamp;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use skillrun_grammar::{Graph, OnFail, Options, Resolver, Source, StepIndex, compile};

use super::{Next, Schedule, step_at};
use crate::record::*;

struct Nothing;

impl Resolver for Nothing {
    fn library(&self, _: &str) -> Option<Source> {
        None
    }

    fn skill(&self, _: &str) -> Option<Source> {
        None
    }

    fn has_agent(&self, _: &str) -> bool {
        false
    }
}

/// For each step: a bit for each earlier step that it waits for, what it does on failure, and whether it runs alone.
fn graph(shape: &[(u8, u8, bool)]) -> Graph {
    let step = |(index, &(waits, on_fail, _)): (usize, &(u8, u8, bool))| {
        let after: Vec<_> = (0..index)
            .filter(|earlier| waits >> earlier & 1 == 1)
            .map(|earlier| format!("s{earlier}"))
            .collect();
        let on_fail = match (on_fail, after.first()) {
            (0, _) => "continue".to_owned(),
            (1 | 2, Some(target)) => format!("goto {target} max {on_fail}"),
            _ => "stop".to_owned(),
        };
        let after = if after.is_empty() {
            "start".to_owned()
        } else {
            after.join(", ")
        };
        format!("## s{index}\n```step\nafter {after}\nverify `true`\non fail {on_fail}\n```\n")
    };
    let text: String = shape.iter().enumerate().map(step).collect();
    let compiled = compile(
        "generated",
        Source::new("generated.md", &text),
        &Nothing,
        Options::default(),
    );
    compiled
        .graph
        .unwrap_or_else(|| panic!("{text}\n{:?}", compiled.diagnostics))
}

fn start(graph: &Graph) -> State {
    let info = RunInfo {
        version: FORMAT_VERSION,
        id: "generated".into(),
        skill: SkillOutline::of(graph),
        workspace: "/".into(),
        inputs: Values::new(),
        arguments: Vec::new(),
        options: RunOptions::default(),
        base_commit: None,
        snapshot: None,
    };
    State::new(info, Timestamp::UNIX_EPOCH)
}

fn ending(graph: &Graph, index: StepIndex, step: StepKey, roll: u8) -> Event {
    let failed = |kind, status| StepEnd {
        status,
        failure: Some(Failure::new(kind, "failed")),
        ..StepEnd::default()
    };
    let end = match roll {
        _ if index == graph.steps.len() && roll > 3 => StepEnd {
            status: StepStatus::Passed,
            ..StepEnd::default()
        },
        0..3 if step_at(graph, index).on_fail == OnFail::Continue => {
            failed(FailureKind::Check, StepStatus::Tolerated)
        }
        0..3 => failed(FailureKind::Check, StepStatus::Failed),
        3 => failed(FailureKind::Budget, StepStatus::Failed),
        4 => return Event::StepPaused { step },
        5 => StepEnd {
            status: StepStatus::Skipped,
            ..StepEnd::default()
        },
        roll => StepEnd {
            status: StepStatus::Passed,
            ended: (roll == 6).then(|| "early".into()),
            ..StepEnd::default()
        },
    };
    Event::StepFinished {
        step,
        end: Box::new(end),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 512, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_run_ends_in_order_and_passes_only_if_it_should(
        shape in vec((any::<u8>(), 0..5u8, any::<bool>()), 1..8),
        rolls in vec(0..24u8, 64),
    ) {
        let graph = graph(&shape);
        let schedule = Schedule::new(&graph, None);
let mut state = start(&graph);
        let mut rolls = rolls.into_iter().cycle();
let mut running = Vec::new();
        let alone = |index: StepIndex| shape.get(index).is_some_and(|step| step.2);
        let mut positions = Default::default();
        for _ in 0..1000 {
            let status = |index: StepIndex| state.step_status(schedule.key(index));
            let all = || 0..=graph.steps.len();
            let events = match schedule.next(&state, &mut positions, &alone) {
                Next::Start(index) => {
                    prop_assert!(schedule.with_prerequisites(index)[1..].iter().all(|&earlier| status(earlier).is_settled()));
                    prop_assert!(all().all(|other| status(other) != StepStatus::Failed));
                    running.push(index);
                    prop_assert!(running.len() == 1 || !running.iter().copied().any(alone));
                    vec![Event::StepStarted { step: schedule.key(index).clone() }]
                }
                Next::Wait => {
                    let index = running.remove(usize::from(rolls.next().unwrap()) % running.len());
                    vec![ending(&graph, index, schedule.key(index).clone(), rolls.next().unwrap())]
                }
                Next::Skip(steps) => steps.into_iter().map(|index| ending(&graph, index, schedule.key(index).clone(), 5)).collect(),
                Next::Goto { from, reopen } => {
                    prop_assert!(running.is_empty());
                    let cause = Reopening::Goto { from: schedule.key(from).clone(), carried: String::new() };
                    vec![Event::StepsReopened { steps: reopen.into_iter().map(|index| schedule.key(index).clone()).collect(), cause }]
                }
                last => {
                    prop_assert!(running.is_empty());
                    prop_assert_eq!(last == Next::Passed, all().all(|index| status(index).is_settled()));
                    prop_assert_eq!(matches!(last, Next::Failed { .. }), all().any(|index| status(index) == StepStatus::Failed));
                    prop_assert!(last != Next::Paused || all().any(|index| status(index) == StepStatus::Paused));
                    return Ok(());
                }
            };
            events.into_iter().for_each(|event| state.apply(&Entry::new(event, Timestamp::UNIX_EPOCH)));
        }
        prop_assert!(false, "the run did not end");
    }
}
