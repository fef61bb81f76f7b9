//! Writing to stdout and stderr, so that a reader that has stopped can't keep a signal from taking effect.

use std::{
    io::{self, ErrorKind, Write},
    os::fd::{AsRawFd, RawFd},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use crate::signals;

/// How long a reader may make no room, once a signal has come.
const PATIENCE: Duration = Duration::from_secs(3);
const POLL_MILLISECONDS: libc::c_int = 100;

pub fn to_stdout(text: &str) -> io::Result<()> {
    static IS_GIVEN_UP: AtomicBool = AtomicBool::new(false);
    write(io::stdout().lock(), text.as_bytes(), &IS_GIVEN_UP)
}

pub fn to_stderr(text: &str) -> io::Result<()> {
    static IS_GIVEN_UP: AtomicBool = AtomicBool::new(false);
    write(io::stderr().lock(), text.as_bytes(), &IS_GIVEN_UP)
}

/// A reader that is given up counts as gone from then on, so what it has got has no gap.
fn write(
    mut stream: impl Write + AsRawFd,
    mut bytes: &[u8],
    is_given_up: &AtomicBool,
) -> io::Result<()> {
    stream.flush()?;
    let fd = stream.as_raw_fd();
    while !bytes.is_empty() {
        if is_given_up.load(Relaxed) || !wait_for_room(fd) {
            is_given_up.store(true, Relaxed);
            return Err(ErrorKind::BrokenPipe.into());
        }
        // A pipe that has room takes this much without blocking.
        let length = bytes.len().min(libc::PIPE_BUF);
        // SAFETY: `bytes` has at least `length` bytes, and outlives the call.
        match usize::try_from(unsafe { libc::write(fd, bytes.as_ptr().cast(), length) }) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(_) => {
                let error = io::Error::last_os_error();
                if !matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) {
                    return Err(error);
                }
            }
        }
    }
    Ok(())
}

/// False if the reader is to be given up. Until a signal comes it may take any time, and the run waits with it.
fn wait_for_room(fd: RawFd) -> bool {
    let mut request = libc::pollfd {
        fd,
        events: libc::POLLOUT,
        revents: 0,
    };
    let mut signalled_at = None;
    // SAFETY: the pointer is to one `pollfd` that outlives the call.
    while unsafe { libc::poll(&mut request, 1, POLL_MILLISECONDS) } <= 0 {
        if signals::received().is_some()
            && signalled_at.get_or_insert_with(Instant::now).elapsed() > PATIENCE
        {
            return false;
        }
    }
    true
}
