//! What speaks against the files that a shell command names, and against the text that it types into them.

use super::{
    Rights, Rule,
    need::Call,
    objections::{Objection, file_tool},
    paths::Place,
    touched::Touch,
};
use crate::base::shell::{Simple, Use};

impl Rights {
    /// `files` are those that the command names.
    pub(super) fn against_arguments(
        &self,
        call: Call,
        command: &Simple,
        files: &[Touch],
        found: &mut Vec<Objection>,
    ) {
        let looks = command.is_read_only();
        for Touch { purpose, place } in files {
            let Some(place) = place else { continue };
            if *purpose == Use::Write {
                self.against_written(call, command, place, found);
            } else if looks || !place.real.is_dir() || place.real.starts_with(self.run.state_dir())
            {
                // To other programs, a word such as `build` is seldom the folder of that name.
                found.extend(self.against_path("Read", looks, *purpose, place));
            }
        }
        // Only a rule about paths is worth reading folders for.
        if self.restricts_paths() {
            let reached = command.reached_through_folders(&self.run.home);
            let objections = reached.iter().filter_map(|(purpose, place)| {
                // A `Read` rule for `*.pem` is no reason to keep a virtual environment.
                let counts = |rule: &Rule| rule.tool != "Read" || *purpose == Use::Read;
                self.against_path_by_rule(file_tool(*purpose), false, *purpose, place, counts)
            });
            found.extend(objections.min_by_key(|it| std::cmp::Reverse(it.severity)));
        }
    }

    fn against_written(
        &self,
        call: Call,
        command: &Simple,
        place: &Place,
        found: &mut Vec<Objection>,
    ) {
        let changes_files = !matches!(command.program(), Some("mkdir" | "rmdir"));
        // Whoever grants `Bash(rm *)` beside a bare `Edit` rule means that rule for other edits.
        let is_an_edit =
            changes_files && self.works_in(&place.real) && !self.names_command(call, command);
        found.extend(self.against_path("Edit", is_an_edit, Use::Write, place));
        if place.real.is_file() {
            found.extend(self.against_change(&place.real));
        }
        // To remove a lock file or a vendored `.git` makes nothing run.
        if changes_files && !matches!(command.program(), Some("rm" | "unlink")) {
            found.extend(self.against_sensitive(&place.real));
        }
        found.extend(self.against_typed_sql(command, Use::Write, place));
        if command.program() == Some("tee") {
            found.extend(self.against_typed_text(call, place));
        }
        for substitution in command.sed_substitutions().unwrap_or_default() {
            let [before, after] =
                [substitution.pattern, substitution.replacement].map(|it| it.replace('\\', ""));
            found.extend(
                self.run
                    .guards
                    .against_text(&self.root, &place.real, &before, &after),
            );
        }
    }

    /// SQL that a model types into a file through the shell would pass the guard `sql` by.
    pub(super) fn against_typed_sql(
        &self,
        command: &Simple,
        purpose: Use,
        place: &Place,
    ) -> Option<Objection> {
        let types = matches!(
            command.program(),
            Some("cat" | "echo" | "printf" | "sed" | "tee")
        );
        self.run
            .guards
            .sql
            .as_ref()
            .filter(|_| types && purpose == Use::Write)?;
        super::SqlGuard::against_shell_write(&self.root, &place.real)
    }

    /// The command's own text is taken for what it adds to the file.
    pub(super) fn against_typed_text(&self, call: Call, place: &Place) -> Option<Objection> {
        let guards = &self.run.guards;
        guards.against_text(&self.root, &place.real, "", call.command()?)
    }
}
