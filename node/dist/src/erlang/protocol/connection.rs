//! A connection after its handshake: bytes to signals, and signals to bytes.

use std::mem;

use trapline_runtime::Cause;
use trapline_runtime::internal::dist::{Piece, Refusal, Signal, SpawnRefusal, Target};
use trapline_term::Pid;

use super::control::ControlCodec;
use super::fragments::{Fragments, check_droppable, too_large};
use super::frame::{Frame, Framer, Layout};
use super::monitors::Monitors;
use super::{Flags, Output, VERSION};
use crate::protocol::Incarnation;

/// The most bytes that a frame may have besides its body.
const LONGEST_HEAD: usize = 64 * 1024;

/// How much a peer can make this node hold.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    /// The largest body that is kept. A larger one fails its call, or ends the connection.
    pub max_message_size: usize,
    /// The most bytes of fragmented signals that may be under way. More end the connection.
    pub max_reassembly: usize,
}

/// One end of a connection.
#[derive(Debug)]
pub struct Connection {
    codec: ControlCodec,
    max_message_size: usize,
    fragments: Fragments,
    framer: Framer,
    monitors: Monitors,
    /// What is yet to come of a frame that is too large to keep.
    surplus: usize,
    /// The control message being written. It is a field only to keep its allocation.
    control: Vec<u8>,
}

impl Connection {
    /// Begins the connection from `local` to `remote`, which both have `flags`.
    pub fn new(local: Incarnation, remote: Incarnation, flags: Flags, bounds: Bounds) -> Self {
        Self {
            codec: ControlCodec { local, remote, flags },
            max_message_size: bounds.max_message_size,
            fragments: Fragments::new(bounds),
            framer: Framer::new(flags),
            monitors: Monitors::default(),
            surplus: 0,
            control: Vec::new(),
        }
    }

    /// The bytes that unfinished signals count for.
    pub fn held(&self) -> usize {
        self.fragments.held()
    }

    /// The sequence and the likely size of a huge body that is under way.
    pub fn huge(&self) -> Option<(u64, usize)> {
        self.fragments.huge()
    }

    /// Appends the signals in `input` to `signals`, as far as the first bad envelope. Returns how
    /// many bytes that took. The rest must be passed again, with more behind them.
    pub fn handle_input(
        &mut self,
        input: &[u8],
        signals: &mut Vec<Signal>,
    ) -> Result<usize, Cause> {
        let mut rest = input;
        loop {
            let dropped = self.surplus.min(rest.len());
            (self.surplus, rest) = (self.surplus - dropped, &rest[dropped..]);
            let Some((length, after)) = rest.split_first_chunk() else { break };
            let length = u32::from_be_bytes(*length) as usize;
            let is_cut = length > self.max_message_size.saturating_add(LONGEST_HEAD);
            let kept = if is_cut { LONGEST_HEAD } else { length };
            let Some((frame, after)) = after.split_at_checked(kept) else { break };
            (self.surplus, rest) = (length - kept, after);
            signals.extend(self.handle_frame(Frame::read(frame)?, is_cut)?);
        }
        signals.append(&mut self.monitors.releases);
        Ok(input.len() - rest.len())
    }

    fn handle_frame(&mut self, frame: Frame<'_>, is_cut: bool) -> Result<Option<Signal>, Cause> {
        let mut signal = |bytes, is_plain| {
            let (mut signal, layout, rest) = self.codec.decode(bytes)?;
            if let Some(body) = signal.body_mut() {
                let has_version = is_plain && layout == Layout::After;
                *body = if has_version { rest.to_vec() } else { [&[VERSION], rest].concat() };
            }
            // A call shows in its first bytes, so its caller is told even if it is too large.
            let mut signal = self.monitors.handle(signal);
            if is_cut {
                check_droppable(&signal, self.max_message_size)?;
                signal.body_mut().into_iter().for_each(|body| *body = too_large());
            }
            Ok(signal)
        };
        match frame {
            Frame::Tick => Ok(None),
            Frame::Plain(bytes) => signal(bytes, true).map(Some),
            Frame::Whole(bytes) => signal(bytes, false).map(Some),
            Frame::First(fragment, bytes) => self.fragments.start(fragment, signal(bytes, false)?),
            Frame::Next(fragment, bytes) => {
                self.fragments.append(fragment, (!is_cut).then_some(bytes))
            }
        }
    }

    /// Appends the frames for `piece` to `out`. What the peer can't be asked is answered in its
    /// stead, in `answers`, which are to be delivered as if they came from it.
    pub fn handle_piece(&mut self, piece: Piece, out: &mut Output, answers: &mut Vec<Signal>) {
        match piece {
            Piece::Whole(signal) => self.write(signal, out, answers),
            Piece::Start { stream, signal, size } => {
                if let Some(layout) = self.write_control(&signal, out, answers) {
                    self.framer.start(stream, self.control.clone(), layout, size);
                }
            }
            Piece::Chunk { stream, bytes } => self.framer.chunk(stream, bytes, out),
        }
        answers.append(&mut self.monitors.releases);
    }

    /// Appends a signal that the peer must answer, and that has no other effect: an unlink between two
    /// processes that were never linked.
    pub fn probe(&mut self, out: &mut Output) {
        let first_of = |node: Incarnation| Pid::new(node.name, 0, node.creation);
        let (from, to) = (first_of(self.codec.local), first_of(self.codec.remote));
        self.write(Signal::Unlink { from, to, id: 1 }, out, &mut Vec::new());
    }

    fn write(&mut self, mut signal: Signal, out: &mut Output, answers: &mut Vec<Signal>) {
        if let Some(layout) = self.write_control(&signal, out, answers) {
            let body = signal.body_mut().map(mem::take).unwrap_or_default();
            self.framer.whole(&self.control, layout, body, out);
        }
    }

    /// Leaves the signal's control message in `self.control`, if it has one.
    fn write_control(
        &mut self,
        signal: &Signal,
        out: &mut Output,
        answers: &mut Vec<Signal>,
    ) -> Option<Layout> {
        let mut monitored = None;
        match *signal {
            Signal::Call {
                from, to: to @ (Target::Pid(_) | Target::Name(_)), reference, ..
            } => {
                self.write(Signal::Monitor { from, to, reference }, out, answers);
            }
            Signal::Refuse { alias: reference, ref why } => {
                let monitor = self.monitors.get(reference)?;
                let reason = Reason::from(why.reason()).into();
                self.write(Signal::Down { to: monitor.holder, reference, reason }, out, answers);
                // The `Down` removes the caller's half of the monitor, so no `Demonitor` will come.
                let (from, to) = (monitor.holder, monitor.target);
                answers.push(Signal::Demonitor { from, to, reference });
            }
            Signal::Guard { alias } => self.monitors.guard(alias),
            Signal::Down { reference, .. } => {
                monitored = self.monitors.remove(reference).map(|monitor| monitor.target);
            }
            Signal::Spawned { to, request, monitor: true, result: Ok(child), .. } => {
                self.monitors.add(request, to, Target::Pid(child));
            }
            // OTP hangs up on these two if they are for a process of an earlier run.
            Signal::Unlink { from, to, id } if to.creation() != self.codec.remote.creation => {
                answers.push(Signal::UnlinkAck { from: to, to: from, id });
                return None;
            }
            Signal::LinkExit { to, .. } if to.creation() != self.codec.remote.creation => {
                return None;
            }
            _ => {}
        }
        self.control.clear();
        let layout = self.codec.encode(signal, monitored, &mut self.control);
        if layout.is_none() {
            answers.extend(answer_to_unsupported(signal));
        }
        layout
    }
}

/// The answer to a signal that the peer can't take, so that its sender doesn't wait for ever.
fn answer_to_unsupported(signal: &Signal) -> Option<Signal> {
    match *signal {
        Signal::Spawn(ref spawn) => Some(Signal::Spawned {
            to: spawn.from,
            request: spawn.request,
            link: false,
            monitor: false,
            result: Err(SpawnRefusal::BadOption),
        }),
        Signal::Monitor { from, to: Target::Alias(_), reference } => {
            Some(Signal::Down { to: from, reference, reason: Reason::NOPROC.into() })
        }
        Signal::Exit { from, to, .. } => {
            tracing::warn!(%from, ?to, "dropped an exit signal: before OTP 28 an alias takes none");
            None
        }
        Signal::Call { reference, .. } => {
            Some(Signal::Refuse { alias: reference, why: Refusal::NoProcess })
        }
        _ => None,
    }
}

use trapline_runtime::Reason;
