//! Running checks, and asking whether a step that passed still does.

use std::time::Instant;

use futures_util::{FutureExt, future::BoxFuture};
use skillrun_grammar::{Check, Expr, ExprKind, StepIndex, Var, Work};

use super::site::Site;
use crate::{
    process::clip,
    record::{CheckKind, CheckOutcome, CheckRun, Event, Failure, StepStatus, Values},
    workspace::Seal,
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
            self.check(kind, check, locals).await?.map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    pub async fn holds(&self, kind: CheckKind, check: &Check, locals: &Values) -> Result<bool, Failure> {
        Ok(self.check(kind, check, locals).await?.is_none())
    }

    async fn check(
        &self,
        kind: CheckKind,
        check: &Check,
        locals: &Values,
    ) -> Result<Option<Failure>, Failure> {
        let (started, evidence) = (Instant::now(), Default::default());
        let result = self.test_with_evidence(check, locals, None, &evidence).await;
        let seen = evidence.into_inner().join("\n");
        self.record_check(kind, check.text.clone(), self.line(check.expr.span), &result, &seen, started);
        result
    }

    /// `result` is Ok(None) if the check held, Ok(Some) if it did not, and Err if it had no value.
    pub fn record_check(
        &self,
        kind: CheckKind,
        text: String,
        line: usize,
        result: &Result<Option<Failure>, Failure>,
        seen: &str,
        started: Instant,
    ) {
        let (outcome, output) = match result {
            Ok(None) => (CheckOutcome::Held, clip(seen, HELD_OUTPUT_BYTES).into_owned()),
            Ok(Some(unmet)) => (CheckOutcome::Failed, unmet.output.clone()),
            Err(error) => (CheckOutcome::Error, error.full_text()),
        };
        let check =
            CheckRun { kind, text, line, outcome, output, duration_ms: started.elapsed().as_millis() as u64 };
        self.run().record(Event::Checked { step: self.key.clone(), check });
    }

    /// What `passed()` will compare the workspace with, if any expression names this step.
    pub fn seal_for_passed(&self) -> Result<Option<Seal>, Failure> {
        if self.step().verifies.is_empty() || !self.run().takes_snapshots {
            return Ok(None);
        }
        let named = super::survey::uses(
            self.frame.graph.exprs(),
            |kind| matches!(kind, ExprKind::Passed(index) if *index == self.index),
        );
        named.then(|| Ok(self.run().snapshots.seal(&self.protection_outside_work()?)?)).transpose()
    }

    /// None if `passed(step)` holds, else why not. Boxed, since that step's checks may ask the same of another.
    pub fn why_not_passed(&self, index: StepIndex) -> BoxFuture<'_, Result<Option<String>, Failure>> {
        async move {
            let other = self.at(index);
            if other.end().is_none_or(|end| end.status != StepStatus::Passed) {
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
        let (snapshots, end) = (&self.run().snapshots, self.end().unwrap_or_default());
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
        let (outputs, unrepeatable) = self.outputs_now(end.outputs).await?;
        if step.verifies.iter().all(|check| reads(&check.expr, &unrepeatable)) {
            return Ok(Some(format!(
                "files have changed since `{}` passed, and its checks read only what its commands printed then",
                self.key
            )));
        }
        for check in step.requires.iter().chain(&step.verifies) {
            if let Some(unmet) = self.test(check, &outputs, None).await? {
                return Ok(Some(format!(
                    "files have changed since `{}` passed, and now: {}",
                    self.key,
                    unmet.full_text()
                )));
            }
        }
        Ok(None)
    }

    /// The step's outputs, with those that its checks read computed anew. Also the names of the values that can't
    /// be, since they come from a `run` command.
    async fn outputs_now(&self, mut outputs: Values) -> Result<(Values, Vec<&str>), Failure> {
        let step = self.step();
        let computed: Vec<_> = step
            .outputs
            .iter()
            .filter_map(|output| Some((output.name.as_str(), output.value.as_ref()?)))
            .collect();
        let mut needed: Vec<_> = step.verifies.iter().map(|check| &check.expr).collect();
        for (name, expr) in computed.iter().rev() {
            if needed.iter().any(|reader| reads(reader, &[name])) {
                needed.push(expr);
            }
        }
        let mut unrepeatable = match &step.work {
            Work::Run(actions) => actions.iter().filter_map(|action| action.name.as_deref()).collect(),
            _ => Vec::new(),
        };
        for (name, expr) in computed {
            if reads(expr, &unrepeatable) {
                unrepeatable.push(name);
            } else if needed.iter().any(|other| std::ptr::eq(*other, expr)) {
                let value = self.value(expr, &outputs).await?;
                outputs.insert(name.to_owned(), value);
            }
        }
        Ok((outputs, unrepeatable))
    }
}

/// Whether it reads one of these values of its own step.
fn reads(expr: &Expr, names: &[&str]) -> bool {
    super::survey::uses(
        [expr],
        |kind| matches!(kind, ExprKind::Var(Var::Local(name)) if names.contains(&name.as_str())),
    )
}
