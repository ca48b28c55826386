//! A supervised server for an Elixir system. `client.exs` calls it, crashes it and is called back.
//!
//! ```sh
//! cargo run --example warehouse -- start --name rust@127.0.0.1 --erlang --detach
//! elixir --name app@127.0.0.1 node/trapline/examples/warehouse/client.exs
//! cargo run --example warehouse -- stop rust@127.0.0.1
//! ```

use std::collections::HashMap;
use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline::term::Nilable;
use trapline::{
    App, Child, Dest, Handled, Mfa, Never, Node, NodeName, Process, Reply, Server, ServerMessage,
    Supervisor, To, atom,
};

const TIMEOUT: Duration = Duration::from_secs(5);

/// `%Warehouse.Item{}`
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename = "Elixir.Warehouse.Item")]
struct Item {
    name: String,
    count: u64,
    note: Option<String>,
}

#[derive(Serialize, Deserialize)]
enum Request {
    /// `{:find, name}`
    Find(String, Reply<Nilable<Option<Item>>>),
    /// `{:share, name, ways}`: how many each would get. Sharing among nobody crashes the server.
    Share(String, u64, Reply<u64>),
    /// `{:value, name}`, at the caller's own prices.
    Value(String, Reply<Result<String, String>>),
}

/// What Elixir's `Prices` server takes.
#[derive(Serialize)]
enum ToPrices {
    Price(String, Reply<u64>),
}

#[derive(Default)]
struct Warehouse(HashMap<String, Item>);

impl Warehouse {
    fn count(&self, name: &str) -> u64 {
        self.0.get(name).map_or(0, |item| item.count)
    }
}

impl Server for Warehouse {
    type Call = Request;
    type Cast = Item;
    type Info = Never;

    async fn handle_call(&mut self, request: Request, p: &Process<Never>) -> Handled {
        match request {
            Request::Find(name, reply) => reply.send(Nilable(self.0.get(&name).cloned())).await,
            Request::Share(name, ways, reply) => reply.send(self.count(&name) / ways).await,
            Request::Value(name, reply) => {
                let (shop, count) = (reply.caller().node().try_into()?, self.count(&name));
                let value = value_at(p.node(), shop, name, count).await;
                reply.send(value.map_err(|error| error.to_string())).await;
            }
        }
        Ok(())
    }

    async fn handle_cast(&mut self, item: Item, _: &Process<Never>) -> Handled {
        self.0.insert(item.name.clone(), item);
        Ok(())
    }
}

/// Calls a `GenServer` on the Elixir node `shop`, and then applies a function there.
async fn value_at(
    node: &Node,
    shop: NodeName,
    name: String,
    count: u64,
) -> Result<String, Box<dyn Error + Send + Sync>> {
    let prices = Dest::NameOn(atom!("Elixir.Prices"), shop);
    let prices = node.addr::<ServerMessage<ToPrices, Never, Never>>(prices);
    let cents = prices.ask(|reply| ToPrices::Price(name, reply)).timeout(TIMEOUT).await?;
    let total = cents.checked_mul(count).ok_or("too valuable")?;
    let format = Mfa::new("Elixir.Prices", "format", (total,)).typed::<(), String>();
    Ok(node.apply(shop, format).timeout(TIMEOUT).await?)
}

#[trapline::process]
async fn warehouse(p: Process<To<Warehouse>>) {
    Warehouse::default().serve(p).await;
}

#[trapline::process(name = "warehouse:boxes")]
async fn boxes(count: u64, per_box: u64) -> u64 {
    count.div_ceil(per_box)
}

fn main() -> ExitCode {
    let server = Child::process(warehouse).register("warehouse");
    let tree = Supervisor::one_for_one().intensity(10, Duration::from_secs(5)).child(server);
    App::new().supervisor(tree).main()
}
