//! A long-lived child that speaks a protocol on its standard input and output.

use std::{io, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    io::AsyncReadExt,
    process::{ChildStdin, ChildStdout},
    sync::watch,
};

use super::{Exit, capture::Kept, group::Group, processes::Started};
use crate::base::Masker;

const STDERR_BYTES: usize = 4000;

pub struct Server {
    pub stdin: ChildStdin,
    /// Not masked: mask what is taken from it.
    pub stdout: ChildStdout,
    pub handle: ServerHandle,
}

/// Dropping the last copy kills the server.
#[derive(Clone)]
pub struct ServerHandle {
    group: Arc<Group>,
    stderr: Arc<Mutex<Kept>>,
    exit: watch::Receiver<Option<Exit>>,
}

impl Server {
    pub(super) fn new(started: Started, masker: Arc<Masker>) -> io::Result<Self> {
        let Started {
            mut child,
            group,
            script,
        } = started;
        let (Some(stdin), Some(stdout), Some(mut pipe)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("the server's streams are not pipes"));
        };
        let stderr = Arc::new(Mutex::new(Kept::new(STDERR_BYTES)));
        let kept = stderr.clone();
        let reading = tokio::spawn(async move {
            let mut pending = Vec::with_capacity(4096);
            let mut open = true;
            while open {
                open = matches!(pipe.read_buf(&mut pending).await, Ok(1..));
                masker.drain(&mut pending, !open, |bytes| kept.lock().push(bytes));
            }
        });
        let (ended, exit) = watch::channel(None);
        let reaping = group.wait_for(child);
        tokio::spawn(async move {
            let _script = script;
            let status = reaping.await;
            // Its last words usually say why it ended.
            let _ = tokio::time::timeout(Duration::from_millis(100), reading).await;
            ended.send_replace(status.ok().map(Exit::from));
        });
        Ok(Self {
            stdin,
            stdout,
            handle: ServerHandle {
                group,
                stderr,
                exit,
            },
        })
    }
}

impl ServerHandle {
    /// The start and the end of what it has written to standard error, masked.
    pub fn stderr(&self) -> String {
        self.stderr.lock().text()
    }

    /// Asks it to stop.
    pub fn terminate(&self) {
        self.group.signal(rustix::process::Signal::TERM);
    }

    /// Waits until the server ends. `None` if the system won't say how.
    pub async fn ended(&self) -> Option<Exit> {
        *self.exit.clone().wait_for(Option::is_some).await.ok()?
    }
}
