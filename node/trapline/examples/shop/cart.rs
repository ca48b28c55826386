//! A customer's cart and orders. A handler's changes are committed before its reply leaves.

use std::collections::BTreeMap;
use std::mem::take;
use std::time::Duration;

use futures_util::stream;
use serde::{Deserialize, Serialize};
use trapline::{Active, Entity, Handled, Node, Reply, Stop, StreamReply, Topic};

use crate::billing::{Billing, Request::Charge};

/// Each product's price, in cents.
pub(crate) const PRICES: [(&str, u64); 4] =
    [("tea", 350), ("coffee", 420), ("croissant", 280), ("honey", 790)];

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Cart {
    version: u64,
    items: BTreeMap<String, u64>,
    orders: Vec<Order>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) number: usize,
    pub(crate) cents: u64,
    pub(crate) invoice: Option<u64>,
}

/// What a page shows. It has only the latest orders.
#[derive(Serialize, Deserialize)]
pub(crate) struct View {
    version: u64,
    items: BTreeMap<String, u64>,
    orders: Vec<Order>,
    node: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    Add(String),
    Remove(String),
    CheckOut,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Change(Change, Reply<Result<(), String>>),
    View(Reply<View>),
    Export(StreamReply<Order>),
}

impl Entity for Cart {
    const NAME: &str = "carts";
    type Call = Request;
    /// A reminder of the order with this number.
    type Cast = usize;

    async fn init(cart: &mut Active<Self>) -> Handled {
        announce(cart); // The last owner may have died between a commit and its announcement.
        Ok(())
    }

    async fn handle_call(cart: &mut Active<Self>, request: Request) -> Handled {
        match request {
            Request::Change(change, reply) => reply.send(apply(cart, change)?).await,
            Request::View(reply) => reply.send(view(cart)).await,
            Request::Export(reply) => _ = cart.node().spawn(export(cart.orders.clone(), reply)),
        }
        Ok(())
    }

    /// The reminder fires until this has been committed, and the call's id makes that one charge.
    async fn handle_cast(cart: &mut Active<Self>, number: usize) -> Handled {
        let (id, cents) = (format!("{}/{number}", cart.key()), cart.orders[number - 1].cents);
        let billing = Billing::singleton(cart.node());
        let invoice = billing.ask_once(id, |reply| Charge(cents, reply)).await?;
        cart.orders[number - 1].invoice = Some(invoice);
        cart.version += 1;
        announce(cart);
        Ok(())
    }
}

/// Makes a change, or says why not.
fn apply(cart: &mut Active<Cart>, change: Change) -> Result<Result<(), String>, Stop> {
    match change {
        Change::Add(it) if !PRICES.iter().any(|(product, _)| *product == it) => {
            return Ok(Err(format!("we don't sell {it:?}")));
        }
        Change::Add(product) => *cart.items.entry(product).or_default() += 1,
        Change::Remove(product) => _ = cart.items.remove(&product),
        Change::CheckOut if cart.items.is_empty() => return Ok(Err("the cart is empty".into())),
        Change::CheckOut => {
            let items = take(&mut cart.items);
            let cents = PRICES.iter().filter_map(|(it, price)| Some(items.get(*it)? * price)).sum();
            let number = cart.orders.len() + 1;
            cart.orders.push(Order { number, cents, invoice: None });
            cart.remind(&format!("bill {number}"), Duration::ZERO, number)?;
        }
    }
    cart.version += 1;
    announce(cart);
    Ok(Ok(()))
}

fn view(cart: &Active<Cart>) -> View {
    let orders = cart.orders.iter().rev().take(5).cloned().collect();
    let node = cart.node().name().to_string();
    View { version: cart.version, items: cart.items.clone(), orders, node }
}

pub(crate) fn topic(node: &Node, key: &str) -> Topic<View> {
    Topic::of(node, ("cart", key))
}

fn announce(cart: &mut Active<Cart>) {
    let (topic, view) = (topic(cart.node(), cart.key()), view(cart));
    cart.after_commit(move || topic.publish(view));
}

/// A process of its own, so that a slow download doesn't hold the cart.
#[trapline::process]
async fn export(orders: Vec<Order>, reply: StreamReply<Order>) {
    reply.send_all(stream::iter(orders)).await;
}
