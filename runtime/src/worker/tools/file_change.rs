//! Replacing a file's content, for Write and Edit.

use std::{
    borrow::Cow,
    fs::{File, Permissions},
    io::{self, Write},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::Path,
};

use parking_lot::Mutex;
use rustix::fs::{XattrFlags, fsetxattr, getxattr, listxattr};

use super::{
    ToolContext,
    encoding::Charset,
    patch::Changed,
    read::{LARGEST_FILE, regular_size},
    tool::ToolError,
};
use crate::base::path::resolve;

/// Linux allows no more for an extended attribute, or for the list of their names.
const LARGEST_ATTRIBUTE: usize = 64 << 10;

/// Held from reading a file to replacing it, so that of two agents' edits neither is lost.
static CHANGING: Mutex<()> = Mutex::new(());

/// How much of a file a change replaces.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Part,
    /// The model must have seen the file as it is, or not at all.
    Whole,
}

/// Gives the file the content that `change` makes of its present one, both as [`Charset::decode`] has them.
/// A reader sees the old file or the new, never a part of either.
pub(super) fn change_file(
    path: &Path,
    extent: Extent,
    cx: &ToolContext,
    change: impl FnOnce(Option<&[u8]>, Charset) -> Result<Vec<u8>, ToolError>,
) -> Result<Changed, ToolError> {
    let _changing = CHANGING.lock();
    let shown = cx.show(path);
    let stored = match path.symlink_metadata() {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
        _ if regular_size(path, cx)? > LARGEST_FILE => {
            let most = LARGEST_FILE >> 20;
            return Err(format!("{shown} is over {most} MB, too large for this tool.").into());
        }
        _ => Some(fs_err::read(path)?),
    };
    let is_stale = stored
        .as_ref()
        .is_some_and(|stored| cx.shell.seen.is_stale(path, stored));
    if is_stale && extent == Extent::Whole {
        let advice = "Read it again, and keep the change.";
        return Err(format!("{shown} has changed since you read or wrote it. {advice}").into());
    }
    let (charset, before) = stored.as_deref().map(Charset::decode).unzip();
    let charset = charset.unwrap_or(Charset::Utf8);
    let after = change(before.as_deref(), charset)?;
    if before
        .as_deref()
        .is_some_and(|before| loses_secret(before, &after, cx))
    {
        let advice = "Edit the text around the `[secret:…]` marker, and leave the marker out.";
        let fault = "holds a secret, which this would overwrite with its marker";
        return Err(format!("{shown} {fault}. {advice}").into());
    }
    let encoded = Vec::from(charset.encode(&after));
    replace_safely(path, encoded.clone(), before.is_some(), cx)
        .map_err(|cause| format!("Can't write {shown}: {cause}"))?;
    if !is_stale {
        cx.shell.seen.note(path, &encoded);
    }
    Ok(Changed {
        before: before.map(Cow::into_owned),
        after,
    })
}

/// The model saw the file masked, and is writing back what it saw.
fn loses_secret(before: &[u8], after: &[u8], cx: &ToolContext) -> bool {
    let markers = |bytes| memchr::memmem::find_iter(bytes, b"[secret:").count();
    let holds_secret = |text: &str| matches!(cx.processes.masker().mask(text), Cow::Owned(_));
    markers(after) > markers(before) && holds_secret(&String::from_utf8_lossy(before))
}

/// A command in the background may have swapped a link since the call was allowed.
fn replace_safely(path: &Path, content: Vec<u8>, exists: bool, cx: &ToolContext) -> io::Result<()> {
    let owned = path.to_owned();
    let write = move || replace(&owned, &content, exists);
    let Some(sandbox) = &cx.sandbox else {
        return write();
    };
    sandbox.writing(path, write).map_err(|cause| {
        let real = resolve(path);
        let remark = format!("{cause}; the path holds a link, so try {}", real.display());
        if real == path {
            cause
        } else {
            io::Error::other(remark)
        }
    })
}

fn replace(path: &Path, content: &[u8], exists: bool) -> io::Result<()> {
    // A link stays a link: it is its target that changes.
    let path = if exists {
        path.canonicalize()?
    } else {
        path.to_owned()
    };
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    std::fs::create_dir_all(folder)?;
    let mode = Permissions::from_mode(if exists { 0o600 } else { 0o666 });
    let mut file = tempfile::Builder::new()
        .prefix(".skillrun-")
        .permissions(mode)
        .tempfile_in(folder)?;
    file.write_all(content)?;
    if exists {
        // Renaming over a read-only file would succeed.
        rustix::fs::access(&path, rustix::fs::Access::WRITE_OK)?;
        let old = path.metadata()?;
        // Replacing it would part it from its other names. Writing into it would change files that no rule has seen.
        if old.nlink() > 1 {
            return Err(io::Error::other(
                "it has other hard links, so it was left untouched. Use a command to change them all, or to copy it first",
            ));
        }
        // Only root may give a file away, and only root needs to.
        let _ = fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
        copy_attributes(&path, file.as_file());
        file.as_file().set_permissions(old.permissions())?;
    }
    file.persist(&path)?;
    Ok(())
}

/// An access list is one of them on Linux, and without it the file's group would get the list's widest rights.
fn copy_attributes(from: &Path, to: &File) {
    let mut names = vec![0; LARGEST_ATTRIBUTE];
    let mut value = names.clone();
    let length = listxattr(from, &mut names).unwrap_or_default();
    // A program's capabilities must not outlast a change to it.
    let is_kept = |name: &&[u8]| !name.is_empty() && *name != b"security.capability";
    for name in names[..length].split(|&byte| byte == 0).filter(is_kept) {
        // Some are only root's to set.
        let _ = getxattr(from, name, &mut value)
            .and_then(|length| fsetxattr(to, name, &value[..length], XattrFlags::empty()));
    }
}
