//! The logins that programs store in the home folder. Those of package registries, and `.netrc`, are not among
//! them, since installs need those.

use std::path::{Path, PathBuf};

use crate::{
    base::{
        path::entries,
        shell::{Script, Simple, is_among},
    },
    config::Host,
};

struct Login {
    /// The programs that use it, with spaces between them.
    programs: &'static str,
    /// Relative to the home folder, or empty if only a variable tells. `.config` follows `XDG_CONFIG_HOME`.
    path: &'static str,
    /// The variable that moves it, and the path inside what that names.
    moved_by: Option<(&'static str, &'static str)>,
}

const fn login(programs: &'static str, path: &'static str) -> Login {
    Login {
        programs,
        path,
        moved_by: None,
    }
}

impl Login {
    const fn moved_by(self, variable: &'static str, inside: &'static str) -> Self {
        Self {
            moved_by: Some((variable, inside)),
            ..self
        }
    }

    /// The usual place, which may hold a login even where a variable names another.
    fn places(&self, host: &Host) -> impl Iterator<Item = PathBuf> {
        let in_config = self
            .path
            .strip_prefix(".config/")
            .zip(host.var("XDG_CONFIG_HOME"));
        let mut places = Vec::from_iter((!self.path.is_empty()).then(|| host.home.join(self.path)));
        places.extend(in_config.map(|(rest, base)| Path::new(base).join(rest)));
        if let Some((variable, inside)) = self.moved_by {
            let named = host
                .var(variable)
                .into_iter()
                .flat_map(std::env::split_paths);
            // Collecting the parts drops the slash that an empty `inside` leaves.
            places.extend(named.map(|path| path.join(inside).components().collect()));
        }
        // `/dev/null` is the common way to say "no file".
        places
            .into_iter()
            .filter(|path| path.is_absolute() && !path.starts_with("/dev"))
    }

    fn is_used_by(&self, command: &Simple) -> bool {
        let Some(program) = command.program() else {
            return false;
        };
        let reaches_out = || {
            command
                .normalized_words()
                .get(1)
                .is_some_and(|verb| is_among(GIT_VERBS, &verb.text))
        };
        is_among(self.programs, program) && (program != "git" || reaches_out())
    }
}

/// git needs a login only to reach a remote or to sign.
const GIT_VERBS: &str = "cherry-pick clone commit fetch lfs ls-remote merge pull push rebase remote revert submodule tag";

const SSH: &str = "ssh scp sftp ssh-add ssh-keygen rsync git gh glab ansible ansible-playbook";
const AWS: &str = "aws sam cdk eksctl terraform tofu terragrunt pulumi kubectl helm";
const GOOGLE: &str = "gcloud gsutil bq terraform tofu terragrunt pulumi kubectl helm";
const AZURE: &str = "az terraform tofu terragrunt pulumi kubectl helm";
const KUBERNETES: &str =
    "kubectl helm helmfile kustomize oc flux argocd skaffold kind minikube eksctl";
const DOCKER: &str = "docker docker-compose podman buildah skopeo crane cosign helm";

const LOGINS: [Login; 31] = [
    login(SSH, ".ssh"),
    login("git", ".git-credentials"),
    login("git", ".config/git/credentials"),
    // git may use these two as its credential helper.
    login("gh git", ".config/gh").moved_by("GH_CONFIG_DIR", ""),
    login("glab git", ".config/glab-cli").moved_by("GLAB_CONFIG_DIR", ""),
    login("gh glab git docker security claude", "Library/Keychains"),
    // The desktop's keyring answers on this socket, and both start programs outside the sandbox.
    login("gh glab git docker secret-tool systemctl", "").moved_by("XDG_RUNTIME_DIR", "bus"),
    login("systemctl", "").moved_by("XDG_RUNTIME_DIR", "systemd/private"),
    login("gpg git", ".gnupg/private-keys-v1.d").moved_by("GNUPGHOME", "private-keys-v1.d"),
    login(AWS, ".aws").moved_by("AWS_SHARED_CREDENTIALS_FILE", ""),
    login(GOOGLE, ".config/gcloud").moved_by("CLOUDSDK_CONFIG", ""),
    login(AZURE, ".azure").moved_by("AZURE_CONFIG_DIR", ""),
    login(KUBERNETES, ".kube").moved_by("KUBECONFIG", ""),
    login(DOCKER, ".docker/config.json").moved_by("DOCKER_CONFIG", "config.json"),
    login(DOCKER, ".config/containers/auth.json").moved_by("REGISTRY_AUTH_FILE", ""),
    login(
        "terraform tofu terragrunt",
        ".terraform.d/credentials.tfrc.json",
    ),
    login("pulumi", ".pulumi/credentials.json"),
    login("vault terraform tofu", ".vault-token"),
    login("fly flyctl", ".fly/config.yml"),
    login("doctl", ".config/doctl"),
    login("rclone", ".config/rclone"),
    login("psql pg_dump pg_restore", ".pgpass").moved_by("PGPASSFILE", ""),
    login("mysql mysqldump", ".mylogin.cnf"),
    login("claude", ".claude.json").moved_by("CLAUDE_CONFIG_DIR", ".claude.json"),
    login("claude", ".claude/.credentials.json").moved_by("CLAUDE_CONFIG_DIR", ".credentials.json"),
    // Its `env` may hold keys.
    login("claude", ".claude/settings.json").moved_by("CLAUDE_CONFIG_DIR", "settings.json"),
    login("codex", ".codex/auth.json").moved_by("CODEX_HOME", "auth.json"),
    login("gemini", ".gemini/oauth_creds.json"),
    login("copilot", ".config/github-copilot"),
    login("opencode", ".local/share/opencode/auth.json"),
    login("pi", ".pi/agent/auth.json"),
];

/// Where a login could be.
pub fn places(host: &Host) -> impl Iterator<Item = PathBuf> {
    LOGINS.iter().flat_map(|login| login.places(host))
}

/// What lies among the logins but is no secret. With these, ssh can use a key that its agent holds.
pub fn public_parts(host: &Host) -> Vec<PathBuf> {
    let is_public =
        |name: &str| name.ends_with(".pub") || is_among("allowed_signers config known_hosts", name);
    entries(&host.home.join(".ssh"))
        .filter(|entry| entry.file_name().to_str().is_some_and(is_public))
        .map(|entry| entry.path())
        .chain(host.var("SSH_AUTH_SOCK").map(PathBuf::from))
        .collect()
}

/// The logins of the program that `command` starts.
pub fn used_by(host: &Host, command: &Simple) -> Vec<PathBuf> {
    existing(
        host,
        LOGINS.iter().filter(|login| login.is_used_by(command)),
    )
}

/// The logins of each program that a script names.
pub fn named_in(host: &Host, script: &str) -> Vec<PathBuf> {
    if !may_name_a_program(script) {
        return Vec::new();
    }
    let commands = Script::parse(script, &host.workspace, &host.home).commands;
    let is_named = |login: &&Login| commands.iter().any(|command| login.is_used_by(command));
    existing(host, LOGINS.iter().filter(is_named))
}

/// A quick look, so that most scripts need not be parsed.
pub fn may_name_a_program(script: &str) -> bool {
    let words: Vec<_> = script
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_')
        .collect();
    let mut programs = LOGINS.iter().flat_map(|login| login.programs.split(' '));
    programs.any(|program| words.contains(&program))
}

fn existing<'a>(host: &Host, logins: impl Iterator<Item = &'a Login>) -> Vec<PathBuf> {
    let places = logins.flat_map(|login| login.places(host));
    places.filter(|path| path.exists()).collect()
}
