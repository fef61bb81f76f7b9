//! A quicker `PATH`.

use std::{env, ffi::OsString, path::PathBuf, process::Command, sync::LazyLock};

/// This process's `PATH`, but where `python3` is a version manager's shim, the program behind it comes first.
/// A shim takes longer than the small suites that tests run again and again.
pub static PATH_WITHOUT_SHIM: LazyLock<OsString> = LazyLock::new(|| {
    let mut folders = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let shims = folders.iter().position(|it| it.join("python3").exists());
    if let Some(shims) = shims.filter(|&index| folders[index].ends_with("shims"))
        && let Some(real) = python_folder().filter(|real| !folders.contains(real))
    {
        folders.insert(shims, real);
    }
    env::join_paths(folders).unwrap()
});

fn python_folder() -> Option<PathBuf> {
    let mut python = Command::new("python3");
    python.args(["-c", "import sys; print(sys.executable, end='')"]);
    let program = PathBuf::from(String::from_utf8(python.output().ok()?.stdout).ok()?);
    Some(program.parent()?.to_owned())
}
