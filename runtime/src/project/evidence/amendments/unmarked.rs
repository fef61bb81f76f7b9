//! The changed files that nothing marks as helpers, and that make up for a change elsewhere in older tests.

use std::collections::BTreeSet;

use super::{Audit, Except, question};
use crate::{
    project::evidence::{diff::unified, helpers, layout::is_code, suite::Suite},
    record::{Amendment, Failure, SuiteRun, TestStatus},
};

const ON: &str = "the old tests and the new source, but for a file that only tests use";

pub(in crate::project::evidence) fn audit(
    suite: &Suite,
    except: Except,
) -> Result<Vec<Audit>, Failure> {
    let snapshots = suite.bench.context.snapshots;
    let baseline = suite.baseline();
    let diff = suite.since_start()?;
    let broken = |run: &SuiteRun| -> BTreeSet<_> {
        let failed = run.with_status(TestStatus::Failed);
        failed
            .filter(|name| baseline.passed(name))
            .cloned()
            .collect()
    };
    let mut audits = Vec::new();
    for (edit, users) in
        helpers::suspects(snapshots, &suite.layout, &suite.bench.setup.tree, &diff)?
    {
        let with = diff.earlier_tests(&|_| true)?;
        let without = [with.clone(), vec![edit.clone().reversed()]].concat();
        let run = suite.run(ON, &without, &users, false)?;
        let mut hidden = broken(&run);
        if !hidden.is_empty() {
            hidden = &hidden & &broken(&*suite.run(ON, &without, &users, true)?);
            hidden = &hidden - &broken(&*suite.run(super::older::ON, &with, &users, false)?);
        }
        if hidden.is_empty() {
            continue;
        }
        let mut audit = Audit::default();
        audit.amended.push(Amendment {
            file: edit.path.display().to_string(),
            needed: true,
        });
        hidden.retain(|name| !except.has_test(baseline, name));
        if !hidden.is_empty() && !except.has_file(&edit.path, !is_code(&edit.path)) {
            let before = snapshots.text(edit.from)?.unwrap_or_default();
            let after = snapshots.text(edit.to)?.unwrap_or_default();
            let patch = unified(&edit.path, &before, &after);
            audit.question = Some(question(&patch, &patch, &hidden, &run));
        }
        audits.push(audit);
    }
    Ok(audits)
}
