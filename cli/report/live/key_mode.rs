//! The terminal mode in which keys arrive one by one and unechoed, and putting the old one back however we end.
//!
//! Signal keys and output processing stay on, so Ctrl-C, Ctrl-Z and plain printing work as ever.

use std::{
    io,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
};

use libc::{STDERR_FILENO, STDIN_FILENO, c_int, termios};

use crate::report::output;

/// The signals that stop or end the process with no code of ours run. The run's own handlers take the others.
const SIGNALS: [c_int; 3] = [libc::SIGTSTP, libc::SIGQUIT, libc::SIGABRT];
const HIDE_CURSOR: &str = "\x1b[?25l";
const CLEAR_AND_SHOW_CURSOR: &str = "\r\x1b[J\x1b[?25h";

/// The mode that the terminal was found in. These are statics for the sake of the handlers.
static FOUND: OnceLock<termios> = OnceLock::new();
static IS_ON: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// A lock on the terminal, of a kind that a handler may take.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Turns the mode on, or on again after a stop. False while the keyboard is the shell's or a pager's.
pub fn enter() -> bool {
    uninterrupted(turn_on)
}

/// Writes to the terminal, but never between a handler's putting it back and the end or stop of the process.
pub fn paint(text: &str) {
    uninterrupted(|| output::tell_verbatim(text));
}

/// Keeps the handlers waiting until `work` is done.
fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    // A handler may be waiting on a thread that holds this lock, so it comes first.
    let _stderr = io::stderr().lock();
    // A handler on this thread would wait forever.
    let mut mask = signal_set();
    // SAFETY: the pointers are to sets that outlive the call.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &signal_set(), &mut mask) };
    let result = exclusively(work);
    // SAFETY: as above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut()) };
    result
}

fn exclusively<T>(work: impl FnOnce() -> T) -> T {
    while IS_TAKEN.swap(true, SeqCst) {
        thread::yield_now();
    }
    let result = work();
    IS_TAKEN.store(false, SeqCst);
    result
}

fn signal_set() -> libc::sigset_t {
    // SAFETY: the set is made empty before it is used.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in SIGNALS {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

fn turn_on() -> bool {
    // SAFETY: each call gets plain values, or a pointer to a `termios` that outlives it. All zeroes is a valid one.
    unsafe {
        let foreground = libc::tcgetpgrp(STDIN_FILENO);
        let is_in_background = foreground > 0 && foreground != libc::getpgrp();
        let mut mode: termios = std::mem::zeroed();
        if IS_EXITING.load(SeqCst)
            || is_in_background
            || libc::tcgetattr(STDIN_FILENO, &mut mode) != 0
        {
            IS_ON.store(false, SeqCst);
            return false;
        }
        if mode.c_lflag & libc::ICANON == 0 {
            return IS_ON.load(SeqCst);
        }
        FOUND.get_or_init(|| {
            libc::atexit(on_exit);
            mode
        });
        SIGNALS.into_iter().for_each(catch);
        mode.c_lflag &= !(libc::ICANON | libc::ECHO);
        mode.c_cc[libc::VMIN] = 1;
        mode.c_cc[libc::VTIME] = 0;
        IS_ON.store(true, SeqCst);
        output::tell_verbatim(HIDE_CURSOR);
        libc::tcsetattr(STDIN_FILENO, libc::TCSANOW, &mode) == 0
    }
}

/// Puts the terminal back, and clears the board. A signal handler may call it.
pub fn leave() {
    if let Some(found) = FOUND.get().filter(|_| IS_ON.swap(false, SeqCst)) {
        let text = CLEAR_AND_SHOW_CURSOR;
        // SAFETY: both pointers are to statics, and both functions are async-signal-safe.
        unsafe {
            libc::tcsetattr(STDIN_FILENO, libc::TCSANOW, found);
            libc::write(STDERR_FILENO, text.as_ptr().cast(), text.len());
        }
    }
}

/// Handles the signal once, unless it is ignored or has a handler.
fn catch(signal: c_int) {
    // SAFETY: the pointers are to a `sigaction` that outlives the calls, and the handler is async-signal-safe.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        if action.sa_sigaction == libc::SIG_DFL {
            action.sa_sigaction = on_signal as *const () as usize;
            action.sa_flags = libc::SA_RESETHAND | libc::SA_NODEFER | libc::SA_RESTART;
            // One handler must not interrupt another.
            action.sa_mask = signal_set();
            libc::sigdelset(&mut action.sa_mask, signal);
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

extern "C" fn on_signal(signal: c_int) {
    exclusively(|| {
        leave();
        // SAFETY: it takes no pointer. The signal has its default action again.
        unsafe { libc::raise(signal) };
    });
}

/// A panic on the main thread ends here too.
extern "C" fn on_exit() {
    IS_EXITING.store(true, SeqCst);
    leave();
}

#[cfg(test)]
mod tests {
    use std::{env, io::Read, process::Command};

    use skillrun_testkit::Terminal;

    /// No input makes the binary panic, so the test starts itself on a terminal.
    #[test]
    fn the_terminal_is_restored_after_a_panic() {
        const IS_CHILD: &str = "IS_ON_A_TERMINAL";
        if env::var_os(IS_CHILD).is_some() {
            assert!(super::enter());
            println!("waiting for a key");
            std::io::stdin().read_exact(&mut [0]).unwrap();
            panic!("a bug");
        }
        let mut child = Command::new(env::current_exe().unwrap());
        child.args(["restored_after_a_panic", "--nocapture"]);
        child.env(IS_CHILD, "1");
        let terminal = Terminal::sized(child, 80, 40).sees("waiting for a key");
        assert!(!terminal.is_restored());
        assert!(terminal.types("x").exits(101).is_restored());
    }
}
