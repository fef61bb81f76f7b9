use std::{path::Path, time::Duration};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::*;
use crate::config::{Host, SandboxConfig};

fn processes() -> Processes {
    let vars = [
        ("HOME", "/nonexistent"),
        ("PATH", "/usr/bin:/bin"),
        ("HIDDEN", "hunter2"),
    ];
    let host = Host::new(
        Path::new("/"),
        vars.map(|(name, value)| (name.into(), value.into())),
    )
    .unwrap();
    Processes::new(&host, &SandboxConfig::default(), &["HIDDEN".into()])
}

fn strict(script: &str) -> Job {
    Job::new(Program::Strict(script.into()), "/")
}

async fn wait_until_gone(pid: &str, processes: &Processes) {
    // A zombie that nobody reaps is gone too.
    let script = format!(
        "while ps -o stat= -p {} | grep -qv Z; do sleep 0.01; done",
        pid.trim()
    );
    let job = Job {
        timeout: Duration::from_secs(60),
        ..strict(&script)
    };
    assert_eq!(processes.run(job).await.unwrap().exit, Exit::Code(0));
}

#[tokio::test]
async fn keeps_the_streams_apart_and_together() {
    let finished = processes()
        .run(strict("echo out; echo err >&2; kill -9 $$"))
        .await
        .unwrap();
    assert_eq!(
        (finished.stdout.as_str(), finished.stderr.as_str()),
        ("out\n", "err\n")
    );
    assert_eq!((finished.output.len(), finished.exit), (8, Exit::Code(137)));
}

#[tokio::test]
async fn a_large_script_and_a_large_input_arrive_whole() {
    let script = format!(
        "x={}; echo $# ${{#x}}; cat; false; echo unreached",
        "a".repeat(300_000)
    );
    let finished = processes()
        .run(Job {
            stdin: Some(vec![b'b'; 1 << 20]),
            ..strict(&script)
        })
        .await
        .unwrap();
    assert!(finished.stdout == format!("0 300000\n{}", "b".repeat(1 << 20)));
    assert_eq!(finished.exit, Exit::Code(1));
}

#[tokio::test]
async fn the_deadline_holds_against_endless_output_and_an_ignored_signal() {
    let job = Job {
        timeout: Duration::from_millis(50),
        ..strict("trap '' TERM; yes")
    };
    assert_eq!(processes().run(job).await.unwrap().exit, Exit::TimedOut);
}

#[tokio::test]
async fn dropping_a_running_command_kills_what_it_started() {
    let processes = processes();
    let running = processes
        .start(strict("sleep 600 & echo $!; wait"))
        .unwrap();
    let progress = running.progress();
    let printed = async {
        loop {
            match progress.take().0 {
                pid if pid.is_empty() => tokio::time::sleep(Duration::from_millis(5)).await,
                pid => break pid,
            }
        }
    };
    let pid = tokio::select! {
        pid = printed => pid,
        finished = running.finish() => panic!("{finished:?}"),
    };
    wait_until_gone(&pid, &processes).await;
}

#[tokio::test]
async fn a_server_answers_and_its_last_words_are_kept_masked() {
    let processes = processes();
    let script = r#"read line; echo "got $line ${HIDDEN-unset}"; echo "bad key $line" >&2; exit 3"#;
    let Server {
        mut stdin,
        stdout,
        handle,
    } = processes.spawn(strict(script)).unwrap();
    stdin.write_all(b"hunter2\n").await.unwrap();
    assert_eq!(
        BufReader::new(stdout)
            .lines()
            .next_line()
            .await
            .unwrap()
            .unwrap(),
        "got hunter2 unset"
    );
    assert_eq!(handle.ended().await, Some(Exit::Code(3)));
    assert_eq!(handle.stderr(), "bad key [secret:HIDDEN]\n");
}
