//! What this program does when it is run again, as one side of one run.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use trapline::{Mfa, NodeBuilder, Term};

use crate::floor::{self, tcp::Tcp, tonic::Tonic};
use crate::subject::Subject;
use crate::workload::Workload;
use crate::{libraries, processes};

#[derive(Args)]
pub(crate) struct Side {
    #[arg(long, default_value = "rust")]
    subject: Subject,
    /// A node's config, for what isn't to be the default
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder that holds workloads.beam
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,
    /// A factor for the idle processes, the backlog or the size of a bulk message
    #[arg(long, default_value = "1")]
    scale: f64,
}

impl Side {
    /// Prints the workload's cost as `workloads.erl` does.
    pub(crate) fn once(&self, workload: Workload, peer: Option<String>) -> Result<()> {
        let address = || peer.as_deref().context("a floor needs a peer");
        let cost = match self.subject {
            Subject::Rust => self.as_processes(workload, peer)?,
            Subject::Bytecode => return self.as_bytecode(workload, peer),
            Subject::Otp => bail!("OTP is run with erl"),
            Subject::Actix => libraries::actix::once(workload)?,
            Subject::Kameo => libraries::kameo::once(workload)?,
            Subject::Ractor => libraries::ractor::once(workload)?,
            Subject::Tcp => floor::once::<Tcp>(workload, address()?)?,
            Subject::Tonic => floor::once::<Tonic>(workload, address()?)?,
        };
        println!("{workload} {cost:.3}");
        Ok(())
    }

    /// Prints where it can be reached, and serves until its input closes.
    pub(crate) fn peer(&self) -> Result<()> {
        match self.subject {
            Subject::Tcp => floor::peer::<Tcp>(),
            Subject::Tonic => floor::peer::<Tonic>(),
            _ => self.as_far_node(),
        }
    }

    fn node(&self, name: Option<&str>) -> Result<NodeBuilder> {
        let builder = self.config.iter().try_fold(NodeBuilder::new(), NodeBuilder::config_file)?;
        let name = name.map(|name| format!("{name}@127.0.0.1:0"));
        Ok(name.into_iter().fold(builder, NodeBuilder::name).path(&self.path))
    }

    #[tokio::main(flavor = "current_thread")]
    async fn as_far_node(&self) -> Result<()> {
        let node = self.node(Some("peer"))?.start().await?;
        println!("{}", node.name());
        end_of_input().await
    }

    #[tokio::main(flavor = "current_thread")]
    async fn as_processes(&self, workload: Workload, peer: Option<String>) -> Result<f64> {
        let node = self.node(peer.as_ref().and(Some("bench")))?.start().await?;
        Ok(node.apply(node.name(), processes::run(workload, peer, self.scale)).await?)
    }

    #[tokio::main(flavor = "current_thread")]
    async fn as_bytecode(&self, workload: Workload, peer: Option<String>) -> Result<()> {
        let node = self.node(peer.as_ref().and(Some("bench")))?.start().await?;
        let names = [workload.to_string()].into_iter().chain(peer);
        let args = names.map(|name| format!("'{name}'").parse()).collect::<Result<Vec<Term>, _>>();
        node.apply(node.name(), Mfa::new("workloads", "run", args?)).await?;
        Ok(())
    }
}

pub(crate) async fn end_of_input() -> Result<()> {
    tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await?;
    Ok(())
}
