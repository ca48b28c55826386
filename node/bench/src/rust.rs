//! Trapline with Rust processes as a subject: this program, run again in another role.

use std::process::Command;

use anyhow::Result;
use trapline::{Cookie, NodeBuilder};

use crate::subject::Subject;
use crate::workload::Workload;
use crate::workloads;

pub(crate) struct Rust {
    cookie: Cookie,
}

impl Rust {
    pub(crate) fn new() -> Self {
        Self { cookie: Cookie::generate() }
    }

    fn command(&self) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.env("TRAPLINE_COOKIE", self.cookie.expose());
        Ok(command)
    }
}

impl Subject for Rust {
    fn peer(&self) -> Result<Command> {
        let mut command = self.command()?;
        command.arg("peer");
        Ok(command)
    }

    fn run(&self, workload: Workload, peer: Option<&str>) -> Result<Command> {
        let mut command = self.command()?;
        command.args(["once", &workload.to_string()]).args(peer);
        Ok(command)
    }
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn peer() -> Result<()> {
    let node = NodeBuilder::new().name("peer@127.0.0.1:0").start().await?;
    println!("{}", node.name());
    tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await?;
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn once(workload: Workload, peer: Option<String>) -> Result<()> {
    let mut builder = NodeBuilder::new();
    if peer.is_some() {
        builder = builder.name("bench@127.0.0.1:0");
    }
    let node = builder.start().await?;
    if let Some(nanos) = node.apply(node.name(), workloads::run(workload, peer)).await? {
        println!("{workload} {nanos:.1} ns_per_op");
    }
    Ok(())
}
