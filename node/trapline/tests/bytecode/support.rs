//! The Erlang modules of this folder, and a node that has them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use trapline::{Mfa, Node, NodeBuilder, Term};

pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// The folder that they are compiled into, unless there is no OTP.
pub(crate) fn modules() -> Option<&'static Path> {
    static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bytecode");
        fs::create_dir_all(&folder).unwrap();
        let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bytecode")).unwrap();
        let files = files.map(|file| file.unwrap().path());
        let sources = files.filter(|file| file.extension().is_some_and(|it| it == "erl"));
        let Ok(output) = Command::new("erlc").args(sources).current_dir(&folder).output() else {
            assert!(env::var("CI").as_deref() != Ok("true"), "there is no erlc on PATH");
            eprintln!("skipped: there is no erlc on PATH");
            return None;
        };
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
        Some(folder)
    });
    FOLDER.as_deref()
}

pub(crate) fn builder() -> Option<NodeBuilder> {
    Some(NodeBuilder::new().schedulers(2).path([modules()?]))
}

pub(crate) async fn node() -> Option<Node> {
    Some(builder()?.start().await.unwrap())
}

pub(crate) async fn apply(node: &Node, module: &str, function: &str, args: Vec<Term>) -> Term {
    node.apply(node.name(), Mfa::new(module, function, args)).timeout(PATIENCE).await.unwrap()
}

pub(crate) fn term(text: &str) -> Term {
    text.parse().unwrap()
}
