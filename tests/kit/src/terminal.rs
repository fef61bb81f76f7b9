//! A program at a pseudo-terminal, whose output goes through a terminal emulator.

use std::{
    ffi::CStr,
    fs::File,
    io::{Read, Write},
    num::NonZeroU16,
    os::{
        fd::AsRawFd,
        unix::{
            fs::OpenOptionsExt,
            process::{CommandExt, ExitStatusExt},
        },
    },
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread::JoinHandle,
};

use crate::{Args, Project, output::poll};

const SCROLLBACK: usize = 5000;

/// The program is killed if this is dropped.
pub struct Terminal {
    child: Child,
    keyboard: File,
    display: Arc<Mutex<Display>>,
    reader: Option<JoinHandle<()>>,
}

struct Display {
    emulator: vt100::Parser,
    bytes: Vec<u8>,
}

impl Terminal {
    pub fn start(project: &Project, args: impl Args) -> Self {
        Self::sized(project.command(args), 100, 40)
    }

    /// The terminal is the program's controlling one, so Ctrl-C is a signal.
    pub fn sized(mut command: Command, columns: u16, rows: u16) -> Self {
        let (keyboard, tty) = open_pair();
        set_size(&keyboard, columns, rows);
        let stream = || Stdio::from(tty.try_clone().unwrap());
        command
            .env("TERM", "xterm")
            .stdin(stream())
            .stdout(stream())
            .stderr(stream());
        // SAFETY: these calls are async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                // Tests that were started in the background, or by `nohup`, would pass these on as ignored.
                for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP, libc::SIGTSTP] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            })
        };
        let display = Arc::new(Mutex::new(Display {
            emulator: vt100::Parser::new(non_zero(rows), non_zero(columns), SCROLLBACK),
            bytes: Vec::new(),
        }));
        let mut output = keyboard.try_clone().unwrap();
        let sink = display.clone();
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                let mut display = sink.lock().unwrap();
                display.emulator.process(&buffer[..length]);
                display.bytes.extend(&buffer[..length]);
            }
        });
        Self {
            child: command.spawn().unwrap(),
            keyboard,
            display,
            reader: Some(reader),
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn screen(&self) -> vt100::Screen {
        self.display.lock().unwrap().emulator.screen().clone()
    }

    /// The scrollback, then the screen. A line that the terminal itself wrapped is whole again.
    pub fn text(&self) -> String {
        let mut screen = self.screen();
        screen.set_scrollback(SCROLLBACK);
        let mut text = String::new();
        while screen.scrollback() > 0 {
            text.extend(screen.rows(0, screen.size().1.get()).next());
            if !screen.row_wrapped(0) {
                text.push('\n');
            }
            screen.set_scrollback(screen.scrollback() - 1);
        }
        text + &screen.contents()
    }

    /// All that the program has written, with its escapes.
    pub fn written(&self) -> String {
        String::from_utf8_lossy(&self.display.lock().unwrap().bytes).into_owned()
    }

    /// Waits until the text is on the screen or in the scrollback.
    #[track_caller]
    pub fn sees(self, text: &str) -> Self {
        self.until(text, |terminal| terminal.text().contains(text))
    }

    #[track_caller]
    pub fn until(self, what: &str, condition: impl Fn(&Self) -> bool) -> Self {
        let mut has_held = false;
        // Nothing more comes once the output has ended.
        poll(|| {
            let has_ended = self.reader.as_ref().is_none_or(JoinHandle::is_finished);
            has_held = condition(&self);
            has_held || has_ended
        });
        assert!(has_held, "gave up waiting for {what:?}:\n{}", self.text());
        self
    }

    pub fn types(mut self, keys: &str) -> Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(self, columns: u16, rows: u16) -> Self {
        let mut display = self.display.lock().unwrap();
        display.emulator.set_size(non_zero(rows), non_zero(columns));
        set_size(&self.keyboard, columns, rows);
        drop(display);
        self
    }

    /// Whether it is as a shell expects it: echoing whole lines, with the cursor shown.
    pub fn is_restored(&self) -> bool {
        // SAFETY: all zeroes are a valid `termios`, and the call only fills it in.
        let mode = unsafe {
            let mut mode = std::mem::zeroed();
            assert_eq!(libc::tcgetattr(self.keyboard.as_raw_fd(), &mut mode), 0);
            mode
        };
        let wanted = libc::ICANON | libc::ECHO;
        mode.c_lflag & wanted == wanted && !self.screen().hide_cursor()
    }

    /// Also asserts that the terminal was restored. Death by a signal is 128 plus its number.
    #[track_caller]
    pub fn exits(mut self, code: i32) -> Self {
        let has_ended = poll(|| self.child.try_wait().unwrap().is_some());
        assert!(has_ended, "it did not end:\n{}", self.text());
        self.reader.take().unwrap().join().unwrap();
        let status = self.child.wait().unwrap();
        let found = status.code().or(status.signal().map(|signal| 128 + signal));
        assert_eq!(found, Some(code), "{}", self.text());
        assert!(self.is_restored(), "the terminal was not restored");
        self
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Our end and the program's. Unlike those of `openpty`, they can't leak to a child that another thread starts.
fn open_pair() -> (File, File) {
    static NAMING: Mutex<()> = Mutex::new(());
    let mut options = File::options();
    options.read(true).write(true).custom_flags(libc::O_NOCTTY);
    let ours = options.open("/dev/ptmx").unwrap();
    let _naming = NAMING.lock().unwrap();
    // SAFETY: the descriptor is open, and the lock keeps other threads from overwriting the name.
    let name = unsafe {
        assert_eq!(libc::grantpt(ours.as_raw_fd()), 0);
        assert_eq!(libc::unlockpt(ours.as_raw_fd()), 0);
        let name = libc::ptsname(ours.as_raw_fd());
        assert!(!name.is_null());
        CStr::from_ptr(name)
    };
    let theirs = options.open(name.to_str().unwrap()).unwrap();
    (ours, theirs)
}

fn set_size(terminal: &File, columns: u16, rows: u16) {
    let size = libc::winsize {
        ws_row: rows,
        ws_col: columns,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: the pointer is to a `winsize` that outlives the call.
    assert_eq!(
        unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, &size) },
        0
    );
}

fn non_zero(size: u16) -> NonZeroU16 {
    NonZeroU16::new(size).unwrap()
}
