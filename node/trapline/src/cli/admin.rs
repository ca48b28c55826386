//! The commands that talk to a running node.
//!
//! Each command parses its terms before it connects, so that wrong usage is reported as that,
//! whether or not the node is up. It receives the whole answer before it prints, so that a pager
//! can't stall the connection.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use trapline_dist::admin::{Client, Error};

use super::args::{FunctionCall, Message, Target};
use super::{Failure, output, report, syntax};
use crate::{Cause, NodeBuilder};

/// No node's `max_message_size` is larger.
const LARGEST_MESSAGE: u64 = 1 << 31;

pub(super) async fn spawn(
    target: &Target,
    defaults: &NodeBuilder,
    call: &FunctionCall,
    register: Option<&str>,
) -> Result<(), Failure> {
    let (module, function, _) = call.parse()?;
    let register = register.map(syntax::name).transpose()?.map(|name| name.as_str());
    let client = connect(target, defaults).await?;
    output::lines([client.spawn(module, function, &call.args, register).await?])
}

pub(super) async fn call(
    target: &Target,
    defaults: &NodeBuilder,
    call: &FunctionCall,
) -> Result<(), Failure> {
    let (module, function, _) = call.parse()?;
    let client = connect(target, defaults).await?;
    output::lines([client.call(module, function, &call.args).await?])
}

pub(super) async fn send(
    target: &Target,
    defaults: &NodeBuilder,
    dest: &str,
    message: Message,
) -> Result<(), Failure> {
    let dest = &syntax::dest(dest)?;
    if let Some(path) = message.etf {
        let bytes = read_file(&path)?;
        return Ok(connect(target, defaults).await?.send_encoded(dest, bytes).await?);
    }
    let term = message.term.unwrap_or_default();
    syntax::term(&term, "the message")?;
    Ok(connect(target, defaults).await?.send(dest, &term).await?)
}

pub(super) async fn ask(
    target: &Target,
    defaults: &NodeBuilder,
    dest: &str,
    request: &str,
    timeout: Duration,
) -> Result<(), Failure> {
    let dest = &syntax::dest(dest)?;
    syntax::term(request, "the request")?;
    output::lines([connect(target, defaults).await?.ask(dest, request, timeout).await?])
}

pub(super) async fn status(
    target: &Target,
    defaults: &NodeBuilder,
    json: bool,
) -> Result<(), Failure> {
    let status = connect(target, defaults).await?.status().await?;
    if json { output::lines([status.to_string()]) } else { output::lines(report::status(&status)) }
}

pub(super) async fn stop(target: &Target, defaults: &NodeBuilder) -> Result<(), Failure> {
    Ok(connect(target, defaults).await?.stop().await?)
}

pub(super) async fn connect(target: &Target, defaults: &NodeBuilder) -> Result<Client, Failure> {
    let settings = target.config.load(defaults)?;
    let config = settings.network_config(settings.cookie.read()?)?;
    let client = Client::connect(&target.node, &config).await;
    #[cfg(feature = "erlang")]
    let client = match client {
        Err(Error::Connect { cause: Cause::Unreachable(_) | Cause::WrongName(_), .. })
            if let Some(config) = through_epmd(&target.node, &config).await =>
        {
            Client::connect(&target.node, &config).await
        }
        client => client,
    };
    client.map_err(|error| match error {
        Error::BadTarget(_) => Failure::usage(error),
        Error::Connect { cause: Cause::WrongCookie, .. } => {
            Failure::new(format!("{error}; this command's came from {}", settings.cookie.origin()))
        }
        Error::Connect { cause: Cause::Tls(_), .. } if config.tls.is_none() => {
            Failure::new(format!("{error}; give --config, with the tls_* keys"))
        }
        _ => error.into(),
    })
}

/// The config that reaches a node which runs as `erl`, and so has no port in its name.
#[cfg(feature = "erlang")]
async fn through_epmd(node: &str, config: &trapline_dist::Config) -> Option<trapline_dist::Config> {
    let (name, mut config) = (node.parse().ok()?, config.clone());
    let epmd = trapline_dist::erlang::Epmd::from_environment().ok()?;
    config.addresses.insert(name, epmd.address_of(name).await?).is_none().then_some(config)
}

pub(super) fn read_file(path: &Path) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(LARGEST_MESSAGE + 1).read_to_end(&mut bytes));
    read.map_err(|error| Failure::new(format!("cannot read {path:?}: {error}")))?;
    Ok(bytes)
}
