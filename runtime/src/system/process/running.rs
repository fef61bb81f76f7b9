//! Waits for a started command, and reads its output meanwhile.

use std::{
    io,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::unix::pipe::Receiver,
    task::JoinHandle,
    time::timeout,
};

use super::{
    Exit, Finished,
    capture::{Capture, Stream},
    group::{GRACE, Groups},
    leftovers::Awaited,
    processes::Started,
};

/// How long output is still read after the command has ended, when something that it started holds the pipe.
const LATE_OUTPUT: Duration = Duration::from_millis(50);

/// Dropping it kills the command and everything that the command started.
pub struct Running {
    started: Started,
    groups: Arc<Groups>,
    pipes: [Option<Receiver>; 2],
    progress: Progress,
    stdin: Option<Vec<u8>>,
    timeout: Duration,
    start: Instant,
    /// Set if what it leaves running is a model's leftover.
    awaited: Option<Awaited>,
}

/// A view of a running command's output.
#[derive(Clone)]
pub struct Progress(Arc<Mutex<Capture>>);

impl Progress {
    /// The output since the last call, and the file that holds it if it is long. What is taken here is
    /// missing from [`Finished::output`].
    pub fn take(&self) -> (String, Option<PathBuf>) {
        self.0.lock().take_output()
    }
}

impl Running {
    pub(super) fn new(
        started: Started,
        groups: Arc<Groups>,
        pipes: [Option<Receiver>; 2],
        capture: Capture,
        stdin: Option<Vec<u8>>,
        timeout: Duration,
        awaited: Option<Awaited>,
    ) -> Self {
        let progress = Progress(Arc::new(Mutex::new(capture)));
        Self {
            started,
            groups,
            pipes,
            progress,
            stdin,
            timeout,
            start: Instant::now(),
            awaited,
        }
    }

    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    /// Goes on by itself. Aborting the task kills it.
    pub fn detach(mut self) -> JoinHandle<io::Result<Finished>> {
        if let Some(awaited) = self.awaited.take() {
            awaited.leave(&self.started.group);
        }
        tokio::spawn(self.finish())
    }

    pub async fn finish(mut self) -> io::Result<Finished> {
        let Started {
            mut child,
            group,
            script: _script,
        } = self.started;
        let pid = child.id();
        let input = child.stdin.take().zip(self.stdin);
        let feed = async {
            if let Some((mut pipe, bytes)) = input {
                // A command is free to ignore its input.
                let _ = pipe.write_all(&bytes).await;
            }
        };
        let wait = async {
            if let Ok(status) = timeout(self.timeout, group.wait_for(&mut child)).await {
                return status.map(Exit::from);
            }
            group.signal(Signal::TERM);
            let _ = timeout(GRACE, group.wait_for(&mut child)).await;
            group.signal(Signal::KILL);
            // Reaped in the background, the leader would free the group's id unnoticed.
            let _ = timeout(GRACE, group.wait_for(&mut child)).await;
            Ok(Exit::TimedOut)
        };
        let serve = async {
            tokio::join!(feed, read_both(&mut self.pipes, &self.progress));
            std::future::pending().await
        };
        let exit = tokio::select! {
            biased;
            exit = wait => exit?,
            never = serve => never,
        };
        let duration = self.start.elapsed();
        tracing::debug!(pid, ?exit, ?duration, "a process ended");

        let _ = timeout(LATE_OUTPUT, read_both(&mut self.pipes, &self.progress)).await;
        for mut pipe in self.pipes.into_iter().flatten() {
            // Closing the pipe would kill a server left in the background at its next line of output.
            tokio::spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
        if let Some(awaited) = self.awaited {
            awaited.leave(&group);
        }
        self.groups.release(group);
        Ok(self.progress.0.lock().finish(exit, duration))
    }
}

async fn read_both([out, err]: &mut [Option<Receiver>; 2], progress: &Progress) {
    tokio::join!(biased; read(out, Stream::Out, progress), read(err, Stream::Err, progress));
}

/// Reads to the end and then closes the pipe. Nothing is lost if it is cancelled.
async fn read(pipe: &mut Option<Receiver>, stream: Stream, progress: &Progress) {
    let Some(receiver) = pipe else { return };
    let mut chunk = Vec::with_capacity(64 << 10);
    while let Ok(1..) = receiver.read_buf(&mut chunk).await {
        progress.0.lock().push(stream, &chunk);
        chunk.clear();
    }
    *pipe = None;
}
