//! The network and signals, on this kernel and on older ones. A preloaded library plays those, by giving another
//! answer when asked for Landlock's version.

use std::os::unix::net::UnixListener;

use skillrun_testkit::*;

use super::model_step;
use crate::{
    project,
    tools::{Outcome, results_of, write_work_skill},
};

const OLDER_LANDLOCK: &str = r#"
    #include <dlfcn.h>
    #include <errno.h>
    long syscall(long number, long a, long b, long c, long d, long e, long f) {
        if (number == 444 && (int) c == 1) { errno = ENOSYS; return VERSION; }
        return ((long (*)(long, ...)) dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
    }
"#;
/// The version in Linux 6.2, which can confine neither the network nor signals.
const LINUX_6_2: i32 = 3;
const NONE: i32 = -1;

fn with_landlock(version: i32) -> Project {
    let project = project().file("../older.c", OLDER_LANDLOCK);
    project.sh(&format!(
        "cc -shared -fPIC -D_GNU_SOURCE -DVERSION={version} -o ../older.so ../older.c"
    ));
    let library = project.root().join("older.so");
    project.var("LD_PRELOAD", library)
}

/// Runs a script as process 1 of a PID namespace, so that no signal can reach anything else. `$0` is skillrun.
#[track_caller]
fn in_namespace(project: &Project, script: &str) {
    let mut command = project.program("unshare");
    command.args([
        "-Urpf",
        "--kill-child",
        "--mount-proc",
        "bash",
        "-euc",
        script,
        env!("CARGO_BIN_EXE_skillrun"),
    ]);
    Running::start(command).wait().passes();
}

#[needs(sandbox, "cc")]
#[test]
fn without_a_network_no_protocol_gets_out() {
    let script = "
        import socket
        for name, kind in dict(tcp=(2, 1), mptcp=(2, 1, 262), udp=(2, 2), ipv6=(10, 1), unix=(1, 1)).items():
            try: socket.socket(*kind); print(name)
            except PermissionError: pass
    ";
    for project in [project(), with_landlock(LINUX_6_2)] {
        let project = project
            .config("[sandbox]\nnetwork = false")
            .file("sockets.py", script);
        let [made] = results_of(&project, "Bash", [bash("python3 sockets.py")]);
        made.is("unix");
    }
}

#[needs("python3 -c 'import ctypes; assert ctypes.CDLL(None).syscall(444, 0, 0, 1) >= 9'")]
#[test]
fn the_session_bus_is_closed_and_other_sockets_are_open() {
    let project = project().file(
        "connect.py",
        "import socket, sys\nsocket.socket(socket.AF_UNIX).connect('../' + sys.argv[1])",
    );
    let _servers =
        ["bus", "db.sock"].map(|name| UnixListener::bind(project.root().join(name)).unwrap());
    let runtime_dir = project.root().to_owned();
    let project = project.var("XDG_RUNTIME_DIR", runtime_dir);
    let calls = ["python3 connect.py bus", "python3 connect.py db.sock"].map(bash);
    let [bus, database] = results_of(&project, "Bash", calls);
    bus.fails_with("PermissionError");
    database.is("(no output)");
}

#[needs("cc")]
#[test]
fn without_landlock_a_closed_network_stops_the_run() {
    let model = ModelServer::always(done(""));
    let project = with_landlock(NONE).model(&model);
    write_work_skill(&project, "Bash");
    project.run("run work").passes().has("no Landlock");
    let project = project.config("[sandbox]\nnetwork = false");
    project
        .run("run work")
        .exits(2)
        .has("`network`")
        .has("no Landlock");
}

#[needs(
    sandbox,
    "cc",
    "unshare -Urpf --mount-proc sh -c 'echo 99 > /proc/sys/kernel/ns_last_pid'"
)]
#[test]
fn with_the_proc_of_an_outer_namespace_a_daemon_is_ended_and_no_stranger() {
    // The strangers get the ids here that /proc then shows for skillrun and its commands.
    let inner = r#"
        echo 599 > /proc/sys/kernel/ns_last_pid
        for _ in {1..100}; do sleep 600 & strangers+=($!); done
        echo 9 > /proc/sys/kernel/ns_last_pid
        "$1" run work
        while kill -0 "$(< pid)"; do sleep 0.01; done
        for stranger in "${strangers[@]}"; do kill -0 "$stranger"; done
    "#;
    let daemon = "setsid -f sh -c 'echo $$ > tmp; mv tmp pid; exec sleep 600' >/dev/null 2>&1; until [ -e pid ]; do sleep 0.01; done";
    for project in [project(), with_landlock(LINUX_6_2)] {
        let model = ModelServer::script([bash(daemon), done("")]);
        let project = project
            .skill("work", &model_step("Bash", "verify `true`"))
            .file("../inner.sh", inner)
            .model(&model);
        in_namespace(
            &project,
            r#"echo 499 > /proc/sys/kernel/ns_last_pid; unshare -pf bash -eu ../inner.sh "$0""#,
        );
    }
}

#[needs("unshare -Urpf --mount-proc sh -c 'echo 99 > /proc/sys/kernel/ns_last_pid'")]
#[test]
fn a_stranger_that_gets_the_id_of_an_ended_group_is_left_alone() {
    let skill = "## Serve\n```step\nrun `sleep 600 & echo $$ $! > ids`\nrun `echo > waiting; read < go`\n```\n";
    // The stranger's leader ends too, as a daemon's does, so nothing in /proc tells the two groups apart.
    let script = r#"
        mkfifo waiting go
        "$0" run work & runner=$!
        read < waiting; read group server < ids
        kill $server; while kill -0 $server; do sleep 0.01; done
        echo $((group - 1)) > /proc/sys/kernel/ns_last_pid
        setsid sh -c 'sleep 600 & echo $$ $! > ids'
        read reused stranger < ids; test $reused = $group
        echo > go; wait $runner
        sleep 0.1; kill -0 $stranger
    "#;
    in_namespace(&project().skill("work", skill), script);
}
