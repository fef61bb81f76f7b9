//! The threads of a batch. Snapshots and journals block, so each job has one, with an async runtime of its own.

use std::{io, thread};

use parking_lot::Mutex;

/// As much as the main thread has, where a single run goes.
const STACK_BYTES: usize = 8 << 20;

/// Does `work` on every task, `jobs` at a time. A group's tasks go one after another.
pub(super) fn for_each<T: Send>(
    groups: Vec<Vec<T>>,
    jobs: usize,
    work: impl AsyncFn(T) + Sync,
) -> io::Result<()> {
    let jobs = jobs.min(groups.len());
    let queue = Mutex::new(groups.into_iter());
    let job = || -> io::Result<()> {
        for task in std::iter::from_fn(|| queue.lock().next()).flatten() {
            // A runtime for each task, so that nothing which one run started lives on into the next.
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?;
            runtime.block_on(work(task));
            runtime.shutdown_background();
        }
        Ok(())
    };
    thread::scope(|scope| {
        let start = |_| {
            thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, job)
        };
        let threads = (0..jobs).map(start).collect::<io::Result<Vec<_>>>()?;
        threads.into_iter().try_for_each(|thread| {
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}
