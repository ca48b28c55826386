//! Puts fragmented signals back together.
//!
//! An Erlang node has one under way for each process that is sending, and knows none of this node's
//! limits. A body past the size limit is dropped as it comes, and replaced by a
//! [placeholder](too_large) that fails a call or a spawn. A plain message [ends the
//! connection](check_droppable).

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use trapline_runtime::Cause;
use trapline_runtime::internal::dist::{Piece, Signal};

use super::frame::Fragment;
use super::{Bounds, VERSION};
use crate::protocol::{extend_towards, violation};

/// What each unfinished signal counts for besides its body, so that their number is bounded too. It
/// covers the largest envelope, a spawn request's.
const OVERHEAD: usize = 8 * 1024;

/// A body that every decoder refuses as too large: it claims to inflate to 4 GiB.
pub(super) fn too_large() -> Vec<u8> {
    vec![VERSION, 80, 0xFF, 0xFF, 0xFF, 0xFF]
}

/// Fails if nobody would learn that the body of `signal` was dropped for being over `limit`.
pub(super) fn check_droppable(signal: &Signal, limit: usize) -> Result<(), Cause> {
    match signal {
        Signal::Send { .. } => {
            Err(Cause::Limit(format!("a message is over the max_message_size of {limit} bytes")))
        }
        _ => Ok(()),
    }
}

#[derive(Debug)]
pub(super) struct Fragments {
    bounds: Bounds,
    partial: HashMap<u64, Partial>,
    held: usize,
    /// The sequence and likely size of a [huge](Piece::HUGE) body that is under way.
    huge: Option<(u64, usize)>,
}

#[derive(Debug)]
struct Partial {
    signal: Signal,
    /// The countdown of the latest fragment.
    countdown: u64,
    /// `None` once it has passed the limit.
    body: Option<Vec<u8>>,
}

impl Fragments {
    pub(super) fn new(bounds: Bounds) -> Self {
        Self { bounds, partial: HashMap::default(), held: 0, huge: None }
    }

    pub(super) fn held(&self) -> usize {
        self.held
    }

    pub(super) fn huge(&self) -> Option<(u64, usize)> {
        self.huge
    }

    /// Takes a signal whose body holds what its first fragment had, and gives it back if that is all.
    pub(super) fn start(
        &mut self,
        Fragment { sequence, countdown }: Fragment,
        mut signal: Signal,
    ) -> Result<Option<Signal>, Cause> {
        if countdown == 1 {
            return Ok(Some(signal));
        }
        let body = signal.body_mut().filter(|_| countdown > 0).map(std::mem::take);
        let body = body.ok_or_else(|| violation("a fragment begins what can't be continued"))?;
        let Entry::Vacant(entry) = self.partial.entry(sequence) else {
            return Err(violation("two fragmented signals share a sequence"));
        };
        let size = likely_size(0, countdown).min(self.bounds.max_message_size);
        self.huge = self.huge.or((size > Piece::HUGE).then_some((sequence, size)));
        self.held += OVERHEAD + body.len();
        entry.insert(Partial { signal, countdown, body: Some(body) });
        self.check_total().map(|()| None)
    }

    /// Takes a later fragment, and gives the signal that it completes. `bytes` is `None` if the
    /// fragment alone was too large.
    pub(super) fn append(
        &mut self,
        Fragment { sequence, countdown }: Fragment,
        bytes: Option<&[u8]>,
    ) -> Result<Option<Signal>, Cause> {
        let Entry::Occupied(mut entry) = self.partial.entry(sequence) else {
            return Err(violation("a fragment belongs to no signal"));
        };
        let partial = entry.get_mut();
        if countdown != partial.countdown - 1 {
            return Err(violation("a fragment is out of order"));
        }
        partial.countdown = countdown;
        self.held -= partial.size();
        partial.append(bytes, self.bounds.max_message_size);
        if partial.body.is_none() {
            check_droppable(&partial.signal, self.bounds.max_message_size)?;
        }
        if countdown > 1 {
            self.held += partial.size();
            return self.check_total().map(|()| None);
        }
        self.held -= OVERHEAD;
        self.huge.take_if(|(huge, _)| *huge == sequence);
        let Partial { mut signal, body, .. } = entry.remove();
        if let Some(empty) = signal.body_mut() {
            *empty = body.unwrap_or_else(too_large);
        }
        Ok(Some(signal))
    }

    fn check_total(&self) -> Result<(), Cause> {
        let limit = self.bounds.max_reassembly;
        if self.held > limit {
            let excess = format!("unfinished messages passed the max_reassembly of {limit} bytes");
            return Err(Cause::Limit(excess));
        }
        Ok(())
    }
}

impl Partial {
    fn size(&self) -> usize {
        self.body.as_ref().map_or(0, Vec::len)
    }

    fn append(&mut self, bytes: Option<&[u8]>, limit: usize) {
        let (Some(body), Some(bytes)) = (&mut self.body, bytes) else { return self.body = None };
        let length = body.len() + bytes.len();
        if length > limit {
            return self.body = None;
        }
        extend_towards(body, bytes, likely_size(length, self.countdown - 1).min(limit));
    }
}

/// No size is announced, but OTP's fragments are as large as this node's.
fn likely_size(length: usize, fragments_to_come: u64) -> usize {
    let to_come = usize::try_from(fragments_to_come).unwrap_or(usize::MAX);
    length.saturating_add(to_come.saturating_mul(Piece::CHUNK))
}
