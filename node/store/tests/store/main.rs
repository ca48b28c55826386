//! Tests of the stores. Those of PostgreSQL start a server each, and are skipped without one.

mod conformance;
mod location;
mod postgres;
mod sqlite;
mod support;
mod tls;
