//! How `tests.pass()` and `tests.fixed()` begin and end.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Verdict, amendments::Audit, layout::Role, outside, suite::Suite, suppressions::Suppressions,
    tampering, today::Today, wording,
};
use crate::record::{Amendment, Failure, TestEvent, TestReport};

/// Today's run, unless it can't count.
pub(super) fn admit(suite: &mut Suite) -> Result<Result<Today, String>, Failure> {
    if let Some(problem) = outside::problem(suite.bench)?.or(frozen(suite)?) {
        return Ok(Err(problem));
    }
    let mut today = Today::take(suite)?;
    Ok(today.void.take().map_or(Ok(today), Err))
}

/// An exit status can't show what an edit to the tests hides, so without names some files must stay as they are.
fn frozen(suite: &Suite) -> Result<Option<String>, Failure> {
    if suite.baseline().named {
        return Ok(None);
    }
    let since_start = suite.since_start()?;
    let scripts = since_start
        .test_changes()
        .filter(|file| file.role != Role::Tests && suite.layout.scripts.contains(&file.edit.path));
    let mut changed: BTreeSet<_> = scripts.map(|file| file.edit.path.clone()).collect();
    if let Some(red) = &suite.red {
        changed.extend(
            suite
                .since(&red.tree)?
                .test_changes()
                .map(|file| file.edit.path.clone())
                .filter(|path| !suite.layout.is_template(path)),
        );
    }
    Ok((!changed.is_empty()).then(|| {
        format!(
            "`{}` gives no test names, so the scripts that it starts are protected, and so are the tests once they have been seen to fail. Put these back as they were: {}.",
            suite.command,
            wording::paths(&changed)
        )
    }))
}

/// Each file once.
pub(super) fn amended(audits: &[Audit]) -> Vec<Amendment> {
    let mut files = indexmap::IndexMap::<_, bool>::new();
    for amendment in audits.iter().flat_map(|audit| &audit.amended) {
        *files.entry(amendment.file.clone()).or_default() |= amendment.needed;
    }
    files
        .into_iter()
        .map(|(file, needed)| Amendment { file, needed })
        .collect()
}

pub(super) fn fail(
    suite: &Suite,
    report: TestReport,
    mut problem: String,
) -> Result<Verdict, Failure> {
    let mut hidden = suite.bench.hidden()?;
    hidden.retain(|path| super::ignored::may_be_built(path));
    if !hidden.is_empty() {
        problem += &format!(
            "\n\nOnly the diff counts, so the suite ran without these ignored files and empty folders, which this run made or changed: {}.",
            wording::paths(&hidden)
        );
    }
    suite
        .bench
        .context
        .driver
        .record(TestEvent::Report(report.into()));
    Ok(Verdict::Fails(problem))
}

/// The verdict on tests that pass.
pub(super) fn conclude(
    suite: &Suite,
    today: &Today,
    mut report: TestReport,
    mut audits: Vec<Audit>,
) -> Result<Verdict, Failure> {
    let context = suite.bench.context;
    if audits.iter().all(|audit| audit.problems.is_empty()) {
        let audit = tampering::audit(suite, &today.run)?;
        report.references.clone_from(&audit.references);
        audits.push(audit);
    }
    if suite.bench.setup.lint.is_some() {
        report.silenced = Vec::from_iter(Suppressions::find(suite.bench)?.listed);
    }
    report.amended = amended(&audits);
    // The check before this one may have needed an amendment for other tests.
    for amendment in &mut report.amended {
        let file = &amendment.file;
        amendment.needed |= context
            .cache
            .was_needed(&suite.bench.today(), file, amendment.needed);
    }
    let summary = report.to_string();
    context.driver.record(TestEvent::Report(Arc::new(report)));
    let problems: Vec<_> = audits
        .iter()
        .flat_map(|audit| audit.problems.clone())
        .collect();
    if !problems.is_empty() {
        return Ok(suite.refusal(problems.join("\n\n")));
    }
    let mut questions = audits.into_iter().filter_map(|audit| audit.question);
    match questions.find(|question| !context.approved.contains(&question.digest)) {
        Some(question) => Ok(Verdict::Asks(question)),
        None => Ok(Verdict::Holds(summary)),
    }
}
