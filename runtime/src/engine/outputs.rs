//! Computing a step's outputs.

use skillrun_grammar::{Expr, Output};

use super::{
    context::StepContext,
    eval::{self, Evaluator},
};
use crate::record::{Failure, Values};

/// The outputs that the work has `given`, with all the computed ones.
pub(super) async fn all(cx: &StepContext, given: &Values) -> Result<Values, Failure> {
    compute(cx, given, cx.step().outputs.iter().collect()).await
}

/// As [`all`], computing only those that these expressions read.
pub(super) async fn read_by(
    cx: &StepContext,
    exprs: &[&Expr],
    given: &Values,
) -> Result<Values, Failure> {
    let step = cx.step();
    let read: Vec<_> = exprs
        .iter()
        .flat_map(|expr| step.names_read_in(expr))
        .collect();
    let wanted = step
        .outputs
        .iter()
        .filter(|output| read.contains(&output.name));
    compute(cx, given, wanted.collect()).await
}

/// The values with which a check that is asked again must hold. A recorded output may be a baseline to compare
/// with, or a reading that is now out of date, so they are both the recorded outputs and those computed anew.
pub(super) async fn readings(
    cx: &StepContext,
    exprs: &[&Expr],
    recorded: &Values,
) -> Result<Vec<Values>, Failure> {
    let mut readings = vec![read_by(cx, exprs, recorded).await?, recorded.clone()];
    readings.dedup();
    Ok(readings)
}

async fn compute(
    cx: &StepContext,
    given: &Values,
    wanted: Vec<&Output>,
) -> Result<Values, Failure> {
    let mut values = given.clone();
    for output in wanted {
        let Some(expr) = &output.value else { continue };
        let value = Evaluator::new(cx).with_locals(&values).value(expr).await?;
        let value = eval::admit(&output.ty, value, &cx.scope.root).map_err(|mismatch| {
            let message = format!(
                "the output `{}` must be {}: {mismatch}",
                output.name, output.ty
            );
            Failure::error(message).at_line(cx.line(output.span))
        })?;
        values.insert(output.name.clone(), value);
    }
    Ok(values)
}
