//! Real daemons with TLS, with secrets to keep, and under a flood.

#[allow(dead_code, reason = "other test targets use the rest")]
#[path = "../containers/docker.rs"]
mod docker;
mod flood;
mod garbage;
#[allow(dead_code, reason = "other test targets use the rest")]
#[path = "../cluster/harness.rs"]
mod harness;
mod secrets;
mod tls;
