//! The module `gen_tcp`, on the ports of [`inet`](super::inet).

mod close;
mod open;
mod transfer;
