//! A user's application, with its own settings, flags, commands, metrics and HTTP server.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use axum::Router;
use axum::routing::post;
use serde::Deserialize;
use trapline::metrics::prometheus_client::metrics::counter::Counter;
use trapline::{App, Child, Node, Process, Reply, Supervisor, atom, metrics};

#[derive(Debug, Clone, Deserialize)]
struct Shop {
    greeting: String,
    http: Option<SocketAddr>,
    #[serde(default)]
    pause: Duration,
    catalogue: Option<PathBuf>,
}

/// This comment is no command's description.
#[derive(Clone, clap::Args)]
struct Flags {
    /// What the till says
    #[arg(long, default_value = "never used")]
    greeting: String,
    /// Say it in capitals
    #[arg(long)]
    shout: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the settings
    Settings,
    /// Ask a node's till
    Greet { node: String },
}

#[trapline::process(name = "shop:greeting")]
async fn greeting(p: Process<()>) -> Result<String, trapline::NotProvided> {
    let (shop, flags) = (p.node().provided::<Shop>()?, p.node().provided::<Flags>()?);
    let greeting = if flags.shout { shop.greeting.to_uppercase() } else { shop.greeting };
    println!("{greeting}");
    Ok(greeting)
}

#[trapline::process]
async fn till(p: Process<Reply<String>>, greeting: String) {
    loop {
        p.receive().await.send(greeting.clone()).await;
    }
}

fn routes(node: Node) -> Router {
    let orders: Counter = metrics::register(&node, "shop_orders", "Orders", Counter::default());
    // The client holds its request open by holding back its body.
    let order = move |_: String| async move {
        orders.inc();
        let answer = node.addr(atom!("till")).call(|reply: Reply<String>| reply).await;
        answer.unwrap_or_else(|error| error.to_string())
    };
    Router::new().route("/", post(order))
}

fn main() -> ExitCode {
    App::new()
        .settings::<Shop>("shop")
        .flags::<Flags>()
        .commands(async |command, shop, builder| {
            match command {
                Command::Settings => println!("{} {:?}", shop.greeting, shop.pause),
                Command::Greet { node: name } => {
                    let node = builder.start().await?;
                    let till = node.addr((atom!("till"), name.parse::<trapline::NodeName>()?));
                    println!("{}", till.call(|reply: Reply<String>| reply).await?);
                    node.stop().await;
                }
            }
            Ok(())
        })
        .supervisor_with(async |_, shop| {
            shop.catalogue.map(std::fs::read).transpose()?;
            let till = Child::process(move || till(shop.greeting.clone())).register("till");
            Ok(Supervisor::one_for_one().child(till))
        })
        .on_start_with(async |node, shop| {
            let Some(address) = shop.http else { return Ok(()) };
            let listener = tokio::net::TcpListener::bind(address).await?;
            tracing::info!(address = %listener.local_addr()?, "serving HTTP");
            let server = axum::serve(listener, routes(node.clone()));
            trapline::serve(&node, |draining| server.with_graceful_shutdown(draining));
            Ok(())
        })
        .main()
}
