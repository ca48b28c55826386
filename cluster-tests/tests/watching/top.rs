//! `top` on a pseudo-terminal, which util-linux's `script` makes.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;

use crate::WATCHED;
use crate::harness::{Cluster, Daemon, eventually, signal};

const SESSION: &str = r#"
    stty rows 24 cols 120; stty -g > before
    sh -c 'echo $$ > pid; exec "$PROGRAM" top "$NODE" --interval 100ms'
    echo $? > status; stty -g > after
"#;
const LEAVE_ALTERNATE_SCREEN: &str = "\x1b[?1049l";
const SHOW_CURSOR: &str = "\x1b[?25h";

struct Terminal<'a> {
    cluster: &'a Cluster,
    script: Child,
    /// How much of the output has been looked at.
    seen: usize,
}

impl<'a> Terminal<'a> {
    fn watching(cluster: &'a Cluster, daemon: &Daemon<'_>) -> Self {
        let mut script = Command::new("script");
        script.args(["--quiet", "--command", SESSION, "/dev/null"]).current_dir(cluster.home());
        script.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        script.env("HOME", cluster.home()).env("PROGRAM", WATCHED).env("NODE", &daemon.name);
        script.stdin(Stdio::piped()).stdout(File::create(cluster.home().join("screen")).unwrap());
        Self { cluster, script: script.spawn().expect("util-linux's script"), seen: 0 }
    }

    fn read(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.cluster.home().join(file)).unwrap()).into_owned()
    }

    /// Waits for `word` to be drawn, after the last one.
    #[track_caller]
    fn shows(&mut self, word: &str) {
        self.seen += eventually(word, || self.read("screen")[self.seen..].find(word)) + word.len();
    }

    fn press(&mut self, keys: &str) {
        self.script.stdin.as_ref().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    fn ends_as_it_began(mut self) {
        eventually("top to end", || self.script.try_wait().unwrap());
        assert_eq!((self.read("status"), self.read("after")), ("0\n".into(), self.read("before")));
        assert!(self.read("screen").ends_with(&[SHOW_CURSOR, LEAVE_ALTERNATE_SCREEN].concat()));
    }
}

/// Closing the terminal hangs `top` up.
impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        let _ = self.script.kill();
        let _ = self.script.wait();
    }
}

#[test]
fn top_finds_the_few_in_a_crowd_and_follows_its_node_through_a_restart() {
    let cluster = Cluster::of(WATCHED);
    let a = cluster.start("a", "");
    a.run("call", &["test:crowd", "2000"]);
    // Only the cells that change are drawn, so no name shares a letter with what it replaces.
    a.run("spawn", &["test:hoard", "5", "1", "--register", "ZZZZ"]);
    let mut top = Terminal::watching(&cluster, &a);
    top.shows("ZZZZ");
    a.run("spawn", &["test:spin", "--register", "WWWW\x1b[5m"]);
    top.shows("WWWW");
    top.press("u");
    top.shows("▼");

    let name = a.name.clone();
    top.press("p");
    top.shows("PAUSED");
    drop(a);
    top.shows("contact");
    top.press("p");
    let a = cluster.start_as(&name, "");
    a.run("spawn", &["test:sink", "--register", "XXXX"]);
    top.shows("XXXX");
    assert!(!top.read("screen").contains("\x1b[5m"));
    top.press("q");
    top.ends_as_it_began();
}

#[test]
fn a_signal_leaves_the_terminal_as_it_was() {
    let cluster = Cluster::of(WATCHED);
    let a = cluster.start("a", "");
    for which in [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT] {
        let mut top = Terminal::watching(&cluster, &a);
        top.shows("SCHEDULER");
        signal(top.read("pid").trim().parse().unwrap(), which);
        top.ends_as_it_began();
    }
}

#[test]
fn top_without_a_terminal_points_to_ps() {
    let cluster = Cluster::of(WATCHED);
    let a = cluster.start("a", "");
    let error = cluster.fails(1, cluster.command(&["top", &a.name]));
    assert!(error.contains("needs a terminal") && error.contains("ps NODE"), "{error}");
}
