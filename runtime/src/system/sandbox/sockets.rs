//! Closes the network on Linux by refusing to make sockets. Landlock's own network rules know only plain TCP, and
//! let MPTCP, SCTP and UDP through.

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::config::SandboxConfig;

/// On x86-64, the same calls can be made with this bit set.
const X32_CALL: i64 = 0x4000_0000;

/// Binds this thread and all that it starts.
pub(super) fn restrict_thread(config: &SandboxConfig) -> Result<(), seccompiler::Error> {
    let family = |comparison, family: libc::c_int| {
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, comparison, family as u64)
    };
    let mut refused = Vec::new();
    if !config.network {
        // Netlink only talks to the kernel, as in listing the interfaces.
        refused.push(SeccompRule::new(vec![
            family(SeccompCmpOp::Ne, libc::AF_UNIX)?,
            family(SeccompCmpOp::Ne, libc::AF_NETLINK)?,
        ])?);
    }
    if config.denied.unix_sockets_except.is_some() {
        refused.push(SeccompRule::new(vec![family(
            SeccompCmpOp::Eq,
            libc::AF_UNIX,
        )?])?);
    }
    if refused.is_empty() {
        return Ok(());
    }
    // A ring can make sockets too.
    let calls = [
        (libc::SYS_socket, refused),
        (libc::SYS_io_uring_setup, Vec::new()),
    ];
    let rules = calls
        .into_iter()
        .flat_map(|(call, rules)| [(call | X32_CALL, rules.clone()), (call, rules)]);
    let filter = SeccompFilter::new(
        rules.collect(),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EACCES as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
