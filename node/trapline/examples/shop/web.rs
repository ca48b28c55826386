//! The front. Any node serves any cart.

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{StatusCode, header::CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Result, Sse, sse::Event};
use axum::routing::{get, put};
use axum::{BoxError, Json, Router};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use trapline::{AskStream, CallError, Draining, Entity, Node, Slow};

use crate::billing::{Billing, Request::Totals};
use crate::cart::{self, Cart, Change, Order, PRICES, Request};

pub(crate) fn routes() -> Router<Node> {
    Router::new()
        .route("/", get(Html(include_str!("page.html"))))
        .route("/prices", get(Json(PRICES)))
        .route("/billing", get(totals))
        .route("/carts/{cart}/changes/{id}", put(change))
        .route("/carts/{cart}/events", get(events))
        .route("/carts/{cart}/orders.csv", get(export))
        .layer(DefaultBodyLimit::max(1024))
}

/// The client picks the id, so it can send the change again, to any node, until it has an answer.
async fn change(
    State(node): State<Node>,
    Path((Name(key), Name(id))): Path<(Name, Name)>,
    Json(change): Json<Change>,
) -> Result<()> {
    let cart = Cart::addr(&node, key);
    let answer = cart.ask_once(id, |reply| Request::Change(change, reply)).await;
    Ok(answer.map_err(unavailable)?.map_err(|why| (StatusCode::UNPROCESSABLE_ENTITY, why))?)
}

/// Reads the cart at first, and whenever the topic may have missed a change.
async fn events(State(node): State<Node>, Path(Name(key)): Path<Name>) -> impl IntoResponse {
    let news = cart::topic(&node, &key).subscribe().when_slow(Slow::KeepLatest).await;
    let cart = Cart::addr(&node, key);
    let events = stream::iter([None]).chain(news.map(Result::ok)).then(move |news| {
        let cart = cart.clone();
        async move {
            let view = if let Some(view) = news { view } else { cart.ask(Request::View).await? };
            Ok::<_, BoxError>(Event::default().json_data(view)?)
        }
    });
    Sse::new(events.take_until(Draining::of(&node))).keep_alive(Default::default())
}

async fn export(State(node): State<Node>, Path(Name(key)): Path<Name>) -> impl IntoResponse {
    let orders = Cart::addr(&node, key).ask_stream(Request::Export);
    let rows = orders.map_ok(|Order { number, cents, invoice }| {
        format!("{number},{cents},{}\n", invoice.map_or(String::new(), |it| it.to_string()))
    });
    let csv = stream::iter([Ok("order,cents,invoice\n".into())]).chain(rows);
    ([(CONTENT_TYPE, "text/csv")], Body::from_stream(csv))
}

async fn totals(State(node): State<Node>) -> Result<Json<Billing>> {
    Ok(Json(Billing::singleton(&node).ask(Totals).await.map_err(unavailable)?))
}

fn unavailable(error: CallError) -> (StatusCode, String) {
    (StatusCode::SERVICE_UNAVAILABLE, error.to_string())
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Name(String);

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        (name.len() <= 200).then_some(Self(name)).ok_or("a name or an id takes at most 200 bytes")
    }
}
