//! Timers that send a message.
//!
//! A timer's reference holds its key, so no table is needed to find it.

use std::time::Duration;
use trapline_runtime::internal::beam::{self as runtime, Core, TimerKey};

use trapline_runtime::Dest;
use trapline_term::{Atom, Ref, Term, TermRef, atom, atoms};

use super::send::copy;
use crate::vm::{Context, FromTerm, options};

/// The last millisecond whose nanoseconds fit in an `i64`.
const END_OF_TIME: u128 = i64::MAX as u128 / 1_000_000;

bifs! { "erlang":
    "cancel_timer" / 1 => plain cancel_timer,
    "cancel_timer" / 2 => plain cancel_timer_with,
    "read_timer" / 1 => plain read_timer,
    "read_timer" / 2 => plain read_timer_with,
    "send_after" / 3 => plain start_timer(.., TermRef::nil(), bare),
    "send_after" / 4 => plain start_timer(.., bare),
    "start_timer" / 3 => plain start_timer(.., TermRef::nil(), as_timeout),
    "start_timer" / 4 => plain start_timer(.., as_timeout),
}

fn start_timer(
    cx: &mut Context<'_>,
    time: i64,
    to: TermRef<'_>,
    message: TermRef<'_>,
    options: TermRef<'_>,
    wrap: impl FnOnce(Ref, Term) -> Term + Send + 'static,
) -> Option<Ref> {
    let (due, to, message) = (due(cx, time, options)?, receiver(cx, to)?, copy(message));
    let (core, node) = (cx.process.core(), cx.process.node().clone());
    // A timer for a pid ends with that process.
    let owner = match to.pid().map(|pid| core.process(pid)) {
        Some(None) => return Some(cx.process.make_ref()),
        owner => owner.flatten(),
    };
    let send = move |key| {
        drop(node.addr(to).force_send(wrap(reference_of(runtime::core(&node), key), message)));
    };
    Some(reference_of(core, core.start_timer(owner, core.started + due, send)))
}

/// The fifth word of a timer's reference, which tells it from those that processes make.
const MARK: u32 = 1;

fn reference_of(core: &Core, (deadline, number): TimerKey) -> Ref {
    let due = (deadline - core.started).as_nanos() as u64;
    let words = [number as u32, (number >> 32) as u32, due as u32, (due >> 32) as u32, MARK];
    Ref::new(core.name().atom(), core.creation(), &words).expect("a reference holds five words")
}

/// The timer that `reference` stands for, whether or not it is still running.
fn key_of(core: &Core, reference: Ref) -> Option<TimerKey> {
    let &[number_low, number_high, due_low, due_high, MARK] = reference.words() else {
        return None;
    };
    let join = |high, low| u64::from(high) << 32 | u64::from(low);
    let key = (
        core.started + Duration::from_nanos(join(due_high, due_low)),
        join(number_high, number_low),
    );
    (reference_of(core, key) == reference).then_some(key)
}

fn bare(_timer: Ref, message: Term) -> Term {
    message
}

fn as_timeout(timer: Ref, message: Term) -> Term {
    Term::tuple([atom!("timeout").into(), timer.into(), message])
}

/// The monotonic time at which a timer of `time` milliseconds fires.
fn due(cx: &Context<'_>, time: i64, list: TermRef<'_>) -> Option<Duration> {
    let [is_absolute] = switches(list, [("abs", false)])?;
    let due = match is_absolute {
        true => Duration::from_millis(time.max(0).unsigned_abs()),
        false => cx.process.uptime() + Duration::from_millis(time.try_into().ok()?),
    };
    (due.as_millis() <= END_OF_TIME).then_some(due)
}

fn receiver(cx: &Context<'_>, to: TermRef<'_>) -> Option<Dest> {
    let to = to.as_pid().map(Dest::Pid).or_else(|| to.as_atom().map(Dest::Name))?;
    cx.process.is_here(to).then_some(to)
}

/// The values of boolean options, given their names and defaults.
fn switches<const N: usize>(list: TermRef<'_>, mut all: [(&str, bool); N]) -> Option<[bool; N]> {
    options::each(list, |(name, value)| {
        all.iter_mut().find(|(known, _)| *known == name)?.1 = bool::from_term(value?)?;
        Some(())
    })?;
    Some(all.map(|(_, value)| value))
}

fn cancel_timer(cx: &mut Context<'_>, timer: Ref) -> Term {
    let core = cx.process.core();
    let left = key_of(core, timer).and_then(|key| {
        let left = core.timers.remaining(key);
        core.cancel_timer(key).then_some(left?)
    });
    milliseconds(left)
}

fn cancel_timer_with(cx: &mut Context<'_>, timer: Ref, list: TermRef<'_>) -> Option<Term> {
    let [is_async, wants_info] = switches(list, [("async", false), ("info", true)])?;
    let left = cancel_timer(cx, timer);
    Some(match (wants_info, is_async) {
        (false, _) => atoms::OK.into(),
        (true, false) => left,
        (true, true) => answer_later(cx, atom!("cancel_timer"), timer, left),
    })
}

/// As in OTP, a timer that is paused with its process has no time to read.
fn read_timer(cx: &mut Context<'_>, timer: Ref) -> Term {
    let core = cx.process.core();
    let running = key_of(core, timer).filter(|&key| !core.timers.is_paused(key));
    milliseconds(running.and_then(|key| core.timers.remaining(key)))
}

fn read_timer_with(cx: &mut Context<'_>, timer: Ref, list: TermRef<'_>) -> Option<Term> {
    let [is_async] = switches(list, [("async", false)])?;
    let left = read_timer(cx, timer);
    Some(if is_async { answer_later(cx, atom!("read_timer"), timer, left) } else { left })
}

fn milliseconds(left: Option<Duration>) -> Term {
    left.map_or(atoms::FALSE.into(), |left| (left.as_nanos().div_ceil(1_000_000) as i64).into())
}

fn answer_later(cx: &Context<'_>, tag: Atom, timer: Ref, left: Term) -> Term {
    cx.process.tell_self(Term::tuple([tag.into(), timer.into(), left]));
    atoms::OK.into()
}
