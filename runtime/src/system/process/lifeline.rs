//! A pipe that the kernel ties to a process group itself, not to its id, which may pass to a stranger.

use std::{
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::fd::{AsRawFd, RawFd},
};

use rustix::process::{Pid, Signal};

/// Chooses the signal that a descriptor's owner gets when something happens at the other end.
const F_SETSIG: libc::c_int = 10;

/// When it closes the group is killed, so the group dies even with a runner that is itself killed.
pub(super) struct Lifeline {
    reader: PipeReader,
    writer: PipeWriter,
}

impl Lifeline {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        // Either end may close first, so both are armed.
        for end in [reader.as_raw_fd(), writer.as_raw_fd()] {
            set(end, F_SETSIG, libc::SIGKILL)?;
            set(end, libc::F_SETFL, libc::O_ASYNC)?;
        }
        Ok(Self { reader, writer })
    }

    /// The group's leader must not have been reaped yet.
    pub fn tied_to(self, group: Pid) -> io::Result<Self> {
        for end in [self.reader.as_raw_fd(), self.writer.as_raw_fd()] {
            set(end, libc::F_SETOWN, -group.as_raw_nonzero().get())?;
        }
        Ok(self)
    }

    /// Signals whatever is left of the group. A pidfd can do that only from Linux 6.9 on.
    pub fn send(&self, signal: Signal) -> io::Result<()> {
        let reader = self.reader.as_raw_fd();
        let writer = self.writer.as_raw_fd();
        // A write sets off the reading end. The read that empties the pipe would set off the other.
        set(writer, libc::F_SETFL, 0)?;
        set(reader, F_SETSIG, signal.as_raw())?;
        (&self.writer).write_all(&[0])?;
        (&self.reader).read_exact(&mut [0])?;
        set(reader, F_SETSIG, libc::SIGKILL)?;
        set(writer, libc::F_SETFL, libc::O_ASYNC)
    }
}

fn set(end: RawFd, request: libc::c_int, value: libc::c_int) -> io::Result<()> {
    // SAFETY: the descriptor is open, and each request that is made here takes one integer.
    match unsafe { libc::fcntl(end, request, value) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
