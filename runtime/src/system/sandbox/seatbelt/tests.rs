use std::os::unix::fs::PermissionsExt;

use super::*;

fn region(root: &str, except: &[&str]) -> Region {
    Region {
        root: root.into(),
        except: except.iter().map(PathBuf::from).collect(),
    }
}

fn shown(profile: &Profile) -> String {
    let arguments = profile.arguments().join("\n".as_ref());
    arguments.into_string().unwrap()
}

#[test]
fn the_default_profile() {
    let writable = [region("/Users/me/app", &[]), region("/private/tmp", &[])];
    let readable = [
        region("/", &["/Users/me/.ssh", "/Users/me/.local/state/skillrun"]),
        region("/Users/me/.ssh/known_hosts", &[]),
    ];
    let profile = Profile::new(&writable, &readable, &SandboxConfig::default());
    insta::assert_snapshot!(shown(&profile));
}

#[test]
fn a_profile_with_closed_parts_of_the_workspace_and_no_network() {
    let workspace = "/Users/me/\") (allow default) (\"";
    let writable = [region(workspace, &[&format!("{workspace}/docs/signed")])];
    let readable = [region("/", &[&format!("{workspace}/ops/vault")])];
    let mut config = SandboxConfig {
        network: false,
        ..SandboxConfig::default()
    };
    config.denied.unix_sockets_except = Some(vec!["/private/tmp/db.sock".into()]);
    let profile = shown(&Profile::new(&writable, &readable, &config));
    insta::assert_snapshot!(profile.replace(include_str!("base.sb"), "BASE\n"));
}

/// With a stand-in for `sandbox-exec`.
#[test]
fn the_self_test_passes_only_if_both_sides_hold() {
    let verdict = |stand_in: &str| {
        let dir = tempfile::tempdir().unwrap();
        let program = dir.path().join("sandbox-exec");
        // Written by a child, since a file that this process holds open while another test forks can't be run.
        let write = Command::new("sh")
            .args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#])
            .args([program.as_os_str(), stand_in.as_ref()])
            .status();
        assert!(write.unwrap().success());
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        self_test(&program, &SandboxConfig::default()).map_err(|fault| fault.to_string())
    };
    assert_eq!(verdict("echo > open; echo shown"), Ok(()));
    for (stand_in, fault) in [
        (
            "echo 'sandbox_apply: Operation not permitted' >&2",
            "sandbox_apply",
        ),
        (
            r#"until [ "$1" = -- ]; do shift; done; shift; exec "$@""#,
            "could write",
        ),
        ("echo > open; /bin/cat shown closed/hidden", "could read"),
    ] {
        assert!(verdict(stand_in).unwrap_err().contains(fault), "{stand_in}");
    }
}

#[cfg(target_os = "macos")]
#[test]
fn the_self_test_passes_on_this_system() {
    self_test(Path::new(SANDBOX_EXEC), &SandboxConfig::default()).unwrap();
}
