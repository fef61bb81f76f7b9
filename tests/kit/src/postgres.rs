//! A real PostgreSQL server of the test's own, on loopback.

use std::{
    io::Write,
    os::unix::{fs::MetadataExt, process::CommandExt},
    process::{Command, Stdio},
};

use tempfile::TempDir;

/// The user `nobody`. The server refuses to run as root.
const UNPRIVILEGED: u32 = 65534;

/// Stops when dropped. Needs `initdb`, `pg_ctl` and `psql` on the `PATH`.
pub struct Postgres {
    folder: TempDir,
    is_root: bool,
    port: u16,
}

impl Postgres {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        if is_root {
            std::os::unix::fs::chown(&folder, Some(UNPRIVILEGED), None).unwrap();
        }
        let server = Self {
            folder,
            is_root,
            port: crate::reserved_port(),
        };
        let options = format!("-F -h 127.0.0.1 -p {} -k ''", server.port);
        for (program, arguments) in [
            (
                "initdb",
                &["-N", "-A", "trust", "-U", "postgres", "-E", "UTF8"][..],
            ),
            ("pg_ctl", &["start", "-w", "-l", "log", "-o", &options]),
        ] {
            let output = server.program(program).args(arguments).output().unwrap();
            assert!(output.status.success(), "{program}: {output:?}");
        }
        server
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgresql://postgres@127.0.0.1:{}/{database}", self.port)
    }

    /// What the statements print, or the first error with its SQLSTATE.
    pub fn sql(&self, database: &str, statements: &str) -> Result<String, String> {
        let mut psql = Command::new("psql")
            .args(["-XqAt", "-v", "ON_ERROR_STOP=1", "-v", "VERBOSITY=verbose"])
            .arg(self.url(database))
            .env("PGOPTIONS", "-c client_min_messages=error")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // It stops reading at the first error.
        let _ = psql.stdin.take().unwrap().write_all(statements.as_bytes());
        let output = psql.wait_with_output().unwrap();
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
            false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
        }
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.current_dir(&self.folder).env("PGDATA", "data");
        if self.is_root {
            command.uid(UNPRIVILEGED).gid(UNPRIVILEGED);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self
            .program("pg_ctl")
            .args(["stop", "-m", "immediate"])
            .output();
    }
}
