//! The signals that stop a command's work.

use std::sync::{
    Once,
    atomic::{AtomicI32, Ordering::Relaxed},
};

use libc::{SIGHUP, SIGINT, SIGTERM, c_int};
use skillrun_runtime::engine::Interrupt;
use tokio::signal::unix::{SignalKind, signal};

const SIGNALS: [c_int; 3] = [SIGINT, SIGTERM, SIGHUP];

/// The latest signal, or 0.
static RECEIVED: AtomicI32 = AtomicI32::new(0);

/// Must be called inside the async runtime.
pub fn forward_signals(interrupt: &Interrupt) -> std::io::Result<()> {
    // Tokio's handler calls the one that it replaces, so ours must be set first, and only then.
    static NOTING: Once = Once::new();
    NOTING.call_once(|| {
        for number in SIGNALS {
            // SAFETY: the handler only stores to an atomic.
            unsafe { libc::signal(number, note as *const () as libc::sighandler_t) };
        }
    });
    for number in SIGNALS {
        let mut signals = signal(SignalKind::from_raw(number))?;
        let interrupt = interrupt.clone();
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                interrupt.raise(number);
            }
        });
    }
    // One that came before Tokio listened.
    if let Some(number) = received() {
        interrupt.raise_once(number);
    }
    Ok(())
}

/// For code that blocks the async thread, where no signal can be forwarded meanwhile.
pub fn received() -> Option<c_int> {
    Some(RECEIVED.load(Relaxed)).filter(|&number| number != 0)
}

extern "C" fn note(number: c_int) {
    RECEIVED.store(number, Relaxed);
}
