//! SQLite's file, its lock and its faults.

use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{env, fs, thread};

use futures_util::future::join_all;
use rusqlite::Connection;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use tempfile::TempDir;
use trapline_store::*;

use crate::support::*;

/// Tells a copy of this program, which runs one test, that it is that test's child and which folder to use.
const CHILD: &str = "TRAPLINE_STORE_TEST_FOLDER";

fn file() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store");
    (folder, path)
}

fn at(path: &Path) -> Arc<dyn Store> {
    open(&format!("sqlite:{}", path.display()))
}

async fn filled(path: &Path) -> Arc<dyn Store> {
    let store = at(path);
    join(&*store, 1).await;
    retry(|| put(&*store, "k", b"kept")).await;
    store
}

/// The command that runs the current test again, behind `wrapper`.
fn child(wrapper: &[&str], folder: &Path) -> tokio::process::Command {
    let mut command = tokio::process::Command::new("env");
    command
        .args(wrapper)
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()]);
    command.env(CHILD, folder).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

async fn passes(child: tokio::process::Child) {
    let output = child.wait_with_output().await.unwrap();
    let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

/// The fixture as a file that no connection has open.
fn fixture() -> (TempDir, PathBuf) {
    let (folder, path) = file();
    Connection::open(&path)
        .unwrap()
        .execute_batch(include_str!("../fixtures/sqlite-1.sql"))
        .unwrap();
    (folder, path)
}

#[tokio::test]
async fn version_1_opens() {
    let (_folder, path) = fixture();
    holds_fixture(&*at(&path)).await;
}

#[tokio::test]
async fn the_first_request_makes_private_files_and_a_failed_one_is_tried_again() {
    let (_folder, obstacle) = file();
    let path = obstacle.join("new/store");
    let store = at(&path);
    assert!(!obstacle.exists());
    fs::write(&obstacle, "").unwrap();
    assert!(
        fails(&*store, Fault::Other, store.update(&[], None).await).contains("Not a directory")
    );

    fs::remove_file(&obstacle).unwrap();
    join(&*store, 1).await;
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let files = fs::read_dir(obstacle.join("new")).unwrap().map(|file| mode(&file.unwrap().path()));
    assert_eq!((mode(&obstacle), files.collect()), (0o700, vec![0o600; 4]));
}

#[tokio::test]
async fn processes_that_start_together_share_one_file() {
    if let Some(folder) = env::var_os(CHILD) {
        // The parent closes the input of all at once.
        std::io::read_to_string(std::io::stdin()).unwrap();
        for number in 0..10 {
            let store = at(&Path::new(&folder).join(format!("{number}/store")));
            let join = [Change::Join(lease(std::process::id().into(), 0))];
            retry(|| store.update(&join, None)).await;
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let children =
        [(); 6].map(|()| child(&[], folder.path()).stdin(Stdio::piped()).spawn().unwrap());
    join_all(children.map(passes)).await;
    for number in 0..10 {
        let store = at(&folder.path().join(format!("{number}/store")));
        assert_eq!(store.update(&[], None).await.unwrap().leases.len(), 6);
    }
}

#[tokio::test]
async fn writers_take_turns_and_a_renewal_goes_first() {
    let (_folder, path) = file();
    let (done, commits) = (AtomicBool::new(false), AtomicUsize::new(0));
    let writer = async |id| {
        let store = at(&path);
        join(&*store, id).await;
        let mut own = 0;
        while !done.load(Relaxed) {
            let state = fastrand::u64(..).to_le_bytes();
            let next =
                batch(id, 1, (0..300).map(|key| write(claim(id, &format!("{id}/{key}")), &state)));
            retry(|| store.exchange(&next)).await;
            commits.fetch_add(1, Relaxed);
            own += 1;
        }
        own
    };
    let renewer = async {
        let store = at(&path);
        join(&*store, 4).await;
        let mut overtaken = Vec::new();
        for beat in 1..=40 {
            let next = commits.load(Relaxed) + 2;
            while commits.load(Relaxed) < next {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            let (before, renew) = (commits.load(Relaxed), [Change::Renew(lease(4, beat))]);
            retry(|| store.update(&renew, None)).await;
            overtaken.push(commits.load(Relaxed) - before);
        }
        done.store(true, Relaxed);
        overtaken
    };
    let (shares, mut overtaken) = tokio::join!(join_all([1, 2, 3].map(writer)), renewer);
    // A thread that the machine leaves waiting loses its turn, so the worst cases prove nothing.
    overtaken.sort();
    assert!(overtaken[30] <= 3, "renewals waited for so many batches: {overtaken:?}");
    assert!(shares.iter().all(|share| share * 6 > commits.load(Relaxed)), "{shares:?}");
}

#[tokio::test]
async fn a_process_that_stops_with_the_lock_gives_locked_until_it_goes_on_or_dies() {
    if let Some(folder) = env::var_os(CHILD) {
        let store = at(&Path::new(&folder).join("store"));
        for count in 0..100_000_u32 {
            let state = count.to_le_bytes().repeat(10_000);
            retry(|| put(&*store, "busy", &state)).await;
        }
        return;
    }
    let (folder, path) = file();
    let store = filled(&path).await;
    let child = child(&[], folder.path()).spawn().unwrap();
    let pid = Pid::from_raw(child.id().unwrap() as i32).unwrap();
    for (beat, release) in [(1, Signal::CONT), (2, Signal::KILL)] {
        let locked = loop {
            tokio::time::sleep(Duration::from_millis(10)).await;
            kill_process(pid, Signal::STOP).unwrap();
            assert!(waitpid(Some(pid), WaitOptions::UNTRACED).unwrap().unwrap().1.stopped());
            match put(&*store, "k", b"kept").await {
                Ok(()) => kill_process(pid, Signal::CONT).unwrap(),
                failed => break failed,
            }
        };
        fails(&*store, Fault::Locked, locked);
        kill_process(pid, release).unwrap();
        let renew = [Change::Renew(lease(1, beat))];
        assert_eq!(retry(|| store.update(&renew, None)).await.leases, [lease(1, beat)]);
        assert_eq!(retry(|| get(&*store, "k")).await.unwrap(), b"kept");
    }
}

#[tokio::test]
async fn a_locked_store_can_be_opened_and_read() {
    let (_folder, path) = file();
    let store = filled(&path).await;
    let other = Connection::open(&path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    fails(&*store, Fault::Locked, store.update(&[Change::Renew(lease(1, 1))], None).await);
    for store in [store, at(&path)] {
        assert_eq!(store.update(&[], None).await.unwrap().leases, [lease(1, 0)]);
        assert_eq!(get(&*store, "k").await.unwrap().unwrap(), b"kept");
        assert_eq!(store.due(1, KIND, 0, 1).await.unwrap(), []);
    }
}

#[tokio::test]
async fn a_file_that_is_moved_or_replaced_takes_no_writes_until_it_is_back() {
    let (folder, path) = file();
    let store = filled(&path).await;
    let aside = folder.path().join("aside");
    for name in ["store", "store-wal", "store-shm"] {
        let path = folder.path().join(name);
        fs::rename(&path, &aside).unwrap();
        assert!(
            fails(&*store, Fault::Other, put(&*store, "k", b"lost").await)
                .contains("deleted or replaced")
        );
        assert!(!path.exists());
        fs::write(&path, "another").unwrap();
        fails(&*store, Fault::Other, store.update(&[], None).await);
        fs::rename(&aside, &path).unwrap();
        assert_eq!(get(&*store, "k").await.unwrap().unwrap(), b"kept");
    }
}

#[tokio::test]
async fn a_new_node_spares_the_log_of_a_file_that_is_gone() {
    let (folder, path) = file();
    let _running = filled(&path).await;
    let (aside, new) = (folder.path().join("aside"), at(&path));
    fs::rename(&path, &aside).unwrap();
    assert!(fails(&*new, Fault::Other, new.update(&[], None).await).contains("its log"));
    fs::rename(&aside, &path).unwrap();
    assert_eq!(get(&*new, "k").await.unwrap().unwrap(), b"kept");
}

#[tokio::test]
async fn a_newer_file_and_one_that_is_no_database_are_left_untouched() {
    let (folder, path) = fixture();
    Connection::open(&path)
        .unwrap()
        .execute_batch("UPDATE trapline_store SET version = 1000")
        .unwrap();
    let notes = folder.path().join("notes");
    fs::write(&notes, "Buy milk.\n".repeat(100)).unwrap();
    for (path, fault, cause) in
        [(path, Fault::Newer, "version 1000"), (notes, Fault::Other, "not a database")]
    {
        let (before, store) = (fs::read(&path).unwrap(), at(&path));
        assert!(fails(&*store, fault, put(&*store, "k", b"").await).contains(cause));
        assert!(fs::read(&path).unwrap() == before);
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[tokio::test]
async fn a_read_only_file_is_refused_until_it_is_writable() {
    let (_folder, path) = fixture();
    // Root ignores a file's mode, but SQLite won't write where the header asks for a later writer.
    let set_write_version = |version| {
        fs::File::options().write(true).open(&path).unwrap().write_all_at(&[version], 18).unwrap();
    };
    set_write_version(3);
    let store = at(&path);
    fails(&*store, Fault::ReadOnly, put(&*store, "k", b"").await);
    set_write_version(1);
    holds_fixture(&*store).await;
}

#[tokio::test]
async fn a_disk_that_is_read_only_or_full_loses_nothing() {
    let Some(folder) = env::var_os(CHILD).map(PathBuf::from) else {
        let unshare = ["unshare", "--map-root-user", "--mount"];
        if !Command::new("env").args(unshare).arg("true").status().unwrap().success() {
            return eprintln!("skipped: this user can't have a mount namespace");
        }
        return passes(child(&unshare, tempfile::tempdir().unwrap().path()).spawn().unwrap()).await;
    };
    let mount = |options| {
        assert!(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", options, "tmpfs"])
                .arg(&folder)
                .status()
                .unwrap()
                .success()
        );
    };
    let (store, ballast) = (at(&folder.join("store")), folder.join("ballast"));
    mount("ro,size=1m");
    fails(&*store, Fault::ReadOnly, store.update(&[], None).await);

    mount("remount,rw");
    fs::write(&ballast, vec![1; 2 << 20]).unwrap_err();
    fails(&*store, Fault::Full, store.update(&[], None).await);
    fs::remove_file(&ballast).unwrap();
    join(&*store, 1).await;
    put(&*store, "k", b"kept").await.unwrap();

    let large =
        batch(1, 1, [write(claim(1, "k"), b"next"), write(claim(1, "large"), &vec![1; 2 << 20])]);
    fails(&*store, Fault::Full, store.exchange(&large).await);
    assert_eq!(get(&*store, "k").await.unwrap().unwrap(), b"kept");
    mount("remount,size=16m");
    assert_eq!(store.exchange(&large).await.unwrap().writes, [Ok(()); 2]);
}
