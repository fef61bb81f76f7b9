//! `--branch`, `--pr`, `publish` and batches of repositories, against bare remotes.

mod batches;
mod branches;
mod contents;
pub(crate) mod forge;
mod forges;
mod private_work;
mod publishing;
mod pushes;
mod views;

use std::path::PathBuf;

use skillrun_testkit::*;

use crate::project;

/// Writes its input into `note`, unless `broken` is there.
const NOTE: &str = r#"
    ---
    description: Leave a note
    ---
    ```skill
    input text: string = "hello"
    ```
    1. Write
       ```step
       run `printf '%s\n' {{text}} "${EXTRA:-}" > note`
       verify not exists("broken")
       ```
"#;

/// A skill of one command.
fn doing(command: &str) -> String {
    format!("## Work\n```step\nrun `{command}`\n```\n")
}

/// Exports the latest run, and returns the command that publishes it.
fn export(clone: &Project) -> String {
    export_from(clone, ".")
}

/// The same for a run in a folder of the checkout.
fn export_from(clone: &Project, folder: &str) -> String {
    let bundle = clone.root().join("run.bundle").display().to_string();
    clone.run(["-C", folder, "export", "-o", &bundle]).passes();
    format!("publish --from {bundle}")
}

/// A bare repository whose `main` holds a project's files.
pub(crate) struct Remote {
    /// A person's checkout, beside the bare repository.
    pub person: Project,
    /// The address that clones have for it.
    pub url: String,
}

impl Remote {
    pub fn of(files: Project) -> Self {
        let person = files.git();
        person.sh("git init -q --bare -b main ../remote.git && git remote add origin ../remote.git && git push -q origin main");
        let url = person.root().join("remote.git").display().to_string();
        Self { person, url }
    }

    /// One with the skill `s`.
    fn with(skill: &str) -> Self {
        Self::of(project().file("kept", "kept\n").skill("s", skill))
    }

    /// Gives it a forge's address, which git maps back to the folder.
    pub fn at(mut self, url: &str) -> Self {
        self.url = url.into();
        self
    }

    pub fn path(&self) -> PathBuf {
        self.person.root().join("remote.git")
    }

    /// Another machine, on which git knows nobody, with nothing checked out.
    pub fn machine(&self) -> Project {
        let rewrite = format!(
            "[url \"{}\"]\ninsteadOf = {}\n",
            self.path().display(),
            self.url
        );
        project().home_file(".gitconfig", &rewrite)
    }

    pub fn checkout(&self) -> Project {
        let clone = self.machine();
        clone.sh(&format!("git clone -q '{}' .", self.url));
        clone
    }

    /// One in which git knows who commits, and may clone a folder as a submodule.
    fn workplace(&self) -> Project {
        let clone = self.checkout();
        clone.sh("git config --global user.name A; git config --global user.email a@example.com; git config --global protocol.file.allow always");
        clone
    }

    /// What a git command prints in the bare repository.
    #[track_caller]
    pub fn git(&self, args: &str) -> String {
        self.person.sh(&format!("git -C ../remote.git {args}"))
    }

    /// All but `main`.
    pub fn branches(&self) -> Vec<String> {
        let names = self.git("for-each-ref --format='%(refname:short)' refs/heads");
        names
            .lines()
            .filter(|name| *name != "main")
            .map(Into::into)
            .collect()
    }

    #[track_caller]
    pub fn only_branch(&self) -> String {
        let mut branches = self.branches();
        assert_eq!(branches.len(), 1, "{branches:?}");
        branches.remove(0)
    }

    /// A person adds a file on a branch.
    pub fn add_commit(&self, branch: &str, file: &str) {
        self.person.sh(&format!(
            "git fetch -q && git checkout -q -B {branch} origin/{branch} && echo theirs > {file} && git add -A && git commit -qm Mine && git push -q origin {branch}"
        ));
    }

    /// Installs a hook of the server's.
    fn on_receive(&self, script: &str) {
        self.person.write(
            "../remote.git/hooks/pre-receive",
            &format!("#!/bin/sh\n{script}\n"),
        );
        self.person.sh("chmod +x ../remote.git/hooks/pre-receive");
    }
}

/// A batch's list of these repositories.
pub(crate) fn list_of(urls: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    urls.into_iter()
        .map(|url| format!("{}\n", json!({"repo": url.as_ref()})))
        .collect()
}

/// The tree that git itself would commit for a checkout's files.
pub(crate) fn tree_of(checkout: &Project) -> String {
    checkout.sh(
        "export GIT_INDEX_FILE=$PWD/../index; git read-tree HEAD && git add -A && git write-tree",
    )
}
