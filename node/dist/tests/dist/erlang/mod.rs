//! Erlang's protocol in memory. It meets real OTP nodes in `cluster-tests`.

mod frames;
mod handshake;
