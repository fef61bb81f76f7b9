//! Bundles that are damaged, or were made to do harm.

use std::{collections::BTreeMap, fs, io::Read};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::{Value, json};
use skillrun_runtime::{
    engine::{Breaches, Request, Resumption, Runner, StartError},
    record::{RunStatus, State},
};
use skillrun_testkit::Project;

use crate::{host, scratch};

type Members = BTreeMap<String, Vec<u8>>;

const SKILL: &str = "## Edit\n```step\nprotect \"a\"\nrun `echo new > b`\nverify `true`\n```\n\
                     ## Ship\n```step\nrequire passed(edit)\napprove \"Go?\"\n```\n";

fn workspace() -> Project {
    scratch("echo old > a; mkdir ../outside").skill("ship", SKILL)
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
        .block_on(work)
}

fn sound_bundle() -> Vec<u8> {
    let project = workspace();
    let runner = Runner::new(host(&project, ""));
    assert_eq!(
        block_on(runner.run(Request::new(["ship"])))
            .unwrap()
            .status(),
        RunStatus::Paused
    );
    runner.export(None, &project.path("../bundle")).unwrap();
    fs::read(project.path("../bundle")).unwrap()
}

fn unpacked(bundle: &[u8]) -> Members {
    let mut members = Members::new();
    for member in tar::Archive::new(GzDecoder::new(bundle)).entries().unwrap() {
        let mut member = member.unwrap();
        let name = member.path().unwrap().display().to_string();
        member
            .read_to_end(members.entry(name).or_default())
            .unwrap();
    }
    members
}

fn packed(members: &Members) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, content.as_slice()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

fn resume(project: &Project, bundle: &[u8]) -> Result<State, StartError> {
    project.write_bytes("../bundle", bundle);
    let runner = Runner::new(host(project, ""));
    let run = Some(runner.import(&project.path("../bundle"), &mut Vec::new())?);
    block_on(runner.resume(Resumption {
        run,
        breaches: Breaches::Restore,
        ..Default::default()
    }))
}

fn edit_json(members: &mut Members, name: &str, edit: impl FnOnce(&mut Value)) {
    let mut value = serde_json::from_slice(&members[name]).unwrap();
    edit(&mut value);
    members.insert(name.to_owned(), value.to_string().into());
}

fn add_object(members: &mut Members, content: &[u8]) -> blake3::Hash {
    members.insert(
        format!("objects/{}", blake3::hash(content)),
        content.to_vec(),
    );
    blake3::hash(content)
}

fn add_listing(members: &mut Members, entries: &[(u8, blake3::Hash, &str)]) -> blake3::Hash {
    let entries = entries.iter().flat_map(|(kind, id, path)| {
        [&[*kind][..], id.as_bytes(), path.as_bytes(), b"\0"].concat()
    });
    add_object(
        members,
        &b"skillrun listing 1\n"
            .iter()
            .copied()
            .chain(entries)
            .collect::<Vec<_>>(),
    )
}

#[test]
fn a_file_that_was_cut_or_changed_on_the_way_is_refused() {
    let sound = sound_bundle();
    let project = workspace();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let mut bundle = sound.clone();
        // The first ten bytes hold a time and a system, which nothing checks or reads.
        let at = random.usize(10..bundle.len());
        if random.bool() {
            bundle.truncate(at)
        } else {
            bundle[at] ^= random.u8(1..)
        }
        match resume(&project, &bundle) {
            Err(_) => assert!(!project.exists("b")),
            Ok(_) => panic!("a change at byte {at} went unnoticed"),
        }
    }
    assert_eq!(
        resume(&project, &sound).unwrap().status(),
        RunStatus::Paused
    );
}

#[test]
fn no_damage_inside_a_sound_archive_panics() {
    let sound = unpacked(&sound_bundle());
    let names: Vec<_> = sound
        .keys()
        .filter(|name| !name.starts_with("objects/"))
        .chain(sound.keys())
        .collect();
    let mut random = fastrand::Rng::with_seed(2);
    let mut refused = 0;
    for _ in 0..120 {
        let mut members = sound.clone();
        let name = names[random.usize(..names.len())];
        let content = members.get_mut(name).unwrap();
        let at = random.usize(..=content.len());
        match random.u8(..5) {
            0 => drop(members.remove(name)),
            1 => content.truncate(at),
            2 => content.insert(at, random.alphanumeric() as u8),
            3 => content.insert(at, random.u8(..)),
            _ => {
                let mut lines: Vec<_> = content.split_inclusive(|&byte| byte == b'\n').collect();
                random.shuffle(lines.get_mut(1..).unwrap_or_default());
                *content = lines.concat();
            }
        }
        let project = Project::new("unused")
            .file("a", "old\n")
            .skill("ship", SKILL);
        refused += usize::from(resume(&project, &packed(&members)).is_err());
    }
    assert!((30..120).contains(&refused), "{refused}");
}

#[test]
fn no_path_in_a_bundle_leads_out_of_the_workspace() {
    let sound = unpacked(&sound_bundle());
    for folder in ["../outside", "OUTSIDE", ".git/hooks", "x/.GIT", "link"] {
        let project = workspace();
        let mut members = sound.clone();
        let outside = project.root().join("outside").display().to_string();
        let link = add_object(&mut members, outside.as_bytes());
        let content = add_object(&mut members, b"planted");
        let top = add_listing(&mut members, &[(b'l', link, "link")]);
        let inner = add_listing(&mut members, &[(b'x', content, "planted")]);
        let files = add_listing(
            &mut members,
            &[
                (b'd', top, ""),
                (b'd', inner, &folder.replace("OUTSIDE", &outside)),
            ],
        );
        edit_json(&mut members, "manifest.json", |manifest| {
            manifest["files"] = json!(files.to_string())
        });
        members.insert(
            "changed".into(),
            "a\0.claude\0link\0..\0/\0.git\0x\0".into(),
        );
        assert_eq!(
            resume(&project, &packed(&members)).is_ok(),
            folder == "link",
            "{folder}"
        );
        assert_eq!(
            project.sh("ls -A ../outside; find . -ipath '*.git*'"),
            "",
            "{folder}"
        );
    }
}

#[test]
fn names_ids_and_folders_from_a_bundle_are_not_trusted() {
    let sound = unpacked(&sound_bundle());
    let with_journal = |from: &str, to: &str| {
        let journal = String::from_utf8(sound["journal.jsonl"].clone()).unwrap();
        assert!(journal.contains(from));
        let mut members = sound.clone();
        members.insert("journal.jsonl".into(), journal.replacen(from, to, 1).into());
        packed(&members)
    };
    let project = workspace();
    let refusal = resume(
        &project,
        &with_journal("\"id\":\"", "\"id\":\"../../../../outside/"),
    )
    .unwrap_err();
    assert!(refusal.to_string().contains("no valid id"), "{refusal}");

    let mut members = sound.clone();
    members.insert("../outside/planted".into(), Vec::new());
    assert!(resume(&project, &packed(&members)).is_err());

    let mut members = sound.clone();
    edit_json(&mut members, "manifest.json", |manifest| {
        manifest["version"] = json!(2)
    });
    assert!(
        resume(&project, &packed(&members))
            .unwrap_err()
            .to_string()
            .contains("upgrade")
    );

    let opened = format!("\"add_dirs\":[{}]", json!(project.root().join("outside")));
    let state = resume(&project, &with_journal("\"add_dirs\":[]", &opened)).unwrap();
    assert!(state.info.options.policy.add_dirs.is_empty());
    assert_eq!(project.sh("ls -A ../outside"), "");
}
