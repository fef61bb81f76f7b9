//! Doing a command's work so that a signal stops it cleanly.

use std::process::ExitCode;

use futures_util::FutureExt;
use skillrun_runtime::{
    engine::{Interrupt, Runner, StartError},
    record::{State, exit},
};

use crate::{
    context::Context,
    report::{Reporter, WatchArgs, output},
    signals::forward_signals,
};

/// Does `work` with a runner that reports, asks at the terminal and stops on a signal.
pub fn drive(
    context: &Context,
    watch: &WatchArgs,
    work: impl AsyncFnOnce(&Runner) -> Result<State, StartError>,
    exit_code: impl FnOnce(&State) -> u8,
) -> anyhow::Result<ExitCode> {
    let reporter = Reporter::new(watch, &context.host);
    let mut runner = context.runner();
    runner.observers.push(reporter.clone());
    runner.person = reporter.interactive().then(|| reporter.clone() as _);
    runner.viewer = (!watch.quiet).then(|| reporter.clone() as _);
    let state = context.block_on(async {
        forward_signals(&runner.interrupt)?;
        anyhow::Ok(work(&runner).await?)
    })??;
    let code = exit_code(&state);
    // Passed up, this error would exit 2, which says that nothing ran.
    let reported = reporter.finish(&state);
    let junit = watch.report.junit.as_ref();
    let left_out = junit.map_or(Ok(()), |path| runner.leave_out(&state, path));
    if let Err(error) = reported.and(left_out.map_err(Into::into)) {
        output::error(&format!("a report can't be written: {error}"));
        return Ok(code.max(exit::FAILED).into());
    }
    Ok(code.into())
}

/// Does `work` unless a signal comes first. Dropping it then stops its commands and removes its scratch folders.
pub fn unless_signalled(
    context: &Context,
    work: impl Future<Output = anyhow::Result<ExitCode>>,
) -> anyhow::Result<ExitCode> {
    context.block_on(async {
        let interrupt = Interrupt::default();
        forward_signals(&interrupt)?;
        tokio::select! {
            signal = interrupt.raised() => Ok(ExitCode::from(exit::of_signal(signal))),
            code = work => code,
        }
    })?
}

/// Does blocking `work` on another thread, while this one raises `interrupt` for signals. Returns the last signal.
pub fn while_listening(
    context: &Context,
    interrupt: &Interrupt,
    work: impl FnOnce() -> std::io::Result<()> + Send,
) -> anyhow::Result<Option<i32>> {
    std::thread::scope(|scope| {
        context.block_on(async {
            forward_signals(interrupt)?;
            let (sender, ended) = tokio::sync::oneshot::channel();
            scope.spawn(|| sender.send(work()));
            ended.await??;
            Ok(interrupt.raised().now_or_never())
        })?
    })
}
