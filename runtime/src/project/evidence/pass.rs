//! `tests.pass()`.

use super::{
    Verdict,
    amendments::{self, Audit, Except, Wanted},
    checks::{admit, conclude, fail},
    suite::Suite,
    today::Today,
    wording,
};
use crate::record::Failure;

pub(super) fn check(suite: &mut Suite, except: &[String]) -> Result<Verdict, Failure> {
    let today = match admit(suite)? {
        Ok(today) => today,
        Err(problem) => return Ok(Verdict::Fails(problem)),
    };
    let report = today.report(suite);
    if !report.failing.is_empty() || report.passed == 0 {
        let mut problem = wording::failures(&report.failing);
        if problem.is_empty() {
            problem = format!(
                "No test passed.\n{}",
                wording::failures(&wording::failing(&today.run))
            );
        }
        return fail(suite, report, problem);
    }
    if report.missing.is_empty() {
        suite.bench.context.cache.accept(suite.command);
    }
    let audits = audit(suite, &today, except)?;
    conclude(suite, &today, report, audits)
}

/// The amendments to the tests that passed in the baseline and to this run's own.
pub(super) fn audit(
    suite: &Suite,
    today: &Today,
    except: &[String],
) -> Result<Vec<Audit>, Failure> {
    let except = Except(except);
    let wanted = Wanted::passed_in(suite.baseline());
    let mut audits = vec![amendments::older::audit(suite, today, &wanted, except)?];
    audits.extend(amendments::unmarked::audit(suite, except)?);
    if let Some(red) = &suite.red {
        audits.push(amendments::own::audit(suite, today, red)?);
    }
    Ok(audits)
}
