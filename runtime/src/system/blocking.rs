//! Work that blocks, moved off the async thread.

use std::{io, panic};

/// Runs `work` on one of Tokio's threads for that. If the future is dropped, the work goes on unwatched.
pub async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    let joined = tokio::task::spawn_blocking(work).await;
    joined.map_err(|error| match error.try_into_panic() {
        Ok(payload) => panic::resume_unwind(payload),
        Err(cancelled) => cancelled.into(),
    })
}
