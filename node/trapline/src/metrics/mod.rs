//! A node's metrics, for Prometheus.
//!
//! [`NodeBuilder::metrics`](crate::NodeBuilder::metrics) serves them on a port of their own. A
//! program that has an HTTP server already can serve [`text`] from that:
//!
//! ```
//! use axum::{Router, extract::State, response::IntoResponse, routing::get};
//! use trapline::{Node, metrics};
//!
//! async fn scrape(State(node): State<Node>) -> impl IntoResponse {
//!     ([("content-type", metrics::CONTENT_TYPE)], metrics::text(&node))
//! }
//!
//! fn routes(node: Node) -> Router {
//!     Router::new().route("/metrics", get(scrape)).with_state(node)
//! }
//! ```

mod collectors;
mod exporter;
mod families;

/// The library whose counters, gauges and histograms [`register`] and [`collect`] take.
pub use prometheus_client;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::registry::Registry;
use trapline_behaviours::entity;
use trapline_dist::admin::Counters;
use trapline_runtime::internal::trapline::core;

pub use self::collectors::{collect, register};
pub(crate) use self::exporter::Exporter;
use crate::Node;

/// The media type of [`text`].
pub const CONTENT_TYPE: &str = prometheus_text::CONTENT_TYPE;

/// The node's metrics at this moment, in Prometheus's text format.
///
/// The node's own come first, and their names start with `trapline_`. Their cost doesn't depend on the
/// number of processes. Those of [`register`] and [`collect`] follow.
pub fn text(node: &Node) -> String {
    let mut registry = Registry::with_prefix("trapline");
    let snapshot =
        families::Snapshot(Counters::of(node), core(node).extension(), entity::counts(node));
    registry.register_collector(Box::new(snapshot));
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry).expect("a string takes all that is written");
    collectors::append(node, &mut text);
    text
}
