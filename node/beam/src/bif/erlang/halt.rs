//! `halt`, which stops the node. Whether that ends the OS process is up to the program around it.

use std::io::{self, Write};
use std::time::Duration;

use trapline_runtime::Reason;
use trapline_runtime::internal::beam::{self as internal, Stop};
use trapline_term::{TermRef, atom};

use crate::services::stop_node;
use crate::vm::{Context, FromTerm, options};

/// What a shell reports for a program that has aborted.
const ABORTED: u8 = 134;
/// What OTP exits with when the `flush_timeout` runs out.
const FLUSH_TIMED_OUT: u8 = 255;
const LONGEST_SLOGAN: usize = 1023;

bifs! { "erlang":
    "halt" / 0 => traps halt(.., 0_u8.into(), TermRef::nil()),
    "halt" / 1 => traps halt(.., TermRef::nil()),
    "halt" / 2 => traps halt,
}

/// Output has been written by the time that `io` returns, so only sockets and connections are left to flush.
async fn halt(cx: &mut Context<'_>, how: TermRef<'_>, list: TermRef<'_>) -> Option<()> {
    let node = cx.process.node();
    let (mut flush, mut timeout) = (true, None);
    options::each(list, |option| {
        match option {
            ("flush", Some(value)) => flush = value.as_bool()?,
            ("flush_timeout", Some(time)) if time == atom!("infinity") => timeout = None,
            ("flush_timeout", Some(time)) => {
                let millis = i32::from_term(time)?.try_into().ok()?;
                timeout = Some((Duration::from_millis(millis), FLUSH_TIMED_OUT));
            }
            _ => return None,
        }
        Some(())
    })?;
    let status = status(cx, how)?;
    // Only under `erl` is the node's end up to `init`, and only if no stop is under way.
    let is_init = cx.state.beam.kernel().init.get() == Some(&cx.process.pid());
    if is_init && (cx.emulator().is_none() || node.is_stopping()) {
        if status != 0 || !node.is_stopping() {
            stop_node(&cx.state.beam, node, status.into());
        }
        cx.process.exit(Reason::SHUTDOWN).await;
    }
    Stop::of(cx.process.core()).exit_status.lock().get_or_insert(status);
    internal::halt(node, flush, timeout);
    std::future::pending().await
}

fn status(cx: &Context<'_>, how: TermRef<'_>) -> Option<u8> {
    if how == atom!("abort") {
        return Some(ABORTED);
    }
    let Some(slogan) = how.as_list() else {
        return usize::from_term(how).map(|status| status as u8);
    };
    let characters = slogan.take(LONGEST_SLOGAN).map(|c| char::from_u32(u32::from_term(c)?));
    let slogan: String = characters.collect::<Option<_>>()?;
    match cx.emulator() {
        Some(_) => drop(writeln!(io::stderr(), "{slogan}")),
        None => tracing::error!(?slogan, "the node was halted"),
    }
    Some(1)
}
