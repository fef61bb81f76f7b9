//! Limits where a command can write, and whether it can use the network.

#[cfg(target_os = "linux")]
mod caches;
#[cfg(target_os = "linux")]
mod grants;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod members;
#[cfg(not(target_os = "linux"))]
mod unsupported;

#[cfg(target_os = "linux")]
pub use linux::Sandbox;
#[cfg(not(target_os = "linux"))]
pub use unsupported::Sandbox;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("the sandbox is turned off in skillrun.toml")]
    Disabled,
    #[error("this system has no Landlock, which the sandbox needs (Linux 5.13 or later)")]
    Unsupported,
}
