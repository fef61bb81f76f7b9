//! Work that blocks, moved off the async thread.

use std::{io, panic, thread};

/// Runs `work` on a thread of its own. Unlike Tokio's pool, nothing waits for that thread at exit, so a run
/// can end while a huge file is still being read.
pub async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    thread::Builder::new().spawn(move || {
        sender
            .send(panic::catch_unwind(panic::AssertUnwindSafe(work)))
            .is_ok()
    })?;
    let result = receiver.await.map_err(io::Error::other)?;
    Ok(result.unwrap_or_else(|payload| panic::resume_unwind(payload)))
}
