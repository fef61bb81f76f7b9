//! Keeps the runner's own keys from its children, who could otherwise read them through `/proc`.

use std::{ffi::CString, os::unix::ffi::OsStrExt};

/// Blanks the values in the block that the program was started with, which `/proc/PID/environ` and `ps` show.
/// The variables themselves stay set.
///
/// # Safety
/// No other thread may be running, and nothing may have changed the environment yet.
pub unsafe fn conceal_environment() {
    for (name, value) in std::env::vars_os() {
        let (Ok(name), Ok(value)) = (
            CString::new(name.as_bytes()),
            CString::new(value.as_bytes()),
        ) else {
            continue;
        };
        // SAFETY: this is the only thread. Once `setenv` has stored a copy, nothing refers to the original,
        // which is a writable string in the start-up block.
        unsafe {
            let original = libc::getenv(name.as_ptr());
            if !original.is_null()
                && libc::setenv(name.as_ptr(), value.as_ptr(), 1) == 0
                && libc::getenv(name.as_ptr()) != original
            {
                original.write_bytes(0, libc::strlen(original));
            }
        }
    }
}

/// Stops other processes of the same user from tracing this one or reading its memory.
pub(in crate::system) fn conceal_memory() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}
