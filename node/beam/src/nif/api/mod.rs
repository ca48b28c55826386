//! The `enif_*` functions, which OTP's manual of `erl_nif` specifies.
//!
//! The build script exports each `extern "C"` function in this folder by its name. One may take at
//! most six words or one double, and must not panic. Those named `trapline_*` serve the shim's own C.

mod binaries;
mod environments;
mod lists;
mod maps;
mod numbers;
mod ports;
mod processes;
mod queues;
mod resources;
mod scheduling;
mod select;
mod system;
mod terms;
mod text;

use std::pin::pin;
use std::task::{Context, Poll, Waker};

pub(super) use self::terms::new_reference;

/// Their addresses, in the order of the shim's trampolines.
pub(super) const FORWARDED: &[*const ()] = &include!(concat!(env!("OUT_DIR"), "/forwarded.rs"));

/// Runs a built-in that works in slices to its end, since C can't give way. It must wait for nothing.
fn at_once<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    loop {
        if let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return result;
        }
    }
}
