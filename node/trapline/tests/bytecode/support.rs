//! The Erlang modules of this folder, and a node that has them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use trapline::{Mfa, Node, NodeBuilder, Term};

use crate::common::otp;
pub(crate) use crate::common::term;

pub(crate) const TEST_TIMEOUT: Duration = Duration::from_secs(120);

/// The folder that they are compiled into, unless there is no OTP.
pub(crate) fn modules() -> Option<&'static Path> {
    static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bytecode");
        fs::create_dir_all(&folder).unwrap();
        let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bytecode")).unwrap();
        let files = files.map(|file| file.unwrap().path());
        let sources = files.filter(|file| file.extension().is_some_and(|it| it == "erl"));
        otp::run(Command::new("erlc").args(sources).current_dir(&folder))?;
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
    node.apply(node.name(), Mfa::new(module, function, args)).timeout(TEST_TIMEOUT).await.unwrap()
}
