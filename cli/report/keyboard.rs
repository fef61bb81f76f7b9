//! Reads a line from the terminal without blocking the run, so that a signal still interrupts it.

use std::{
    fs::File,
    io::{self, Read},
    os::fd::AsFd,
    time::Duration,
};

pub const POLL: Duration = Duration::from_millis(30);

/// After this long without an answer, nobody is taken to be there.
pub const PATIENCE: Duration = Duration::from_secs(30 * 60);

/// Stdin, with no buffer of ours to hide what is waiting in it.
pub struct Keyboard(File);

impl Keyboard {
    pub fn open() -> Option<Self> {
        Some(Self(io::stdin().as_fd().try_clone_to_owned().ok()?.into()))
    }

    /// Drops what was typed so far: it was no answer to a question that had not been asked. Says whether a line
    /// had been begun and not ended. None if input has ended.
    pub fn discard_typed(&mut self) -> Option<bool> {
        while Self::has_input() {
            self.read()?;
        }
        // The terminal keeps a line that has not been ended to itself, except while it gives keys one by one.
        // SAFETY: each pointer is to a `termios` that outlives the call. All zeroes is a valid one.
        unsafe {
            let mut lines: libc::termios = std::mem::zeroed();
            if libc::tcgetattr(libc::STDIN_FILENO, &mut lines) != 0 {
                return None;
            }
            let mut keys = lines;
            keys.c_lflag &= !libc::ICANON;
            keys.c_cc[libc::VMIN] = 1;
            libc::tcsetattr(libc::STDIN_FILENO, libc::TCSANOW, &keys);
            let was_begun = Self::has_input();
            libc::tcsetattr(libc::STDIN_FILENO, libc::TCSAFLUSH, &lines);
            Some(was_begun)
        }
    }

    /// None for silence or the end of input.
    pub async fn line(&mut self) -> Option<String> {
        let typing = async {
            let mut line = Vec::new();
            while !line.ends_with(b"\n") {
                if Self::has_input() {
                    line.extend(self.read()?)
                } else {
                    tokio::time::sleep(POLL).await
                }
            }
            Some(String::from_utf8_lossy(&line).trim().to_owned())
        };
        tokio::time::timeout(PATIENCE, typing).await.ok()?
    }

    pub fn has_input() -> bool {
        Self::wait(Duration::ZERO)
    }

    /// Blocks until there is input, or for `most`. Says whether there is.
    pub fn wait(most: Duration) -> bool {
        let mut request = libc::pollfd {
            fd: libc::STDIN_FILENO,
            events: libc::POLLIN,
            revents: 0,
        };
        // SAFETY: the pointer is to one `pollfd` that outlives the call.
        unsafe { libc::poll(&mut request, 1, most.as_millis() as libc::c_int) > 0 }
    }

    /// A terminal gives at most one line a read.
    pub fn read(&mut self) -> Option<Vec<u8>> {
        let mut buffer = [0; 4096];
        let length = self.0.read(&mut buffer).ok().filter(|&length| length > 0)?;
        Some(buffer[..length].to_vec())
    }
}
