//! Which process started which. Nothing here sends a signal.

use serde::{Deserialize, Serialize};

use crate::base::shell::interpreters::is_shell;

/// A process, told apart from a later one with the same id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessId {
    id: u32,
    started: u64,
}

/// A living process.
#[derive(Debug, Clone)]
pub struct Process {
    pub id: ProcessId,
    /// The start of its program's name.
    pub name: String,
    parent: u32,
}

impl ProcessId {
    pub fn is_alive(self) -> bool {
        Process::find(self.id).is_some_and(|process| process.id == self)
    }
}

impl Process {
    /// The process with this id, then its parent, and so on. Empty where the system doesn't tell.
    pub fn lineage(id: u32) -> impl Iterator<Item = Process> {
        std::iter::successors(Self::find(id), |process| Self::find(process.parent))
    }

    /// The program that started this one, past the shells in between.
    pub fn caller() -> Option<Process> {
        let mut ancestors = Self::lineage(std::process::id()).skip(1);
        ancestors.find(|process| !is_shell(&process.name))
    }

    #[cfg(not(target_os = "macos"))]
    fn find(id: u32) -> Option<Process> {
        let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').collect();
        let process = Process {
            id: ProcessId {
                id,
                started: fields.get(19)?.parse().ok()?,
            },
            name: name.to_owned(),
            parent: fields[1].parse().ok()?,
        };
        (!matches!(fields[0], "Z" | "X")).then_some(process)
    }

    #[cfg(target_os = "macos")]
    fn find(id: u32) -> Option<Process> {
        let size = size_of::<libc::proc_bsdinfo>() as i32;
        // SAFETY: the structure holds only integers, and the call writes at most `size` bytes into it.
        let (info, written) = unsafe {
            let mut info: libc::proc_bsdinfo = std::mem::zeroed();
            let buffer = (&raw mut info).cast();
            let written = libc::proc_pidinfo(id as i32, libc::PROC_PIDTBSDINFO, 0, buffer, size);
            (info, written)
        };
        let name = info.pbi_comm.iter().take_while(|&&byte| byte != 0);
        let process = Process {
            id: ProcessId {
                id,
                started: info.pbi_start_tvsec,
            },
            name: name.map(|&byte| char::from(byte as u8)).collect(),
            parent: info.pbi_ppid,
        };
        (id != 0 && written == size && info.pbi_status != libc::SZOMB).then_some(process)
    }
}
