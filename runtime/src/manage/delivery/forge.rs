//! The service behind a remote, and the pull or merge request on it. `gh` and `glab` do the talking.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use serde::Deserialize;
use tempfile::TempDir;
use tokio::time::sleep;
use url::Url;

use super::{
    call::Call,
    error::{DeliveryError, Result},
};
use crate::{
    config::Host,
    record::Destination,
    system::process::{find_program, git},
};

/// Seconds to wait after each refusal for making requests too quickly, which a large batch meets.
const BACKOFF: [u64; 4] = [1, 60, 120, 300];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    GitHub,
    GitLab,
}

/// One repository on GitHub or GitLab.
#[derive(Debug, PartialEq)]
pub(crate) struct Forge {
    kind: Kind,
    /// As the program's `-R` takes it.
    repository: String,
    /// The server's name, with its port.
    server: String,
    /// `gh` or `glab`, if it is installed.
    program: Option<PathBuf>,
}

/// What a request is to say.
pub(super) struct Proposal<'a> {
    pub destination: &'a Destination,
    pub title: String,
    pub text: String,
}

/// A request as either program lists it.
#[derive(Deserialize)]
struct Listed {
    #[serde(alias = "iid")]
    number: u64,
    #[serde(alias = "web_url")]
    url: Option<String>,
    state: Option<String>,
    #[serde(rename = "headRefOid", alias = "sha")]
    commit: Option<String>,
    #[serde(rename = "isCrossRepository", default)]
    is_from_fork: bool,
    source_project_id: Option<u64>,
    target_project_id: Option<u64>,
}

impl Kind {
    fn word(self) -> &'static str {
        match self {
            Self::GitHub => "github",
            Self::GitLab => "gitlab",
        }
    }

    /// The variables that name a server of one's own.
    fn variables(self) -> [&'static str; 2] {
        match self {
            Self::GitHub => ["GH_HOST", "GITHUB_SERVER_URL"],
            Self::GitLab => ["GITLAB_HOST", "CI_SERVER_URL"],
        }
    }

    fn program(self) -> &'static str {
        match self {
            Self::GitHub => "gh",
            Self::GitLab => "glab",
        }
    }
}

impl Forge {
    /// None if the remote is a folder on this machine.
    pub(super) fn of(host: &Host, remote: &str) -> Result<Option<Self>> {
        let Some(url) = parse_remote(remote) else {
            return Ok(None);
        };
        let name = url.host_str().unwrap_or_default();
        let is_named_by = |variable: &&str| {
            let server = host
                .var(variable)
                .map(|server| server.rsplit("://").next().unwrap_or(server));
            server.and_then(|server| server.split([':', '/']).next()) == Some(name)
        };
        let kinds = [Kind::GitHub, Kind::GitLab].into_iter();
        let configured = kinds
            .clone()
            .find(|kind| kind.variables().iter().any(is_named_by));
        let kind = configured.or_else(|| kinds.clone().find(|kind| name.contains(kind.word())));
        let kind = kind.ok_or_else(|| {
            DeliveryError::Refused(format!(
                "pull requests are opened on GitHub and GitLab; if {name} is one of them, set GH_HOST or GITLAB_HOST to it"
            ))
        })?;

        let is_web = matches!(url.scheme(), "http" | "https");
        let public = format!("{}.com", kind.word());
        // For ssh, people make up names such as `github-work` and `github.com-work`.
        let is_alias =
            !is_web && configured.is_none() && (!name.contains('.') || name.contains(&public));
        let server = match url.port() {
            _ if is_alias => public,
            Some(port) if is_web => format!("{name}:{port}"),
            _ => name.to_owned(),
        };
        let path = url.path().trim_matches('/').trim_end_matches(".git");
        let repository = match kind {
            Kind::GitHub => format!("{server}/{path}"),
            Kind::GitLab if is_web => format!("{}://{server}/{path}", url.scheme()),
            Kind::GitLab => format!("https://{server}/{path}"),
        };
        Ok(Some(Self {
            kind,
            repository,
            server,
            program: find_program(kind.program(), host.var("PATH")),
        }))
    }

    /// Refuses if no request could be opened.
    pub(super) fn check(&self) -> Result<()> {
        if self.kind == Kind::GitHub && self.program.is_none() {
            return Err(DeliveryError::Refused(
                "a pull request on GitHub needs the program `gh`; install it and sign in".into(),
            ));
        }
        Ok(())
    }

    /// Without `glab`, the push itself asks GitLab for the request.
    pub(super) fn push_options(&self, proposal: &Proposal) -> Vec<String> {
        if self.kind != Kind::GitLab || self.program.is_some() {
            return Vec::new();
        }
        // GitLab reads `\n` as a line break, so one that was text is split.
        let text = proposal
            .text
            .replace("\\n", "\\\u{200b}n")
            .replace('\n', "\\n");
        let mut options = vec![
            "merge_request.create".to_owned(),
            format!("merge_request.title={}", proposal.title),
            format!("merge_request.description={text}"),
        ];
        let base = proposal.destination.base.as_ref();
        options.extend(base.map(|base| format!("merge_request.target={base}")));
        options
    }

    /// Opens a request for the branch, which is at `commit`, or updates the one that is open. Returns its address.
    /// `pushed` is what the server said to the push.
    pub(super) async fn propose(
        &self,
        host: &Host,
        proposal: &Proposal<'_>,
        commit: &str,
        pushed: &str,
    ) -> Result<Option<String>> {
        self.check()?;
        let Some(program) = &self.program else {
            return Ok(request_url(pushed));
        };
        let folder = self.empty_repository(host).await?;
        let cwd = folder.as_ref().map_or(&*host.workspace, TempDir::path);
        let run = async |args: &[&str], input: &str| {
            let call = || self.call(host, program, args).input(input);
            patiently(|| call().with(|it| it.current_dir(cwd))).await
        };
        let destination = proposal.destination;
        let branch = destination.branch.as_str();
        let fields = "number,url,state,headRefOid,isCrossRepository";
        let list = match self.kind {
            Kind::GitHub => [
                "pr", "list", "--head", branch, "--state", "all", "--json", fields,
            ]
            .to_vec(),
            Kind::GitLab => ["mr", "list", "-s", branch, "--all", "-F", "json"].to_vec(),
        };
        let mut listed = self.parse(&run(&list, "").await?)?;
        listed.retain(|one| !one.is_from_fork && one.source_project_id == one.target_project_id);
        let open = listed.iter().find(|one| one.is_open());
        // A person has turned down this very commit.
        let closed = listed
            .iter()
            .find(|one| one.commit.as_deref() == Some(commit));
        if let (None, Some(closed)) = (open, closed) {
            return Ok(closed.url.clone());
        }

        let number = open.map(|one| one.number.to_string());
        let (mut args, base_flag) = match (self.kind, number.as_deref()) {
            (Kind::GitHub, Some(number)) => (vec!["pr", "edit", number], None),
            (Kind::GitHub, None) => (vec!["pr", "create", "--head", branch], Some("--base")),
            (Kind::GitLab, Some(number)) => (vec!["mr", "update", number], None),
            (Kind::GitLab, None) => (vec!["mr", "create", "-s", branch, "--yes"], Some("-b")),
        };
        if let Some((flag, base)) = base_flag.zip(destination.base.as_deref()) {
            args.extend([flag, base]);
        }
        args.extend(match self.kind {
            Kind::GitHub => ["--title", &proposal.title, "--body-file", "-"],
            Kind::GitLab => ["-t", &proposal.title, "-d", &proposal.text],
        });
        let printed = run(&args, &proposal.text).await?;
        Ok(open
            .and_then(|one| one.url.clone())
            .or_else(|| request_url(&printed)))
    }

    /// A place for `glab` to run. Despite `-R` it needs a remote that names the server, which an ssh alias doesn't.
    async fn empty_repository(&self, host: &Host) -> Result<Option<TempDir>> {
        if self.kind != Kind::GitLab {
            return Ok(None);
        }
        let folder = tempfile::tempdir()?;
        for args in [
            ["init", "--quiet", "--template=", "."],
            ["remote", "add", "origin", &self.repository],
        ] {
            let init = Call::new(format!("git {}", args[0]), git(host, folder.path()));
            init.with(|git| git.args(args)).run().await?;
        }
        Ok(Some(folder))
    }

    fn call(&self, host: &Host, program: &Path, args: &[&str]) -> Call {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(host.vars())
            .env_remove("GH_FORCE_TTY")
            .env_remove("CLICOLOR_FORCE")
            .envs([
                ("NO_COLOR", "1"),
                ("GH_NO_UPDATE_NOTIFIER", "1"),
                ("GLAB_CHECK_UPDATE", "false"),
            ])
            .args(args)
            .args(["-R", &self.repository]);
        if self.kind == Kind::GitLab {
            // It reads that remote through `insteadOf`.
            command.envs([
                ("GITLAB_HOST", &*self.server),
                ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ]);
        }
        let name = format!("{} {}", self.kind.program(), args[..2].join(" "));
        Call::new(name, command).remote()
    }

    fn parse(&self, listed: &str) -> Result<Vec<Listed>> {
        serde_json::from_str(listed).map_err(|error| DeliveryError::Remote {
            command: self.kind.program().to_owned(),
            message: format!("its list of requests can't be read: {error}"),
        })
    }
}

impl Listed {
    fn is_open(&self) -> bool {
        matches!(self.state.as_deref(), None | Some("OPEN" | "opened"))
    }
}

/// A remote's address as a URL, also from the form `user@host:path`. None for a path on this machine.
fn parse_remote(remote: &str) -> Option<Url> {
    let url = if remote.contains("://") {
        Url::parse(remote)
    } else {
        let (server, path) = remote
            .split_once(':')
            .filter(|(server, _)| !server.contains('/'))?;
        Url::parse(&format!("ssh://{server}/{path}"))
    };
    url.ok().filter(|url| url.scheme() != "file")
}

/// The last address of a request in what a program or a server printed.
fn request_url(printed: &str) -> Option<String> {
    let is_request = |word: &&str| {
        let number = word.rsplit('/').next().unwrap_or_default();
        word.starts_with("http") && number.parse::<u64>().is_ok()
    };
    printed
        .split_whitespace()
        .rfind(is_request)
        .map(str::to_owned)
}

/// Makes the call again after each wait in `BACKOFF`, while the forge says that calls come too quickly.
async fn patiently(call: impl Fn() -> Call) -> Result<String> {
    for seconds in BACKOFF {
        match call().text().await {
            Err(error) if is_throttled(&error) => sleep(Duration::from_secs(seconds)).await,
            outcome => return outcome,
        }
    }
    call().text().await
}

fn is_throttled(error: &DeliveryError) -> bool {
    let message = error.to_string();
    [
        "secondary rate limit",
        "submitted too quickly",
        "Too Many Requests",
    ]
    .iter()
    .any(|sign| message.contains(sign))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_forge_is_told_from_the_remotes_address() {
        let vars = [
            ("HOME", "/"),
            ("PATH", "/none"),
            ("GITLAB_HOST", "https://code.example.com"),
        ];
        let host = Host::new(
            "/".as_ref(),
            vars.map(|(name, value)| (name.into(), value.into())),
        )
        .unwrap();
        let repository =
            |remote| Forge::of(&host, remote).map(|forge| forge.map(|forge| forge.repository));
        for (remote, expected) in [
            ("https://token@github.com/o/r.git", "github.com/o/r"),
            ("git@github.com:o/r.git", "github.com/o/r"),
            ("github-work:o/r", "github.com/o/r"),
            ("ssh://git@ssh.github.com:443/o/r.git", "github.com/o/r"),
            (
                "https://github.example.com:8443/o/r/",
                "github.example.com:8443/o/r",
            ),
            ("git@gitlab.com:a/b/c.git", "https://gitlab.com/a/b/c"),
            (
                "ssh://git@code.example.com:2222/a/b.git",
                "https://code.example.com/a/b",
            ),
        ] {
            assert_eq!(repository(remote).unwrap().as_deref(), Some(expected));
        }
        for folder in ["/srv/github/r.git", "../a:b", "file:///srv/gitlab.git"] {
            assert_eq!(repository(folder).unwrap(), None);
        }
        assert!(repository("https://example.com/github/r").is_err());
    }
}
