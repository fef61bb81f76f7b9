//! Running checks, and asking whether a step that passed still does.

use std::time::Instant;

use futures_util::{FutureExt, future::BoxFuture};
use skillrun_grammar::{Check, ExprKind, StepIndex};

use crate::{
    base::text::clip,
    engine::{eval::Tested, site::Site, start::survey},
    record::{CheckKind, CheckOutcome, CheckRun, Event, Failure, StepStatus, Values},
    system::workspace::Seal,
};

/// Little is kept of what a check printed if it held.
const HELD_OUTPUT_BYTES: usize = 2000;

impl Site {
    /// Fails at the first check that does not hold.
    pub async fn demand<'a>(
        &self,
        kind: CheckKind,
        checks: impl IntoIterator<Item = &'a Check>,
        locals: &Values,
    ) -> Result<(), Failure> {
        for check in checks.into_iter().collect::<Vec<_>>() {
            self.check(kind, check, locals).await?.demand()?;
        }
        Ok(())
    }

    pub async fn holds(
        &self,
        kind: CheckKind,
        check: &Check,
        locals: &Values,
    ) -> Result<bool, Failure> {
        Ok(matches!(
            self.check(kind, check, locals).await?,
            Tested::Held
        ))
    }

    async fn check(
        &self,
        kind: CheckKind,
        check: &Check,
        locals: &Values,
    ) -> Result<Tested, Failure> {
        let started = Instant::now();
        let evidence = Default::default();
        let result = self
            .test_with_evidence(check, locals, None, &evidence)
            .await;
        let seen = evidence.into_inner().join("\n");
        self.record_check(
            kind,
            check.text.clone(),
            self.line(check.expr.span),
            &result,
            &seen,
            started,
        );
        result
    }

    pub fn record_check(
        &self,
        kind: CheckKind,
        text: String,
        line: usize,
        result: &Result<Tested, Failure>,
        seen: &str,
        started: Instant,
    ) {
        let (outcome, output) = match result {
            Ok(Tested::Held) => (
                CheckOutcome::Held,
                clip(seen, HELD_OUTPUT_BYTES).into_owned(),
            ),
            Ok(Tested::Unmet(unmet)) => (CheckOutcome::Failed, unmet.output.clone()),
            Err(error) => (CheckOutcome::Error, error.full_text()),
        };
        let check = CheckRun {
            kind,
            text,
            line,
            outcome,
            output,
            duration_ms: started.elapsed().as_millis() as u64,
        };
        self.run().record(Event::Checked {
            step: self.key.clone(),
            check,
        });
    }

    /// What `passed()` will compare the workspace with, if any expression names this step.
    pub fn seal_for_passed(&self) -> Result<Option<Seal>, Failure> {
        if self.step().verifies.is_empty() || !self.run().takes_snapshots {
            return Ok(None);
        }
        let named = survey::uses(
            self.frame.graph.exprs(),
            |kind| matches!(kind, ExprKind::Passed(index) if *index == self.index),
        );
        named
            .then(|| {
                Ok(self
                    .run()
                    .snapshots
                    .seal(&self.protection_outside_work()?)?)
            })
            .transpose()
    }

    /// None if `passed(step)` holds, else why not. Boxed, since that step's checks may ask the same of another.
    pub fn why_not_passed(
        &self,
        index: StepIndex,
    ) -> BoxFuture<'_, Result<Option<String>, Failure>> {
        async move {
            let other = self.at(index);
            if other
                .end()
                .is_none_or(|end| end.status != StepStatus::Passed)
            {
                return Ok(Some(format!("`{}` has not passed", other.key)));
            }
            for unit in other.units() {
                if let Some(reason) = unit.why_stale().await? {
                    return Ok(Some(reason));
                }
            }
            Ok(None)
        }
        .boxed()
    }

    async fn why_stale(&self) -> Result<Option<String>, Failure> {
        let snapshots = &self.run().snapshots;
        let end = self.end().unwrap_or_default();
        if let Some(seal) = &end.seal {
            let breaches = snapshots.breaches(seal)?;
            if !breaches.is_empty() {
                let files = super::protect::list(&breaches);
                return Ok(Some(format!(
                    "files that `{}` protects have changed since it passed:\n{files}",
                    self.key
                )));
            }
            if snapshots.take()? == seal.snapshot {
                return Ok(None);
            }
        }
        let step = self.step();
        if step.verifies_a_result() {
            return Ok(Some(format!(
                "files have changed since `{}` passed, and a check of it reads what its commands printed then",
                self.key
            )));
        }
        // A recorded output may be a baseline to compare with, or a reading that is now out of date.
        let now = self.outputs_now(end.outputs.clone()).await?;
        for outputs in [&now]
            .into_iter()
            .chain((now != end.outputs).then_some(&end.outputs))
        {
            for check in step.requires.iter().chain(&step.verifies) {
                if let Tested::Unmet(unmet) = self.test(check, outputs, None).await? {
                    let unmet = unmet.full_text();
                    return Ok(Some(format!(
                        "files have changed since `{}` passed, and now: {unmet}",
                        self.key
                    )));
                }
            }
        }
        Ok(None)
    }

    /// The step's outputs, with those that its checks read computed anew.
    async fn outputs_now(&self, mut outputs: Values) -> Result<Values, Failure> {
        let read = self.step().verified_names();
        for output in self
            .step()
            .outputs
            .iter()
            .filter(|output| read.contains(&output.name))
        {
            if let Some(expr) = &output.value {
                let value = self.value(expr, &outputs).await?;
                outputs.insert(output.name.clone(), value);
            }
        }
        Ok(outputs)
    }
}
