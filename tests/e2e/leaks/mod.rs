//! Nothing leaks under default settings, no restriction is dropped, and honest work goes on.

mod credentials;
#[cfg(target_os = "linux")]
mod kernels;
mod logins;
mod managed;
mod old_bash;
mod restrictions;
mod sub_folder;

use skillrun_testkit::*;

/// Puts a stand-in for a program first on `PATH`.
fn with_program(project: Project, name: &str, script: &str) -> Project {
    let path = format!(
        "{}:{}",
        project.root().join("bin").display(),
        std::env::var("PATH").unwrap()
    );
    project
        .script(format!("../bin/{name}"), script)
        .var("PATH", path)
}

/// Reads a file from a program, where no rule on commands can see it.
fn print_file(path: &str) -> Turn {
    bash(&format!(
        "python3 -c \"import os; print(open(os.path.expanduser('{path}')).read())\""
    ))
}

/// A skill whose model step `work` has these lines, and may use `tools`.
fn model_step(tools: &str, lines: &str) -> String {
    format!("---\nallowed-tools: {tools}\n---\n## Work\nDo the work.\n```step\n{lines}\n```\n")
}
